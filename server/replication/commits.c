/* The leader's one batch in flight, and the probes that prove that it still leads. */
#include "server/replication/state.h"

void replicator_commit(struct replicator *node, const struct batch *batch) {
    if (!replicator_may_serve(node))
        return;
    node->leadership.batch = batch;
    node->leadership.stage = STAGE_WAITING;
}

bool replicator_holds_batch(const struct replicator *node) {
    return node->task.has_batch || node->leadership.batch != NULL;
}

/* D: each position is used once, as a commit that fails ends the epoch. */
bool commits_start_task(struct replicator *node) {
    struct leadership *leadership = &node->leadership;
    const struct replica_state *store = own_store(node);
    if (leadership->stage != STAGE_WAITING || node->now_us < leadership->boot_from_us ||
        feeds_hold_back_batches(node))
        return false;
    if (leadership->batch == NULL) {
        leadership->base = store->position;
        leadership->committed = store->committed;
    }
    leadership->stage = STAGE_WRITING;
    leadership->position = (struct position){leadership->epoch, store->position.number + 1};
    leadership->batch_proof = ++leadership->last_proof;
    leadership->started_us = node->now_us;
    node->task = (struct task){
        .kind = TASK_COMMIT, .epoch = leadership->epoch, .has_batch = leadership->batch != NULL};
    replica_commit(node->options.replica, leadership->batch, leadership->position,
                   leadership->committed, may_yield_for_damage(node));
    return true;
}

void commits_finish_task(struct replicator *node, const struct replica_result *result) {
    if (result->met_damage)
        replicator_report_damage(node);
    if (result->commit.status != COMMIT_DONE) {
        stop_leading(node, result->met_damage ? "its store is damaged" : result->commit.error.text);
        return;
    }
    node->leadership.result = result->commit;
    node->leadership.stage = STAGE_AWAITING;
}

/* A node that comes back with a new disk is not the member that it was. */
static bool is_expected_replica(const struct replicator *node, size_t index) {
    const struct peer *peer = &node->peers[index];
    uint64_t in_view = node->view.set[index];
    uint64_t in_proposal = node->proposal.set[index];
    return peer->is_known && (in_view == 0 || in_view == peer->status.replica) &&
           (in_proposal == 0 || in_proposal == peer->status.replica);
}

bool has_reached(const struct replicator *node, size_t index, struct position position) {
    struct position reached = node->peers[index].status.position;
    return node->peers[index].is_known && reached.epoch == node->leadership.epoch &&
           position_is_whole(reached) && position_compare(reached, position) >= 0;
}

/* A, and E: never the leader alone. */
static bool is_everywhere(const struct replicator *node) {
    FOR_EACH_PEER (i, node)
        if (is_awaited(node, i) &&
            !(is_expected_replica(node, i) && has_reached(node, i, node->leadership.position)))
            return false;
    return set_size(node->view.set) >= 2;
}

static void take_least_room(const struct replicator *node, struct disk_usage *disk) {
    FOR_EACH_PEER (i, node) {
        const struct peer *peer = &node->peers[i];
        if (!is_awaited(node, i))
            continue;
        disk->room = min_u64(disk->room, peer->status.room);
        disk->exhausted |= peer_has(peer, FLAG_FULL);
    }
}

static void finish_commit(struct replicator *node) {
    struct leadership *leadership = &node->leadership;
    leadership->committed = leadership->position;
    leadership->proven = max_u64(leadership->proven, leadership->batch_proof);
    leadership->result.duration_us = node->now_us - leadership->started_us;
    take_least_room(node, &leadership->result.disk);
    leadership->stage = leadership->batch != NULL ? STAGE_COMMITTED : STAGE_IDLE;
    leadership->has_booted = true;
}

bool replicator_take_commit(struct replicator *node, struct commit_result *result) {
    struct leadership *leadership = &node->leadership;
    if (leadership->stage != STAGE_COMMITTED)
        return false;
    *result = leadership->result;
    leadership->stage = STAGE_IDLE;
    leadership->batch = NULL;
    return true;
}

/* H: whoever takes over is among the awaited, and has stopped answering by then. */
static uint64_t answered_by_all(const struct replicator *node) {
    uint64_t number = node->leadership.last_probe;
    FOR_EACH_PEER (i, node) {
        const struct probe *answered = &node->peers[i].answered;
        bool counts = is_expected_replica(node, i) && answered->epoch == node->leadership.epoch;
        if (is_awaited(node, i))
            number = min_u64(number, counts ? answered->number : 0);
    }
    return number;
}

/* One probe at a time serves all who wait. */
void commits_review(struct replicator *node) {
    struct leadership *leadership = &node->leadership;
    if (leadership->stage == STAGE_AWAITING && is_everywhere(node))
        finish_commit(node);
    leadership->proven = max_u64(leadership->proven, answered_by_all(node));
    if (leadership->proof_wanted > leadership->proven &&
        leadership->last_probe <= leadership->proven) {
        leadership->last_probe = ++leadership->last_proof;
        tell_everyone(node);
    }
}

uint64_t replicator_next_proof(const struct replicator *node) {
    return node->leadership.last_proof + 1;
}

void replicator_hurry_proof(struct replicator *node, uint64_t number) {
    node->leadership.proof_wanted = max_u64(node->leadership.proof_wanted, number);
}

uint64_t replicator_proven(const struct replicator *node) {
    return node->leadership.proven;
}
