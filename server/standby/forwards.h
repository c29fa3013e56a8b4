/* Clients' connections and requests on their way to the leader, each over a connection of its own.
 * Everything in this folder belongs to the event thread. */
#pragma once

#include <sys/queue.h>

#include "server/cluster/cluster.h"
#include "server/peer/relay.h"

struct forwards;

/* Embed one, zeroed but for the first three fields. */
struct forward {
    struct stream client;  /* borrowed */
    struct buffer request; /* taken over; see struct relay_options */
    /* Called from the event loop. The forward has been cancelled by then. */
    void (*end)(struct forward *forward, bool reached_leader);

    /* The rest is forwards.c's. */
    struct forwards *all;
    LIST_ENTRY(forward) link;
    uint64_t term;
    struct dial *dial;
    struct stream leader;
    struct relay *relay;
};

struct forwards *forwards_new(struct cluster *cluster);
/* Cancel every forward first. */
void forwards_free(struct forwards *forwards);
/* Call it after each turn of the event loop. It ends the forwards to a leader that is lost or
 * replaced, which a frozen one would never do. */
void forwards_review(struct forwards *forwards);
bool forwards_have_leader(const struct forwards *forwards);
/* How many are still connecting. */
size_t forwards_dialing(const struct forwards *forwards);

/* False if no other node serves. */
bool forward_start(struct forwards *forwards, struct forward *forward, enum purpose purpose,
                   struct amqp_bytes details);
/* Harmless if it is not under way. */
void forward_cancel(struct forward *forward);
