/* What a node is made of, and the calls between this folder's files, lowest first. The letters in
 * comments are the invariants of docs/replication.md. */
#pragma once

#include "base/log.h"
#include "base/memory.h"
#include "server/replication/replicator.h"

/* The leader's stream of updates to one standby. */
struct feed {
    uint64_t stream;                      /* 0 if there is none */
    struct catch_up *catch_up;            /* until all that the standby lacked is sent */
    bool is_cutting;                      /* the task has `catch_up` for now */
    bool has_begun;                       /* so new batches are sent too */
    bool is_awaited;                      /* it is about to join the set */
    uint64_t sent, applied, caught_up_at; /* offsets in the stream */
    uint64_t slices_owed;                 /* bytes to send before another batch */
    uint64_t progress_us, awaited_us;
};

struct peer {
    bool is_linked;
    bool is_known;            /* `status` came over this link */
    uint64_t foreign_cluster; /* the id of its cluster, if that is another */
    bool must_tell;
    struct node_status status;
    uint64_t heard_us;
    int64_t clock_skew_ms;
    uint64_t last_stream; /* the newest that it asked for over this link */

    /* For a leader. */
    struct feed feed;
    struct probe answered;
    uint64_t answered_us;
    uint64_t barred_until_us; /* from the set, for having been slow */
};

enum commit_stage { STAGE_IDLE, STAGE_WAITING, STAGE_WRITING, STAGE_AWAITING, STAGE_COMMITTED };

struct leadership {
    uint32_t epoch;       /* 0 if it does not lead */
    struct position base; /* where its store was when it took over */
    uint64_t boot_from_us;
    bool has_booted, is_serving;
    struct position committed;

    enum commit_stage stage;
    const struct batch *batch; /* NULL for the boot */
    struct position position;
    uint64_t batch_proof, started_us;
    struct commit_result result;

    uint64_t last_proof, proof_wanted, last_probe, proven;
};

/* A standby's end of its stream. */
struct inbox {
    uint64_t stream; /* 0 if it has yet to ask */
    bool is_copy;    /* it asked for a full copy */
    uint64_t asked_us, retry_us;
    uint64_t received, applied;
    struct update *updates; /* waiting; their effects are owned */
    size_t count, capacity;
};

enum task_kind { TASK_NONE, TASK_COMMIT, TASK_CUT, TASK_DESCRIBE, TASK_APPLY, TASK_TEND };

/* What the replica is doing. It owns what the replica reads, as the rest may end before it does. */
struct task {
    enum task_kind kind;
    uint32_t epoch;
    size_t peer;
    uint64_t stream;
    bool has_batch;
    struct catch_up *catch_up;
    struct update *updates;
    size_t update_count;
};

struct replicator {
    struct replicator_options options;
    size_t self;
    uint64_t now_us, wall_ms;
    struct store_error fatal;
    struct peer peers[CLUSTER_SIZE]; /* its own is unused */
    uint64_t serial, next_beat_us, next_tend_us;
    uint16_t told_flags;
    struct task task;

    struct cluster_view view;
    struct cluster_view proposal; /* its epoch is 0 if there is none */
    uint64_t proposed_us, next_swap_us, next_read_us, etcd_heard_us;
    bool etcd_is_empty, etcd_is_foreign;
    uint64_t failovers;

    /* Of the view's leader. */
    struct probe answered;
    uint64_t answered_us, lost_us;
    bool leader_is_gone;
    struct inbox inbox;
    uint64_t last_stream;

    struct leadership leadership;
    uint32_t led_epoch;
    uint8_t successor;
    bool has_broker, is_leaving;
    bool is_stale;   /* another node has committed batches that it lacks */
    bool is_damaged; /* until it has taken a full copy */
    uint64_t damage_quiet_until_us;
};

#define FOR_EACH_PEER(index, node)                                                                 \
    for (size_t index = 0; (index) < CLUSTER_SIZE; (index)++)                                      \
        if ((index) != (node)->self)

