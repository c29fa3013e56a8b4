/* Passes what happens to the rules that it concerns, and runs them in order. */
#include <stdlib.h>

#include "server/replication/state.h"

enum { BEATS_BETWEEN_TENDING = 10 };

struct replicator *replicator_new(const struct replicator_options *options, uint64_t now_us) {
    struct replicator *node = must_malloc(sizeof *node);
    *node = (struct replicator){
        .options = *options, .self = options->self, .now_us = now_us, .successor = NO_NODE};
    return node;
}

static void clear_task(struct replicator *node) {
    catch_up_free(node->task.catch_up);
    updates_free(node->task.updates, node->task.update_count);
    node->task = (struct task){0};
}

void replicator_free(struct replicator *node) {
    if (node == NULL)
        return;
    FOR_EACH_PEER (i, node)
        feed_close(node, i);
    inbox_reset(node);
    clear_task(node);
    free(node);
}

/* While this node was not running, the others were not silent. Its lease has run on, though. */
static void excuse_stall(struct replicator *node, uint64_t stall_us) {
    node->answered_us += stall_us;
    node->leadership.started_us += stall_us;
    FOR_EACH_PEER (i, node) {
        node->peers[i].heard_us += stall_us;
        node->peers[i].answered_us += stall_us;
        node->peers[i].feed.progress_us += stall_us;
    }
}

void replicator_set_time(struct replicator *node, uint64_t now_us, uint64_t wall_ms) {
    if (now_us > node->now_us + beats(node, BEATS_FRESH))
        excuse_stall(node, now_us - node->now_us);
    node->now_us = now_us;
    node->wall_ms = wall_ms;
}

/* A link closes at once when a process ends, so nobody need wait out its silence. */
void replicator_link_changed(struct replicator *node, size_t index, bool is_up) {
    struct peer *peer = &node->peers[index];
    feed_close(node, index);
    *peer = (struct peer){.is_linked = is_up,
                          .must_tell = true,
                          .heard_us = node->now_us,
                          .answered_us = peer->answered_us,
                          .barred_until_us = peer->barred_until_us};
    if (!is_up && index == node->view.leader) {
        node->leader_is_gone = true;
        inbox_reset(node);
    }
}

static void hear_leader(struct replicator *node, const struct node_status *status) {
    bool knows_epoch = status->view.epoch == node->view.epoch;
    if (knows_epoch && (status->flags & FLAG_LEADS))
        inbox_hear_leader(node, status);
    else if (knows_epoch || status->nonce != node->view.nonce)
        node->leader_is_gone = true;
}

static void hear_standby(struct replicator *node, size_t index) {
    struct peer *peer = &node->peers[index];
    const struct probe *probe = &peer->status.probe;
    feed_hear_standby(node, index);
    if (probe->epoch != node->leadership.epoch)
        return;
    if (probe->sent_us > peer->answered.sent_us)
        peer->answered_us = node->now_us;
    peer->answered = *probe;
}

static void receive_status(struct replicator *node, size_t from, const struct node_status *status) {
    struct peer *peer = &node->peers[from];
    if (peer->is_known && status->serial <= peer->status.serial)
        return;
    peer->heard_us = node->now_us;
    peer->is_known = review_cluster_of(node, from, status);
    if (!peer->is_known)
        return;
    peer->status = *status;
    peer->clock_skew_ms = (int64_t)(status->wall_ms - node->wall_ms);
    adopt_view(node, &status->view);
    if (is_leading(node))
        hear_standby(node, from);
    else if (node->view.revision != 0 && from == node->view.leader)
        hear_leader(node, status);
}

void replicator_receive(struct replicator *node, size_t from, const struct peer_message *message) {
    if (message->kind == PEER_STATUS)
        receive_status(node, from, &message->status);
    else if (message->kind == PEER_JOIN)
        feed_open(node, from, &message->join);
    else if (message->kind == PEER_UPDATE && from == node->view.leader)
        inbox_receive(node, &message->update);
    else if (message->kind == PEER_PROPOSAL && node->peers[from].is_known &&
             message->proposal.revision >= node->view.revision)
        node->options.world.swap_view(node->options.world.context, &message->proposal);
}

static void finish_task(struct replicator *node, const struct replica_result *result) {
    const struct task *task = &node->task;
    bool is_current = is_leading(node) && task->epoch == node->leadership.epoch;
    if (result->commit.status == COMMIT_FATAL && !(task->kind == TASK_COMMIT && result->met_damage))
        node->fatal = result->commit.error;
    else if (task->kind == TASK_DESCRIBE || task->kind == TASK_APPLY)
        inbox_finish_task(node, result);
    else if (task->kind == TASK_COMMIT && is_current)
        commits_finish_task(node, result);
    else if (task->kind == TASK_CUT && is_current &&
             !(result->met_damage && replicator_report_damage(node)))
        feeds_finish_task(node, result);
    clear_task(node);
}

static void collect_task(struct replicator *node) {
    const struct replica_result *result;
    enum replica_progress progress = replica_take(node->options.replica, &result);
    if (progress == REPLICA_PREPARED) {
        if (node->task.epoch == node->leadership.epoch)
            feeds_send_batch(node, &result->update);
        progress = replica_take(node->options.replica, &result);
    }
    if (progress == REPLICA_DONE)
        finish_task(node, result);
}

/* A leader's broker looks after the disk itself. */
static void start_task(struct replicator *node) {
    if (node->task.kind != TASK_NONE)
        return;
    if (!is_leading(node) && node->now_us >= node->next_tend_us) {
        node->next_tend_us = node->now_us + beats(node, BEATS_BETWEEN_TENDING);
        node->task.kind = TASK_TEND;
        replica_tend(node->options.replica);
    } else if (!feeds_start_task(node) && !commits_start_task(node)) {
        inbox_start_task(node);
    }
}

uint64_t replicator_turn(struct replicator *node) {
    collect_task(node);
    if (replicator_fatal_error(node) != NULL)
        return UINT64_MAX;
    drop_silent_links(node);
    review_leadership(node);
    if (is_leading(node)) {
        feeds_review(node);
        review_set(node);
        commits_review(node);
    } else {
        review_election(node);
    }
    start_task(node);
    ask_etcd(node);
    send_statuses(node);
    bool is_urgent = node->proposal.epoch != 0 || replicator_is_lost(node);
    return min_u64(node->next_beat_us, is_urgent ? node->now_us + beats(node, 1) / 2 : UINT64_MAX);
}

const char *replicator_fatal_error(const struct replicator *node) {
    return node->fatal.text[0] != '\0' ? node->fatal.text : NULL;
}

uint32_t replicator_epoch(const struct replicator *node) {
    return node->view.epoch;
}

void replicator_leave(struct replicator *node) {
    node->is_leaving = true;
}

bool replicator_has_left(const struct replicator *node) {
    bool others_are_up = true;
    FOR_EACH_PEER (i, node) {
        bool is_leaving = peer_has(&node->peers[i], FLAG_LEAVING);
        if (is_leaving && peer_has(&node->peers[i], FLAG_LEADS))
            return false; /* Its last commit needs this node. */
        others_are_up &= peer_is_fresh(node, i) && !is_leaving;
    }
    return !is_member(node, node->self) || !others_are_up;
}
