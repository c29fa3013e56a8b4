/* A table whose keys arrive in no order, such as delayed messages by due time. Putting each key in
 * its place would write a page for each. So a commit with many puts them side by side, as a sorted
 * *run* behind the table, and later commits merge many runs into the table in one pass. Each key
 * is in one place only.
 *
 * A table is the keys under a prefix. What follows that in a key is its *suffix*, which begins with
 * a clear bit and ends with a 64-bit sequence number. Internal to storage/. */
#pragma once

#include "storage/db.h"

/* Where a commit is to put keys with these suffixes: behind the table's prefix, or a new run's.
 * Call runs_merge after putting them. */
struct key runs_choose(struct db *db, const struct key *table, const struct key *sorted_suffixes,
                       size_t count);
/* Does as much of the merging as `added` new keys call for. */
void runs_merge(struct db *db, const struct key *table, size_t added);
/* Finds a key by its suffix, wherever it lies, and sets `key` to the whole of it. */
bool runs_get(struct db *db, const struct key *table, const struct key *suffix, struct key *key,
              struct amqp_bytes *value);

/* The next key of the table or of one run. */
struct run_head {
    struct key key;
    size_t prefix_size;
    struct amqp_bytes value; /* until the transaction's next write */
};

/* A walk through the table and its runs together, by suffix. A zeroed one is at its end. */
struct run_walk {
    struct run_head *heads; /* the lowest last */
    size_t count, capacity;
};

void run_walk_begin(struct run_walk *walk, struct db *db, const struct key *table,
                    const struct key *from_suffix);
/* NULL at its end. */
const struct run_head *run_walk_peek(const struct run_walk *walk);
/* Moves past that key's suffix. */
void run_walk_step(struct run_walk *walk, struct db *db);
void run_walk_end(struct run_walk *walk);
