/* A leader's streams of updates: first what a standby lacks, in slices, and meanwhile every batch.
 */
#include "server/replication/state.h"

enum {
    /* With this much on its way to a standby that is catching up, slices and batches wait. Slices
     * take only half of it unasked, so that light traffic does not wait for that standby's disk. */
    WINDOW = 8 << 20,
    SLICE_DEBT_MAX = 1 << 20,
    BACKLOG_MAX = 32 << 20,
    /* Slices must outrun the batches, or the end of a growing store is never reached. */
    SLICE_BYTES_PER_BATCH_BYTE = 2,
    BEATS_STUCK = 60,
};

static uint64_t backlog(const struct feed *feed) {
    return feed->sent - feed->applied;
}

void feed_close(struct replicator *node, size_t index) {
    catch_up_free(node->peers[index].feed.catch_up);
    node->peers[index].feed = (struct feed){0};
}

static bool is_listed(const struct replicator *node, size_t index) {
    uint64_t replica = node->peers[index].status.replica;
    return node->view.set[index] == replica || node->proposal.set[index] == replica;
}

/* G: a node that could be elected is never left half repaired. */
void feed_open(struct replicator *node, size_t index, const struct join *join) {
    struct peer *peer = &node->peers[index];
    if (join->epoch != node->leadership.epoch || !is_leading(node) || !peer->is_known ||
        join->stream <= peer->last_stream)
        return;
    peer->last_stream = join->stream;
    peer->must_tell = true;
    feed_close(node, index);
    peer->feed = (struct feed){.stream = join->stream,
                               .catch_up = catch_up_new(&join->baseline, is_listed(node, index)),
                               .caught_up_at = UINT64_MAX,
                               .progress_us = node->now_us};
}

void feed_hear_standby(struct replicator *node, size_t index) {
    const struct node_status *status = &node->peers[index].status;
    struct feed *feed = &node->peers[index].feed;
    if (status->stream != feed->stream || status->view.epoch != node->leadership.epoch ||
        status->applied <= feed->applied || status->applied > feed->sent)
        return;
    feed->applied = status->applied;
    feed->progress_us = node->now_us;
}

bool feed_is_caught_up(const struct feed *feed) {
    return feed->stream != 0 && feed->applied >= feed->caught_up_at;
}

bool is_awaited(const struct replicator *node, size_t index) {
    return node->view.set[index] != 0 || node->proposal.set[index] != 0 ||
           node->peers[index].feed.is_awaited;
}

static void send_update(struct replicator *node, size_t index, const struct update *update) {
    struct feed *feed = &node->peers[index].feed;
    struct peer_message message = {
        .kind = PEER_UPDATE, .update = {node->leadership.epoch, feed->stream, feed->sent, *update}};
    if (backlog(feed) == 0)
        feed->progress_us = node->now_us;
    feed->sent += update_weight(update);
    node->options.world.send(node->options.world.context, index, &message);
}

void feeds_send_batch(struct replicator *node, const struct update *update) {
    FOR_EACH_PEER (i, node) {
        struct feed *feed = &node->peers[i].feed;
        if (!feed->has_begun)
            continue;
        feed->slices_owed += SLICE_BYTES_PER_BATCH_BYTE * update_weight(update);
        send_update(node, i, update);
    }
}

/* Only a leader that was restored from an old image can lack what a standby knows as committed. */
bool knows_more(const struct replicator *node, size_t index) {
    const struct peer *peer = &node->peers[index];
    return peer->is_known && peer->status.committed.epoch < node->leadership.epoch &&
           position_compare(peer->status.committed, node->leadership.base) > 0;
}

static bool wants_slice(const struct replicator *node, size_t index) {
    const struct feed *feed = &node->peers[index].feed;
    bool batch_waits = node->leadership.stage == STAGE_WAITING;
    uint64_t window = feed->slices_owed > SLICE_DEBT_MAX ? WINDOW : WINDOW / 2;
    return feed->catch_up != NULL && backlog(feed) < window && !knows_more(node, index) &&
           (!feed->has_begun || !batch_waits || feed->slices_owed > 0);
}

bool feeds_start_task(struct replicator *node) {
    if (!is_leading(node) || own_store(node)->position.epoch != node->leadership.epoch)
        return false;
    FOR_EACH_PEER (i, node) {
        struct feed *feed = &node->peers[i].feed;
        if (!wants_slice(node, i))
            continue;
        node->task = (struct task){.kind = TASK_CUT,
                                   .epoch = node->leadership.epoch,
                                   .peer = i,
                                   .catch_up = feed->catch_up};
        feed->catch_up = NULL;
        feed->is_cutting = true;
        replica_cut(node->options.replica, node->task.catch_up, node->leadership.committed);
        return true;
    }
    return false;
}

void feeds_finish_task(struct replicator *node, const struct replica_result *result) {
    struct task *task = &node->task;
    struct feed *feed = &node->peers[task->peer].feed;
    const struct update *update = &result->update;
    if (!feed->is_cutting)
        return;
    feed->is_cutting = false;
    feed->has_begun = true;
    feed->slices_owed -= min_u64(feed->slices_owed, update_weight(update));
    send_update(node, task->peer, update);
    if (update->kind == UPDATE_STEP || update->kind == UPDATE_END) {
        feed->caught_up_at = feed->sent;
    } else {
        feed->catch_up = task->catch_up;
        task->catch_up = NULL;
    }
}

/* A standby that has stopped writing holds nobody up for long: it falls behind, and is dropped. */
bool feeds_hold_back_batches(const struct replicator *node) {
    FOR_EACH_PEER (i, node) {
        const struct feed *feed = &node->peers[i].feed;
        if (backlog(feed) >= WINDOW && !has_passed(node, feed->progress_us, BEATS_FRESH))
            return true;
    }
    return false;
}

void feeds_review(struct replicator *node) {
    FOR_EACH_PEER (i, node) {
        const struct feed *feed = &node->peers[i].feed;
        uint64_t patience = BEATS_STUCK + backlog(feed) / (128 << 10); /* for a slow network */
        bool is_stalled = backlog(feed) > 0 && has_passed(node, feed->progress_us, BEATS_FRESH);
        if (is_stalled && (has_passed(node, feed->progress_us, patience) ||
                           (backlog(feed) > BACKLOG_MAX && !is_awaited(node, i)))) {
            log_warning("%s has stopped writing what it is sent", node->options.names[i]);
            feed_close(node, i);
        }
    }
}
