/* The leader's changes to the set of nodes in sync. */
#include "server/replication/state.h"

enum { BEATS_BARRED = 100 };

static bool is_late(const struct replicator *node, size_t index) {
    const struct leadership *leadership = &node->leadership;
    return leadership->stage == STAGE_AWAITING && is_awaited(node, index) &&
           has_passed(node, max_u64(leadership->started_us, node->peers[index].feed.awaited_us),
                      BEATS_LATE) &&
           !has_reached(node, index, leadership->position);
}

/* Why confirms cannot wait for this standby, or NULL. */
static const char *failing(const struct replicator *node, size_t index) {
    const struct peer *peer = &node->peers[index];
    if (!peer->is_known || has_passed(node, peer->answered_us, BEATS_LEASE))
        return "it does not answer";
    if (node->view.set[index] != 0 && !is_member(node, index))
        return "it has lost its store";
    if (peer_has(peer, FLAG_LEAVING))
        return "it is stopping";
    return is_late(node, index) ? "it is too slow" : NULL;
}

/* Why it should be in the set only for want of a better, or NULL. */
static const char *ailing(const struct replicator *node, size_t index) {
    const char *reason = failing(node, index);
    if (reason == NULL && peer_has(&node->peers[index], FLAG_FULL))
        return "its disk is full";
    if (reason == NULL && peer_has(&node->peers[index], FLAG_DAMAGED))
        return "its store is damaged";
    return reason;
}

static bool has_to_go(const struct replicator *node, size_t index) {
    size_t other = third_node(node, index);
    return (failing(node, index) != NULL && failing(node, other) == NULL) ||
           (ailing(node, index) != NULL && ailing(node, other) == NULL);
}

static void take_out(struct replicator *node, struct cluster_view *next, size_t index) {
    log_warning("taking %s out of the nodes in sync: %s", node->options.names[index],
                ailing(node, index));
    if (is_late(node, index))
        node->peers[index].barred_until_us = node->now_us + beats(node, BEATS_BARRED);
    node->peers[index].feed.is_awaited = false;
    next->set[index] = 0;
}

/* Batches wait for a newcomer before it is proposed, or under load it would never draw level. */
static void review_newcomer(struct replicator *node, size_t index) {
    struct peer *peer = &node->peers[index];
    size_t other = third_node(node, index);
    bool is_needed = node->view.set[other] == 0 || failing(node, other) != NULL;
    if (is_late(node, index))
        peer->barred_until_us = node->now_us + beats(node, BEATS_BARRED);
    bool is_welcome = is_needed
                          ? failing(node, index) == NULL
                          : ailing(node, index) == NULL && node->now_us >= peer->barred_until_us;
    if (!peer->feed.is_awaited)
        peer->feed.awaited_us = node->now_us;
    peer->feed.is_awaited = is_welcome && feed_is_caught_up(&peer->feed);
}

/* A: it has every committed batch, and is awaited from here on. */
static bool may_be_listed(const struct replicator *node, size_t index) {
    return node->peers[index].feed.is_awaited &&
           has_reached(node, index, node->leadership.committed);
}

static uint32_t common_format(const struct replicator *node) {
    uint64_t format = STORE_FORMAT;
    FOR_EACH_PEER (i, node)
        format = min_u64(format, node->peers[i].is_known ? node->peers[i].status.format : 0);
    return (uint32_t)format;
}

/* A wiped node's new store takes the place of its old one, if that is still listed. Nothing is
 * committed meanwhile. */
static bool may_replace_itself(const struct replicator *node, size_t index) {
    const struct peer *peer = &node->peers[index];
    return feed_is_caught_up(&peer->feed) && has_reached(node, index, node->leadership.committed);
}

void review_set(struct replicator *node) {
    FOR_EACH_PEER (i, node)
        if (node->view.set[i] == 0)
            review_newcomer(node, i);
    if (node->proposal.epoch != 0)
        return;
    struct cluster_view next = node->view;
    FOR_EACH_PEER (i, node) {
        bool enters = next.set[i] == 0 ? may_be_listed(node, i)
                                       : !is_member(node, i) && may_replace_itself(node, i);
        if (enters) {
            log_info("%s has caught up", node->options.names[i]);
            next.set[i] = node->peers[i].status.replica;
        }
    }
    /* E: two always remain. */
    FOR_EACH_PEER (i, node)
        if (set_size(next.set) > 2 && next.set[i] == node->view.set[i] && has_to_go(node, i))
            take_out(node, &next, i);
    next.format = (uint32_t)max_u64(next.format, common_format(node));
    if (memcmp(next.set, node->view.set, sizeof next.set) != 0 || next.format != node->view.format)
        propose(node, &next);
}
