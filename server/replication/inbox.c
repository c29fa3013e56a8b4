/* A standby: answering its leader's probes, asking for a stream of updates, and writing them. */
#include <stdlib.h>

#include "server/replication/state.h"

/* Waiting updates share a transaction, whose pages are all in memory until it commits. */
enum { TRANSACTION_WEIGHT = 8 << 20 };

void updates_free(struct update *updates, size_t count) {
    for (size_t i = 0; i < count; i++)
        bytes_free(updates[i].effects);
    free(updates);
}

void inbox_reset(struct replicator *node) {
    updates_free(node->inbox.updates, node->inbox.count);
    node->inbox = (struct inbox){0};
}

/* C: nothing is taken from an epoch that is over, or that this node is trying to end. */
static bool follows(const struct replicator *node, uint32_t epoch) {
    return epoch == node->view.epoch && epoch >= own_store(node)->position.epoch &&
           !is_standing(node) && !is_leading(node);
}

void inbox_hear_leader(struct replicator *node, const struct node_status *status) {
    if (!follows(node, status->probe.epoch))
        return;
    node->answered = status->probe;
    node->answered_us = node->now_us;
    node->leader_is_gone = false;
    node->peers[node->view.leader].must_tell = true;
    if (node->inbox.stream != 0 && status->stream != node->inbox.stream &&
        has_passed(node, node->inbox.asked_us, BEATS_LEASE))
        inbox_reset(node);
}

void inbox_receive(struct replicator *node, const struct stream_update *sent) {
    struct inbox *inbox = &node->inbox;
    if (!follows(node, sent->epoch) || inbox->stream == 0 || sent->stream != inbox->stream ||
        sent->offset < inbox->received)
        return;
    if (sent->offset > inbox->received) {
        inbox_reset(node);
        return;
    }
    inbox->received += update_weight(&sent->update);
    inbox->updates =
        array_grow(inbox->updates, inbox->count, &inbox->capacity, sizeof *inbox->updates);
    struct update *kept = &inbox->updates[inbox->count++];
    *kept = sent->update;
    kept->effects = bytes_copy(sent->update.effects);
}

static void start_applying(struct replicator *node) {
    struct inbox *inbox = &node->inbox;
    size_t count = 0;
    for (uint64_t weight = 0; count < inbox->count && weight < TRANSACTION_WEIGHT; count++)
        weight += update_weight(&inbox->updates[count]);
    struct update *updates = must_malloc(count * sizeof *updates);
    memcpy(updates, inbox->updates, count * sizeof *updates);
    inbox->count -= count;
    memmove(inbox->updates, inbox->updates + count, inbox->count * sizeof *updates);
    node->task = (struct task){
        .kind = TASK_APPLY, .stream = inbox->stream, .updates = updates, .update_count = count};
    replica_apply(node->options.replica, updates, count);
}

static bool may_join(const struct replicator *node) {
    return node->inbox.stream == 0 && node->now_us >= node->inbox.retry_us &&
           follows(node, node->answered.epoch) && !replicator_is_lost(node);
}

/* A damaged store waits until it is out of the set, or every confirm would wait for its copy. */
static bool wants_copy(const struct replicator *node) {
    return node->is_damaged && !is_member(node, node->self);
}

bool inbox_start_task(struct replicator *node) {
    if (node->inbox.stream != 0 && !node->inbox.is_copy && wants_copy(node))
        inbox_reset(node);
    if (node->inbox.count > 0) {
        start_applying(node);
    } else if (may_join(node)) {
        node->task = (struct task){.kind = TASK_DESCRIBE};
        replica_describe(node->options.replica);
    }
    return node->task.kind != TASK_NONE;
}

/* An empty baseline asks for a full copy. */
static void join(struct replicator *node, const struct baseline *baseline) {
    node->inbox.is_copy = wants_copy(node);
    node->inbox.stream = ++node->last_stream;
    node->inbox.asked_us = node->now_us;
    struct peer_message message = {
        .kind = PEER_JOIN, .join = {.epoch = node->view.epoch, .stream = node->inbox.stream}};
    if (!node->inbox.is_copy)
        message.join.baseline = *baseline;
    node->options.world.send(node->options.world.context, node->view.leader, &message);
}

static void note_applied(struct replicator *node, const struct update *update) {
    node->inbox.applied += update_weight(update);
    node->is_stale = false;
    if (update->kind == UPDATE_BEGIN_COPY || update->kind == UPDATE_BEGIN_AFRESH)
        log_info("taking a full copy of the store from %s", node->options.names[node->view.leader]);
    if (update->kind == UPDATE_END && node->inbox.is_copy)
        node->is_damaged = false;
}

void inbox_finish_task(struct replicator *node, const struct replica_result *result) {
    const struct task *task = &node->task;
    if (task->kind == TASK_DESCRIBE) {
        if (may_join(node))
            join(node, &result->baseline);
        return;
    }
    if (result->commit.status == COMMIT_NO_SPACE) {
        log_warning("cannot keep up with the leader: %s", result->commit.error.text);
        inbox_reset(node);
        node->inbox.retry_us = node->now_us + beats(node, BEATS_LATE);
    }
    for (size_t i = 0; i < task->update_count && task->stream == node->inbox.stream; i++)
        note_applied(node, &task->updates[i]);
    if (replicator_is_lost(node))
        tell_everyone(node);
    else
        node->peers[node->view.leader].must_tell = true;
}
