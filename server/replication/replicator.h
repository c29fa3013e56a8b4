/* One node's part in the replication protocol, which docs/replication.md describes. It has no
 * sockets and reads no clock. Everything in this folder belongs to the event thread.
 *
 * Tell it the time and what has happened, and then call replicator_turn, which does all the acting.
 */
#pragma once

#include "server/replication/messages.h"

struct replicator;

/* None of these calls back into the node before it returns. */
struct replicator_world {
    /* Lends the message. It may be lost, late or repeated, but never outlives its link. */
    void (*send)(void *context, size_t peer, const struct peer_message *message);
    void (*disconnect)(void *context, size_t peer);
    /* Each is answered through replicator_hear_etcd, late or never. A swap replaces the view only
     * if that still has the proposal's revision. */
    void (*read_view)(void *context);
    void (*swap_view)(void *context, const struct cluster_view *proposal);
    void *context;
};

struct replicator_options {
    size_t self;
    const char *names[CLUSTER_SIZE]; /* borrowed, as is the replica */
    struct replica *replica;
    uint64_t nonce;      /* random, and new in each process */
    uint64_t timeout_us; /* how long a leader may be silent */
    struct replicator_world world;
};

struct replicator *replicator_new(const struct replicator_options *options, uint64_t now_us);
/* Stop the replica's store first. Accepts NULL. */
void replicator_free(struct replicator *node);

void replicator_set_time(struct replicator *node, uint64_t now_us, uint64_t wall_ms);
void replicator_link_changed(struct replicator *node, size_t index, bool is_up);
void replicator_receive(struct replicator *node, size_t from, const struct peer_message *message);
/* What etcd had when it answered. */
void replicator_hear_etcd(struct replicator *node, const struct cluster_view *view);
/* Call it too when the replica has news. Returns the time by which it wants the next turn. */
uint64_t replicator_turn(struct replicator *node);
/* Why it can go on no longer, or NULL. */
const char *replicator_fatal_error(const struct replicator *node);

uint32_t replicator_epoch(const struct replicator *node);
/* The node that clients should be sent to now, or NO_NODE. */
size_t replicator_serving_leader(const struct replicator *node);
bool replicator_is_linked(const struct replicator *node, size_t peer);
/* Whether it neither leads nor hears from a leader. */
bool replicator_is_lost(const struct replicator *node);

/* Leading. When replicator_may_serve turns true, open a broker on the replica's store and attach
 * it. When it turns false, send the clients nothing more, and detach once replicator_holds_batch is
 * false. */
bool replicator_may_serve(const struct replicator *node);
void replicator_attach_broker(struct replicator *node);
bool replicator_holds_batch(const struct replicator *node);
void replicator_detach_broker(struct replicator *node);
/* Write to clients only before this time. After it, another node may be leading. */
uint64_t replicator_lease_end(const struct replicator *node);

/* As store_commit and store_take_commit, but a batch counts once every node in sync has it, and
 * the room on disk is that of the fullest. It never fails: the node stops leading instead. */
void replicator_commit(struct replicator *node, const struct batch *batch);
bool replicator_take_commit(struct replicator *node, struct commit_result *result);
/* Once replicator_proven has reached this number, the node is known to have led at the time of
 * asking. The next batch to be started proves it; replicator_hurry_proof has it proven without one.
 */
uint64_t replicator_next_proof(const struct replicator *node);
void replicator_hurry_proof(struct replicator *node, uint64_t number);
uint64_t replicator_proven(const struct replicator *node);

/* The standby that could best take over: `wanted` if that can, or else NO_NODE. With NO_NODE for
 * `wanted`, any that can. */
size_t replicator_choose_successor(const struct replicator *node, size_t wanted);
/* Has new clients wait for the next leader. */
void replicator_stop_serving(struct replicator *node);
void replicator_resign(struct replicator *node, size_t successor);
/* Returns true if it has resigned for a node with a sound copy, so that nothing must be dropped. */
bool replicator_report_damage(struct replicator *node);
/* Asks to be taken out of the set, and never leads again. */
void replicator_leave(struct replicator *node);
/* Whether the others no longer depend on it, or never will cease to. */
bool replicator_has_left(const struct replicator *node);
