/* Acting on what etcd has decided, whether etcd or another node brings the news. */
#include <inttypes.h>

#include "server/replication/state.h"

static bool join_cluster(struct replicator *node, uint64_t cluster) {
    struct member member = *own_member(node);
    member.cluster = cluster;
    return replica_set_member(node->options.replica, &member, &node->fatal);
}

static bool lists_self(const struct replicator *node, const struct cluster_view *view) {
    return view->set[node->self] == own_member(node)->replica;
}

bool review_cluster_of(struct replicator *node, size_t index, const struct node_status *status) {
    uint64_t own = own_member(node)->cluster;
    if (own == 0 && status->view.revision != 0) {
        if (own_store(node)->has_data && !lists_self(node, &status->view))
            return store_fail(&node->fatal,
                              "%s is in a cluster already, and joining it would erase this node's "
                              "data: start with an empty data directory",
                              node->options.names[index]);
        return join_cluster(node, status->cluster);
    }
    struct peer *peer = &node->peers[index];
    peer->foreign_cluster = own != 0 && status->cluster != own ? status->cluster : 0;
    const struct peer *third = &node->peers[third_node(node, index)];
    if (peer->foreign_cluster != 0 && peer->foreign_cluster == third->foreign_cluster)
        store_fail(&node->fatal, "the data directory is from another cluster than the other two "
                                 "nodes: start with an empty one");
    return peer->foreign_cluster == 0;
}

/* D: only the process that made an epoch leads it, and only once. */
static bool names_self(const struct replicator *node) {
    return node->view.leader == node->self && node->view.nonce == node->options.nonce &&
           node->view.epoch > node->led_epoch;
}

/* `lease_end_us` is until when the last leader may write to its clients. */
static void begin_epoch(struct replicator *node, uint64_t lease_end_us) {
    stop_leading(node, "another node has taken over");
    inbox_reset(node);
    node->answered_us = node->lost_us = node->now_us;
    node->leader_is_gone = false;
    node->successor = NO_NODE;
    if (names_self(node)) {
        begin_leading(node);
        node->leadership.boot_from_us = lease_end_us;
    } else if (node->view.leader != node->self) {
        log_info("standing by for %s, which leads epoch %" PRIu32,
                 node->options.names[node->view.leader], node->view.epoch);
    }
}

void adopt_view(struct replicator *node, const struct cluster_view *view) {
    if (view->revision <= node->view.revision || view->cluster != own_member(node)->cluster)
        return;
    if (view->format > STORE_FORMAT) {
        store_fail(&node->fatal,
                   "the cluster's stores have format %" PRIu32 ", and this version reads up to "
                   "format %d: use a newer wqd",
                   view->format, STORE_FORMAT);
        return;
    }
    bool is_new_epoch = view->epoch != node->view.epoch;
    uint64_t lease_end_us =
        replicator_is_lost(node) ? 0 : node->answered_us + beats(node, BEATS_TIMEOUT);
    node->failovers += is_new_epoch && node->view.revision != 0;
    node->view = *view;
    node->proposal = (struct cluster_view){0};
    tell_everyone(node);
    if (is_new_epoch)
        begin_epoch(node, lease_end_us);
}

/* Another cluster may use the same key, so only a node of this one can vouch for a view. */
void replicator_hear_etcd(struct replicator *node, const struct cluster_view *view) {
    if (own_member(node)->cluster == 0 && view->revision != 0 && lists_self(node, view))
        join_cluster(node, view->cluster);
    node->etcd_heard_us = node->now_us;
    node->etcd_is_empty = view->revision == 0;
    node->etcd_is_foreign = view->revision != 0 && view->cluster != own_member(node)->cluster;
    adopt_view(node, view);
}
