/* The metrics of a cluster's node, which it has whether or not it leads. */
#include <stdlib.h>

#include "base/memory.h"
#include "server/cluster/cluster.h"
#include "server/metrics/format.h"
#include "server/metrics/metrics.h"

static double greatest_skew_seconds(const struct cluster_report *report) {
    uint64_t skew_ms = 0;
    for (size_t i = 0; i < CLUSTER_SIZE; i++)
        skew_ms = max_u64(skew_ms, (uint64_t)llabs(report->nodes[i].clock_skew_ms));
    return (double)skew_ms / 1000;
}

void cluster_metrics_write(const struct node *node, struct evbuffer *out) {
    struct cluster_report report = replicator_report(cluster_replicator(node->cluster));
    const struct node_report *self = &report.nodes[report.self];
    const struct {
        struct family family;
        double value;
    } metrics[] = {
        {{"wqd_cluster_leader", "1 if this node leads"}, self->role == NODE_LEADER},
        {{"wqd_cluster_serving", "1 if a client of this node can get confirms"},
         report.problem == NULL},
        {{"wqd_cluster_in_sync", "1 if this node is in sync"}, self->is_in_sync},
        {{"wqd_cluster_nodes_in_sync", "Nodes in sync that this node can reach, itself included"},
         (double)report.in_sync_count},
        {{"wqd_cluster_lag_batches", "Commits that this node is behind"}, (double)self->behind},
        {{"wqd_cluster_epoch", "Leaders that the cluster has had"}, report.epoch},
        {{"wqd_cluster_failovers_total", "Changes of leader that this process has seen"},
         (double)report.failovers},
        {{"wqd_cluster_etcd_up", "1 if etcd answers this node"}, report.etcd_answers},
        {{"wqd_cluster_disk_full", "1 if this node's disk is full"}, self->is_full},
        {{"wqd_cluster_clock_skew_seconds", "The most that another node's clock differs by"},
         greatest_skew_seconds(&report)},
    };
    for (size_t i = 0; i < ARRAY_COUNT(metrics); i++) {
        write_family(out, &metrics[i].family);
        write_sample(out, metrics[i].family.name, "", metrics[i].value);
    }
}
