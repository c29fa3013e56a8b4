#include "server/replication/report.h"

#include "server/replication/state.h"

static struct node_report describe(const struct replicator *node, size_t index) {
    const struct peer *peer = &node->peers[index];
    struct node_report report = {.name = node->options.names[index]};
    bool is_self = index == node->self;
    uint64_t patience = peer_has(peer, FLAG_RECOVERING) ? BEATS_RECOVERY : BEATS_TIMEOUT;
    if (!is_self && (!peer->is_known || has_passed(node, peer->heard_us, patience)))
        return report;
    uint16_t flags = is_self ? own_flags(node) : peer->status.flags;
    bool leads = (flags & FLAG_LEADS) && index == node->view.leader;
    report.role = leads ? NODE_LEADER : NODE_STANDBY;
    report.position = is_self ? own_store(node)->position : peer->status.position;
    report.is_in_sync = is_member(node, index) && position_is_whole(report.position);
    report.is_full = flags & FLAG_FULL;
    report.is_damaged = flags & FLAG_DAMAGED;
    report.clock_skew_ms = peer->clock_skew_ms;
    strncpy(report.version, is_self ? WQD_VERSION : peer->status.version, VERSION_SIZE);
    report.version[VERSION_SIZE - 1] = '\0';
    return report;
}

static size_t count_reachable(const struct cluster_report *report) {
    size_t count = 0;
    for (size_t i = 0; i < CLUSTER_SIZE; i++)
        count += report->nodes[i].role != NODE_UNREACHABLE;
    return count;
}

static const char *problem_without_leader(const struct replicator *node,
                                          const struct cluster_report *report) {
    bool is_new = own_member(node)->cluster == 0;
    if (is_new && count_reachable(report) < CLUSTER_SIZE)
        return "a new cluster waits until all three nodes have started";
    if (!report->etcd_answers)
        return "there is no leader, and etcd does not answer";
    if (node->etcd_is_foreign)
        return "etcd's record is of another cluster, or names other nodes than --cluster does";
    if (!is_new && (node->etcd_is_empty || node->view.epoch < own_store(node)->position.epoch))
        return "etcd has lost this cluster's record, or holds an old one";
    FOR_EACH_PEER (i, node)
        if (peer_is_fresh(node, i) && !peer_has(&node->peers[i], FLAG_LOST))
            return "this node cannot reach the leader";
    if (!is_new && report->in_sync_count == 0)
        return "no node that was in sync can be reached";
    return "a leader is being elected";
}

static const char *find_problem(const struct replicator *node,
                                const struct cluster_report *report) {
    if (count_reachable(report) < 2 && own_member(node)->cluster != 0)
        return "neither of the other nodes can be reached, and a confirm needs two";
    if (report->leader == NO_NODE)
        return problem_without_leader(node, report);
    if (report->in_sync_count < 2 && (is_leading(node) || count_reachable(report) == CLUSTER_SIZE))
        return "only one node is in sync, and a confirm needs two";
    if (is_leading(node) && report->in_sync_count < set_size(node->view.set) &&
        !report->etcd_answers)
        return "a node has failed, and etcd does not answer to take it out";
    return replicator_serving_leader(node) == NO_NODE ? "the leader is starting or handing over"
                                                      : NULL;
}

struct cluster_report replicator_report(const struct replicator *node) {
    struct cluster_report report = {
        .self = node->self,
        .leader = NO_NODE,
        .epoch = node->view.epoch,
        .failovers = node->failovers,
        .etcd_answers =
            node->etcd_heard_us != 0 && !has_passed(node, node->etcd_heard_us, BEATS_LATE),
    };
    uint64_t newest = 0;
    for (size_t i = 0; i < CLUSTER_SIZE; i++) {
        report.nodes[i] = describe(node, i);
        report.in_sync_count += report.nodes[i].is_in_sync;
        newest = max_u64(newest, report.nodes[i].position.number);
        if (report.nodes[i].role == NODE_LEADER)
            report.leader = i;
    }
    /* A node in sync has every commit, however old its last status is. */
    for (size_t i = 0; i < CLUSTER_SIZE; i++)
        if (!report.nodes[i].is_in_sync)
            report.nodes[i].behind = newest - report.nodes[i].position.number;
    /* Without etcd no node can be taken out of the set. */
    report.is_quorum_critical = report.nodes[node->self].is_in_sync &&
                                (report.in_sync_count < CLUSTER_SIZE || !report.etcd_answers);
    report.problem = find_problem(node, &report);
    return report;
}
