/* The cluster as one node sees it, for operators. */
#pragma once

#include "server/replication/replicator.h"

enum node_role { NODE_UNREACHABLE, NODE_STANDBY, NODE_LEADER };

struct node_report {
    const char *name;
    enum node_role role;
    bool is_in_sync;
    struct position position;
    uint64_t behind; /* batches */
    bool is_full, is_damaged;
    int64_t clock_skew_ms; /* from the node that reports */
    char version[VERSION_SIZE];
};

struct cluster_report {
    size_t self;
    size_t leader; /* or NO_NODE */
    uint32_t epoch;
    size_t in_sync_count;
    uint64_t failovers; /* that this process has seen */
    bool etcd_answers;
    bool is_quorum_critical; /* stopping this node would stop the service */
    const char *problem;     /* why nothing is confirmed now, or NULL */
    struct node_report nodes[CLUSTER_SIZE];
};

struct cluster_report replicator_report(const struct replicator *node);
