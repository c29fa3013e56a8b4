/* The cluster's view as etcd keeps it: one key, which is read, or swapped if it has not changed. */
#pragma once

#include "server/etcd/endpoint.h"
#include "server/peer/network.h"
#include "server/replication/messages.h"

struct view_key;

/* All of it is borrowed. `hear` gets what etcd had, after each call that it answered. */
struct view_key_options {
    const struct network *network;
    const struct etcd_endpoints *endpoints;
    const char *prefix;
    void (*hear)(void *context, const struct cluster_view *view);
    void *context;
};

struct view_key *view_key_new(const struct view_key_options *options);
/* Free the network's background first. Accepts NULL. */
void view_key_free(struct view_key *key);
/* Neither waits for earlier calls, and each does nothing if too many are under way. */
void view_key_read(struct view_key *key);
void view_key_swap(struct view_key *key, const struct cluster_view *proposal);
