/* A standby's connections to its leader on behalf of clients, which last no longer than that
 * leader. Everything in this folder belongs to the event thread. */
#pragma once

#include <sys/queue.h>

#include "server/cluster/cluster.h"

struct forwards;

/* Embed one, zeroed but for the callbacks, which are called from the event loop. */
struct forward {
    /* Takes over the connection to the leader. */
    void (*begin)(struct forward *forward, struct stream leader);
    /* The leader cannot be reached, or is lost or replaced. The forward has been cancelled. */
    void (*end)(struct forward *forward);

    /* The rest is forwards.c's. */
    struct forwards *all;
    LIST_ENTRY(forward) link;
    uint64_t term;
    struct dial *dial;
};

struct forwards *forwards_new(struct cluster *cluster);
/* Cancel every forward first. */
void forwards_free(struct forwards *forwards);
/* Call it after each turn of the event loop. It ends the forwards to a leader that is lost or
 * replaced, which a frozen one would never do. */
void forwards_review(struct forwards *forwards);
bool forwards_have_leader(const struct forwards *forwards);

/* False if no other node serves. */
bool forward_start(struct forwards *forwards, struct forward *forward, enum purpose purpose);
/* Whether it is under way, and to the node that serves now. */
bool forward_is_current(const struct forward *forward);
/* Harmless if it is not under way. */
void forward_cancel(struct forward *forward);