/* Every time in the protocol is a multiple of the beat, which is 100 ms by default. */
enum beats {
    BEATS_FRESH = 5,     /* a status is acted on for this long */
    BEATS_LEASE = 10,    /* and a standby that is silent for this long is dropped */
    BEATS_TIMEOUT = 15,  /* a leader that is silent for this long is replaced */
    BEATS_LATE = 30,     /* with a batch */
    BEATS_RECOVERY = 600 /* in place of the timeout, while a leader's broker starts */
};

static inline uint64_t beats(const struct replicator *node, uint64_t count) {
    return node->options.timeout_us * count / BEATS_TIMEOUT;
}

static inline bool has_passed(const struct replicator *node, uint64_t since_us, uint64_t count) {
    return node->now_us >= since_us + beats(node, count);
}

static inline const struct replica_state *own_store(const struct replicator *node) {
    return replica_state(node->options.replica);
}

static inline const struct member *own_member(const struct replicator *node) {
    return replica_member(node->options.replica);
}

static inline bool is_leading(const struct replicator *node) {
    return node->leadership.epoch != 0;
}

static inline bool peer_has(const struct peer *peer, unsigned flags) {
    return peer->is_known && (peer->status.flags & flags) != 0;
}

static inline size_t third_node(const struct replicator *node, size_t peer) {
    return 0 + 1 + 2 - node->self - peer;
}

static inline size_t set_size(const uint64_t set[CLUSTER_SIZE]) {
    return (size_t)(set[0] != 0) + (set[1] != 0) + (set[2] != 0);
}

/* peers.c: what it knows of the others, and what it tells them. */
bool peer_is_fresh(const struct replicator *node, size_t index);
/* Whether the view has the node's present store in its set. */
bool is_member(const struct replicator *node, size_t index);
bool is_standing(const struct replicator *node);
uint16_t own_flags(const struct replicator *node);
void tell_everyone(struct replicator *node);
void send_statuses(struct replicator *node);
void drop_silent_links(struct replicator *node);

/* proposals.c: asking etcd. */
void propose(struct replicator *node, const struct cluster_view *next);
void ask_etcd(struct replicator *node);

/* inbox.c: a standby's stream. */
void inbox_reset(struct replicator *node);
void inbox_hear_leader(struct replicator *node, const struct node_status *status);
void inbox_receive(struct replicator *node, const struct stream_update *sent);
bool inbox_start_task(struct replicator *node);
void inbox_finish_task(struct replicator *node, const struct replica_result *result);
void updates_free(struct update *updates, size_t count);

/* feeds.c: a leader's streams. */
void feed_close(struct replicator *node, size_t index);
void feed_open(struct replicator *node, size_t index, const struct join *join);
void feed_hear_standby(struct replicator *node, size_t index);
bool feed_is_caught_up(const struct feed *feed);
/* Whether the view, a proposal or a coming one has it wait for that node. */
bool is_awaited(const struct replicator *node, size_t index);
/* Whether the standby has committed batches that this leader lacks. */
bool knows_more(const struct replicator *node, size_t index);
void feeds_send_batch(struct replicator *node, const struct update *update);
bool feeds_start_task(struct replicator *node);
void feeds_finish_task(struct replicator *node, const struct replica_result *result);
bool feeds_hold_back_batches(const struct replicator *node);
void feeds_review(struct replicator *node);

/* leading.c: taking office and leaving it. */
void begin_leading(struct replicator *node);
void stop_leading(struct replicator *node, const char *reason);
/* Whether a node with a sound copy could take over. */
bool may_yield_for_damage(const struct replicator *node);
void review_leadership(struct replicator *node);

/* commits.c: batches and probes. */
/* Whether the standby has synced that position of this epoch. */
bool has_reached(const struct replicator *node, size_t index, struct position position);
bool commits_start_task(struct replicator *node);
void commits_finish_task(struct replicator *node, const struct replica_result *result);
void commits_review(struct replicator *node);

/* membership.c: the leader's changes to the set. */
void review_set(struct replicator *node);

/* election.c: forming a cluster, and taking over. */
void review_election(struct replicator *node);

/* views.c: acting on what etcd has decided. */
void adopt_view(struct replicator *node, const struct cluster_view *view);
/* False if the peer is of another cluster. */
bool review_cluster_of(struct replicator *node, size_t index, const struct node_status *status);
