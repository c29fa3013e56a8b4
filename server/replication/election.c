/* When a node asks etcd to make it the leader. etcd alone decides. */
#include "server/replication/state.h"

static struct cluster_view view_led_by_self(const struct replicator *node) {
    struct cluster_view next = node->view;
    next.epoch++;
    next.leader = (uint8_t)node->self;
    next.nonce = node->options.nonce;
    return next;
}

/* The one node that has data starts the cluster, or else the first. */
static void review_forming(struct replicator *node) {
    bool has_data = own_store(node)->has_data;
    bool is_seed = has_data || node->self == 0;
    FOR_EACH_PEER (i, node) {
        const struct peer *peer = &node->peers[i];
        bool is_new = peer_is_fresh(node, i) && peer->status.cluster == 0;
        if (is_new && has_data && peer_has(peer, FLAG_HAS_DATA))
            store_fail(&node->fatal,
                       "both this node and %s have data: a cluster starts from one store at most",
                       node->options.names[i]);
        is_seed &= is_new && !peer_has(peer, FLAG_HAS_DATA);
    }
    if (!is_seed || !node->etcd_is_empty || own_member(node)->cluster != 0)
        return;
    struct cluster_view first = view_led_by_self(node);
    first.cluster = node->options.nonce;
    first.format = STORE_FORMAT;
    first.set[node->self] = own_member(node)->replica;
    propose(node, &first);
}

static bool peer_is_lost(const struct replicator *node, size_t index) {
    const struct peer *peer = &node->peers[index];
    return peer_is_fresh(node, index) && peer_has(peer, FLAG_LOST) &&
           peer->status.view.epoch == node->view.epoch;
}

/* One broken link is no reason to change the leader. */
static bool is_seconded(const struct replicator *node) {
    FOR_EACH_PEER (i, node)
        if (peer_is_lost(node, i))
            return true;
    return false;
}

/* B, and G: only a whole store in the set. A seed that has yet to boot has no position. */
static bool may_stand(const struct replicator *node) {
    struct position position = own_store(node)->position;
    FOR_EACH_PEER (i, node)
        if (node->peers[i].is_known &&
            position_compare(node->peers[i].status.committed, position) > 0)
            return false;
    return is_member(node, node->self) &&
           (position_is_whole(position) || set_size(node->view.set) == 1) &&
           position.epoch <= node->view.epoch && !node->is_stale && !node->is_leaving &&
           !node->has_broker;
}

static size_t named_successor(const struct replicator *node) {
    const struct peer *leader = &node->peers[node->view.leader];
    return leader->is_known ? leader->status.successor : NO_NODE;
}

static bool goes_before_self(const struct replicator *node, size_t index) {
    const struct peer *peer = &node->peers[index];
    bool yields = own_flags(node) & FLAG_YIELDS;
    if (!peer_is_fresh(node, index) || !is_member(node, index) || peer_has(peer, FLAG_LEAVING) ||
        !position_is_whole(peer->status.position))
        return false;
    if (peer_has(peer, FLAG_YIELDS) != yields)
        return yields;
    if (named_successor(node) == index || named_successor(node) == node->self)
        return named_successor(node) == index;
    int order = position_compare(peer->status.position, own_store(node)->position);
    return order > 0 || (order == 0 && index < node->self);
}

static bool must_wait_its_turn(const struct replicator *node) {
    bool yields = own_flags(node) & FLAG_YIELDS;
    FOR_EACH_PEER (i, node)
        if (goes_before_self(node, i))
            return !has_passed(node, node->lost_us, yields ? BEATS_LATE : BEATS_FRESH);
    /* With a full disk everywhere, each term would end as it began. */
    return own_store(node)->disk.exhausted && !has_passed(node, node->lost_us, BEATS_FRESH);
}

static bool would_stay(const struct replicator *node, size_t index) {
    return is_member(node, index) && peer_is_fresh(node, index) &&
           !peer_has(&node->peers[index], FLAG_LEAVING);
}

/* Dropping the old leader in the same swap saves a second one. E: two always remain. */
static void stand(struct replicator *node) {
    struct cluster_view next = view_led_by_self(node);
    FOR_EACH_PEER (i, node)
        if (set_size(next.set) > 2 && !would_stay(node, i))
            next.set[i] = 0;
    inbox_reset(node);
    propose(node, &next);
}

/* While etcd is down, a leader that has come back is better than none. Should the swap land after
 * all, this node has every batch that it acked meanwhile. */
static bool should_withdraw(const struct replicator *node) {
    size_t leader = node->view.leader;
    return node->view.revision != 0 && has_passed(node, node->proposed_us, BEATS_FRESH) &&
           leader != node->self && peer_is_fresh(node, leader) &&
           peer_has(&node->peers[leader], FLAG_LEADS);
}

void review_election(struct replicator *node) {
    if (is_standing(node)) {
        if (should_withdraw(node))
            node->proposal = (struct cluster_view){0};
    } else if (node->view.revision == 0) {
        review_forming(node);
    } else if (!replicator_is_lost(node) || !is_seconded(node)) {
        node->lost_us = node->now_us;
    } else if (may_stand(node) && !must_wait_its_turn(node)) {
        stand(node);
    }
}
