/* What the files of this folder share. */
#pragma once

#include <event2/event_struct.h>

#include "base/clock.h"
#include "server/cluster/cluster.h"
#include "server/etcd/keeper.h"
#include "server/etcd/view_key.h"
#include "server/peer/link.h"
#include "server/peer/port.h"

enum { FINGERPRINT_SIZE = 32, PASSWORDS_KEPT = 1024 };

struct passwords {
    uint8_t fingerprints[PASSWORDS_KEPT][FINGERPRINT_SIZE]; /* a ring */
    uint64_t added;
};

struct cluster {
    struct cluster_options options;
    struct secret secret;
    struct network network;
    struct replica *replica;
    struct replicator *replicator;
    struct replicas replicas;
    uint64_t hurried_proof;
    size_t successor;
    struct passwords passwords;

    struct dialer *dialer;
    struct peer_port *port;
    struct link *links[CLUSTER_SIZE];
    struct buffer encoded;

    struct etcd_endpoints endpoints;
    struct view_key *view_key;
    struct etcd_process *etcd; /* NULL with --etcd, as is the keeper */
    struct etcd_keeper *keeper;

    struct event turn, timer, replica_news, keeper_beat;
    uint64_t timer_at_us;
};

/* A lease must run on while the machine is suspended. */
static inline uint64_t cluster_now_us(void) {
    return clock_read_us(CLOCK_BOOTTIME);
}

/* events.c: between the event loop and the rules. */
void events_start(struct cluster *cluster);
void events_stop(struct cluster *cluster);
/* Has a turn follow whatever else the event loop has to tell. */
void schedule_turn(struct cluster *cluster);
struct replicator_world world_of(struct cluster *cluster);
struct link_events link_events_of(struct cluster *cluster);
peer_arrival on_arrival;
void on_view(void *context, const struct cluster_view *view);

/* passwords.c: those that need no slow hash again. */
void passwords_hear(struct cluster *cluster, struct amqp_bytes fingerprints);
void passwords_tell_all(struct cluster *cluster, size_t peer);
