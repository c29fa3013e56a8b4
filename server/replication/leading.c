/* Beginning to lead, and the reasons to stop. */
#include <inttypes.h>

#include "server/replication/state.h"

/* Damage that every copy shares would otherwise pass the lead round for ever. */
#define DAMAGE_QUIET_US (UINT64_C(3600) * 1000 * 1000)

void begin_leading(struct replicator *node) {
    node->led_epoch = node->view.epoch;
    node->leadership = (struct leadership){.epoch = node->view.epoch, .stage = STAGE_WAITING};
    FOR_EACH_PEER (i, node) {
        node->peers[i].answered = (struct probe){0};
        node->peers[i].answered_us = node->peers[i].heard_us;
        node->peers[i].barred_until_us = 0;
    }
    log_info("leading the cluster, in epoch %" PRIu32, node->view.epoch);
}

void stop_leading(struct replicator *node, const char *reason) {
    if (!is_leading(node))
        return;
    log_info("no longer leading: %s", reason);
    FOR_EACH_PEER (i, node)
        feed_close(node, i);
    node->leadership = (struct leadership){0};
    node->proposal = (struct cluster_view){0};
    node->lost_us = node->now_us;
}

static bool could_succeed(const struct replicator *node, size_t index) {
    const struct peer *peer = &node->peers[index];
    return index != node->self && is_member(node, index) && peer_is_fresh(node, index) &&
           position_is_whole(peer->status.position) && !peer_has(peer, FLAG_LEAVING);
}

static bool is_sound_successor(const struct replicator *node, size_t index) {
    return could_succeed(node, index) && !peer_has(&node->peers[index], FLAG_YIELDS);
}

size_t replicator_choose_successor(const struct replicator *node, size_t wanted) {
    if (wanted != NO_NODE)
        return could_succeed(node, wanted) ? wanted : NO_NODE;
    size_t chosen = NO_NODE;
    FOR_EACH_PEER (i, node)
        if (chosen == NO_NODE ? could_succeed(node, i)
                              : !is_sound_successor(node, chosen) && is_sound_successor(node, i))
            chosen = i;
    return chosen;
}

void replicator_stop_serving(struct replicator *node) {
    node->leadership.is_serving = false;
}

void replicator_resign(struct replicator *node, size_t successor) {
    if (is_leading(node))
        node->successor = (uint8_t)successor;
    stop_leading(node, "handing over");
}

bool may_yield_for_damage(const struct replicator *node) {
    size_t successor = replicator_choose_successor(node, NO_NODE);
    return successor != NO_NODE && !peer_has(&node->peers[successor], FLAG_DAMAGED) &&
           node->now_us >= node->damage_quiet_until_us;
}

bool replicator_report_damage(struct replicator *node) {
    if (!is_leading(node))
        return true;
    if (!may_yield_for_damage(node))
        return false;
    log_error("the store is damaged: handing over, to take a fresh copy from another node");
    node->is_damaged = true;
    node->damage_quiet_until_us = node->now_us + DAMAGE_QUIET_US;
    replicator_resign(node, replicator_choose_successor(node, NO_NODE));
    return true;
}

static bool is_alone(const struct replicator *node) {
    FOR_EACH_PEER (i, node)
        if (!has_passed(node, node->peers[i].answered_us, BEATS_LATE))
            return false;
    return true;
}

static bool is_slowest(const struct replicator *node) {
    const struct leadership *leadership = &node->leadership;
    if (leadership->stage != STAGE_WRITING || !has_passed(node, leadership->started_us, BEATS_LATE))
        return false;
    FOR_EACH_PEER (i, node)
        if (could_succeed(node, i) &&
            position_compare(node->peers[i].status.position, leadership->position) >= 0)
            return true;
    return false;
}

static bool is_fullest(const struct replicator *node) {
    FOR_EACH_PEER (i, node)
        if (!is_sound_successor(node, i))
            return false;
    return own_store(node)->disk.exhausted && node->leadership.has_booted;
}

void review_leadership(struct replicator *node) {
    FOR_EACH_PEER (i, node)
        if (is_leading(node) && !node->leadership.has_booted && is_member(node, i) &&
            node->leadership.stage == STAGE_AWAITING && knows_more(node, i)) {
            node->is_stale = true;
            stop_leading(node, "another node has committed batches that this one lacks");
        }
    if (!is_leading(node))
        return;
    if (is_alone(node))
        stop_leading(node, "neither of the other nodes answers");
    else if (is_slowest(node))
        stop_leading(node, "its disk is too slow");
    else if (is_fullest(node))
        stop_leading(node, "its disk is full");
}

void replicator_attach_broker(struct replicator *node) {
    node->has_broker = true;
    node->leadership.is_serving = is_leading(node);
}

void replicator_detach_broker(struct replicator *node) {
    node->has_broker = false;
}

/* A takeover needs both other nodes to have lost the leader, for longer than this. */
uint64_t replicator_lease_end(const struct replicator *node) {
    uint64_t end_us = 0;
    FOR_EACH_PEER (i, node) {
        const struct peer *peer = &node->peers[i];
        if (is_leading(node) && peer->is_linked && peer->answered.epoch == node->leadership.epoch)
            end_us = max_u64(end_us, peer->answered.sent_us + beats(node, BEATS_LEASE));
    }
    return end_us;
}
