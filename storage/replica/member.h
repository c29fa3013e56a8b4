/* The file MEMBER, which makes a data directory one node's part of a cluster. */
#pragma once

#include "storage/types.h"

enum { CLUSTER_SIZE = 3, NODE_NAME_SIZE = 272 };

struct member {
    char node[NODE_NAME_SIZE];
    uint64_t replica; /* random, so that a node with a new disk is never taken for the old */
    uint64_t cluster; /* 0 until it has joined one */
    /* The replicas that founded the nodes' own etcd, or zeros. */
    uint64_t founders[CLUSTER_SIZE];
    bool had_etcd; /* its member of that etcd has run, and may have voted */
};

struct directory;

/* `member->replica` is 0 if there is no such file. */
bool member_read(const struct directory *directory, struct member *member,
                 struct store_error *error);
/* Replaces the file, and syncs it. */
bool member_write(const struct directory *directory, const struct member *member,
                  struct store_error *error);
