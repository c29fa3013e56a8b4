/* Reads go to the reader thread, as a cold page would stall the event thread. */
#pragma once

#include "server/broker/commit/commit.h"

/* Deduplication keys that the event thread is about to look up. A zeroed list is empty. */
struct key_list {
    struct listed_key {
        uint64_t owner;
        bool spilled;
        struct key_hash hash;
    } * items;
    size_t count, capacity;
};

/* Reader thread: looks each up, only to bring its pages into memory. */
void key_list_touch(const struct key_list *keys, struct view *view);

/* Begins an allocation, which read_start takes over. `job.run` has `found` to itself until `done`,
 * which is called on the event thread, even if the store has failed meanwhile. */
struct read {
    struct store_read job;
    void (*done)(struct read *read);
    /* If set, the event thread calls it between `job.run` and `done`, unless the store has failed.
     * What it adds to `keys` is touched on the reader thread before `done`. */
    void (*list_keys)(struct read *read);
    struct key_list keys; /* freed with the read */
    uint64_t after_batch; /* it runs once this batch is committed */
    uint64_t seen_batch;  /* it sees this one, or a later */
    struct stored_message *found;
    size_t count, capacity, bytes;
    STAILQ_ENTRY(read) link;
};

void read_start(struct committer *committer, struct read *read);
/* Reader thread: adds to `found`, and takes over the message. */
void read_keep(struct read *read, const struct stored_message *found);
/* Ends a view that the event thread began. If that met a fault, the store has failed. */
void read_end_view(struct committer *committer, struct view *view);
bool reads_are_running(const struct committer *committer);
/* The last batch that every read sees which is running or will be. */
uint64_t commit_seen_by_reads(const struct committer *committer);
