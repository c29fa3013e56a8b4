/* A store as one of a cluster's copies. It does one task at a time on the store's writer thread.
 * The calls are the event thread's, and what a task is given is lent until replica_take ends it. */
#pragma once

#include "storage/replica/member.h"
#include "storage/replica/position.h"
#include "storage/store.h"

struct replica;

struct replica_options {
    struct store_options store;
    const char *node;
    uint64_t new_id;                 /* the replica id, if the directory has none yet */
    size_t journal_size, slice_size; /* 0 for the usual */
};

/* Opens or creates the store without beginning a boot. Refuses another node's directory. */
struct replica *replica_open(const struct replica_options *options, struct store_error *error);
/* Waits for a task that is under way. Accepts NULL. */
void replica_close(struct replica *replica);
/* For a broker to read from. Its batches go through replica_commit. */
struct store *replica_store(struct replica *replica);
const struct member *replica_member(const struct replica *replica);
/* Waits for the disk. */
bool replica_set_member(struct replica *replica, const struct member *member,
                        struct store_error *error);
/* Runs `read` on a view of the store. Any thread may call it. */
void replica_read(struct replica *replica, void (*read)(void *context, struct view *view),
                  void *context);

/* As of the last task that was taken. */
struct replica_state {
    struct position position, committed;
    struct disk_usage disk;
    bool has_data; /* something was once defined in it */
};

const struct replica_state *replica_state(const struct replica *replica);

/* What a leader sends to a standby. A repair or a copy that takes several updates is a transfer. */
enum update_kind {
    UPDATE_STEP,         /* takes the store to `position`; within a transfer, is only applied */
    UPDATE_BEGIN_REPAIR, /* in place, so the store is not whole until the end */
    UPDATE_BEGIN_COPY,   /* into a new generation, so the store stays as it is until the end */
    UPDATE_BEGIN_AFRESH, /* the same, but the store may be emptied first to make room */
    UPDATE_SLICE,
    UPDATE_END, /* the store is now at `position` */
    UPDATE_KIND_COUNT,
};

struct update {
    enum update_kind kind;
    struct position position, committed;
    uint64_t room_wanted;
    struct amqp_bytes effects;
};

/* What a standby has, for the leader to work out what it lacks. */
struct baseline {
    struct position position;
    struct position committed; /* zero if its journal does not reach back there */
    struct amqp_bytes keys;    /* those that it has changed since then */
};

/* The leader's side of bringing one standby up to date. */
struct catch_up;

/* Copies the baseline. A store that `must_stay_whole` changes only from position to position. */
struct catch_up *catch_up_new(const struct baseline *baseline, bool must_stay_whole);
/* Accepts NULL. */
void catch_up_free(struct catch_up *catch_up);

/* A leader's tasks. Each gives an update. A NULL `batch` begins a new boot. With
 * `refuses_damage`, a batch that meets a damaged record is neither sent nor committed, as what it
 * wrote in that record's place would replace the sound copies. */
void replica_commit(struct replica *replica, const struct batch *batch, struct position position,
                    struct position committed, bool refuses_damage);
void replica_cut(struct replica *replica, struct catch_up *catch_up, struct position committed);

/* A standby's tasks. Describing gives a baseline, and abandons any transfer. */
void replica_describe(struct replica *replica);
void replica_apply(struct replica *replica, const struct update *updates, size_t count);
/* Looks at the disk's free space. */
void replica_tend(struct replica *replica);

/* Its bytes last until the next task. */
struct replica_result {
    struct commit_result commit;
    struct update update;
    struct baseline baseline;
    bool met_damage; /* in what was cut, or in a commit that was refused for it */
};

enum replica_progress {
    REPLICA_NO_NEWS,
    REPLICA_PREPARED, /* a commit's update can be sent, while the commit is being synced */
    REPLICA_DONE,
};

/* Readable when replica_take may have news. Call that until it has none. */
int replica_wake_fd(const struct replica *replica);
void replica_clear_wake_fd(struct replica *replica);
enum replica_progress replica_take(struct replica *replica, const struct replica_result **result);
