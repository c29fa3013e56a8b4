/* This process as a node of a cluster: its replica, its links, its etcd and the rules that tie them
 * together, all driven by the event loop. Everything in this folder belongs to the event thread. */
#pragma once

#include "server/broker/shared/replicas.h"
#include "server/peer/dialer.h"
#include "server/replication/report.h"
#include "server/settings/settings.h"

struct cluster;

struct cluster_options {
    struct event_base *base;
    const struct settings *settings; /* borrowed */
    /* Takes over a client's connection or request that another node passes on. */
    void (*receive_client)(void *context, struct stream stream, const struct greeting *greeting);
    void *context;
};

/* Opens the store, and starts looking for the other nodes. Logs a failure, and returns NULL. */
struct cluster *cluster_open(const struct cluster_options *options);
/* Accepts NULL. */
void cluster_close(struct cluster *cluster);

/* After changing anything through it, call cluster_turn. */
struct replicator *cluster_replicator(struct cluster *cluster);
void cluster_turn(struct cluster *cluster);
struct replica *cluster_replica(struct cluster *cluster);
const struct network *cluster_network(const struct cluster *cluster);
struct dialer *cluster_dialer(struct cluster *cluster);

/* For the broker of a node that may serve. */
const struct replicas *cluster_replicas(struct cluster *cluster);
/* Whether that broker may write to its clients now. */
bool cluster_holds_lease(const struct cluster *cluster);

/* For a `struct shared_passwords` whose context is the cluster. One node tells the others. */
bool cluster_knows_password(void *context, struct amqp_bytes hash_and_password);
void cluster_note_password(void *context, struct amqp_bytes hash_and_password);

/* An operator's wish, which whoever runs the broker takes and carries out. NO_NODE is none. */
void cluster_request_handover(struct cluster *cluster, size_t successor);
size_t cluster_take_handover(struct cluster *cluster);

/* What a directory that has left its cluster no longer needs. */
void cluster_remove_files(const char *data_directory);
