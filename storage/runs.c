#include "storage/runs.h"

#include <stdlib.h>

#include "base/memory.h"
#include "storage/batch.h"

/* Runs are merged a *set* at a time, once the next set has begun. A read looks into every run, so
 * with RUNS_MAX of them new keys go straight to the table. */
enum { SET_SIZE = 64, RUNS_MAX = 2 * SET_SIZE };
/* Each step of a merge rewrites a page of every run, which a short step would not be worth. */
enum { MERGE_STEP_MIN = 2048 };
enum { SAMPLES = 32, SCATTERED_SAMPLES_MIN = 24 };

/* A run's id is a set bit, its last sequence number, and a byte that names its set. No two runs
 * have sequence numbers that overlap, so one seek finds the run of any key. */
static uint64_t run_id(uint64_t last_sequence, uint8_t set) {
    return RUN_BIT | last_sequence << 8 | set;
}

static uint64_t last_sequence_of(uint64_t run) {
    return (run & ~RUN_BIT) >> 8;
}

static uint8_t set_of(uint64_t run) {
    return (uint8_t)run;
}

static uint64_t number_at(struct amqp_bytes key, size_t offset) {
    struct cursor cursor = cursor_over(key);
    take_bytes(&cursor, offset);
    return take_u64(&cursor);
}

static uint64_t sequence_of(const struct key *suffix) {
    return number_at(key_bytes(suffix), suffix->size - 8);
}

/* The first run with at least that id, or 0. */
static uint64_t run_from(struct db *db, const struct key *table, uint64_t id) {
    struct key from = key_plus(*table, id, 8);
    struct item item;
    return id >= RUN_BIT && db_seek(db, table, &from, &item) ? number_at(item.key, table->size) : 0;
}

bool runs_get(struct db *db, const struct key *table, const struct key *suffix, struct key *key,
              struct amqp_bytes *value) {
    *key = key_join(*table, key_bytes(suffix));
    if (db_get(db, key, value))
        return true;
    uint64_t run = run_from(db, table, run_id(sequence_of(suffix), 0));
    *key = key_join(key_plus(*table, run, 8), key_bytes(suffix));
    return run != 0 && db_get(db, key, value);
}

/* Walking */

static struct amqp_bytes suffix_of(const struct run_head *head) {
    return (struct amqp_bytes){head->key.data + head->prefix_size,
                               head->key.size - head->prefix_size};
}

static void add_head(struct run_walk *walk, const struct run_head *head) {
    size_t low = 0;
    for (size_t high = walk->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (bytes_compare(suffix_of(&walk->heads[middle]), suffix_of(head)) > 0)
            low = middle + 1;
        else
            high = middle;
    }
    walk->heads = array_grow(walk->heads, walk->count, &walk->capacity, sizeof *walk->heads);
    memmove(walk->heads + low + 1, walk->heads + low, (walk->count++ - low) * sizeof *head);
    walk->heads[low] = *head;
}

/* `prefix` is the table's or a run's. The table ends where its runs begin. */
static void seek_in(struct run_walk *walk, struct db *db, const struct key *prefix,
                    struct amqp_bytes suffix) {
    struct key from = key_join(*prefix, suffix);
    struct item item;
    if (db_seek(db, prefix, &from, &item) && number_at(item.key, prefix->size) < RUN_BIT)
        add_head(walk, &(struct run_head){key_copy(item.key), prefix->size, item.value});
}

static void seek_in_runs(struct run_walk *walk, struct db *db, const struct key *table,
                         struct amqp_bytes suffix, uint64_t last_run) {
    for (uint64_t run = run_from(db, table, RUN_BIT); run != 0 && run <= last_run;
         run = run_from(db, table, run + 1)) {
        struct key prefix = key_plus(*table, run, 8);
        seek_in(walk, db, &prefix, suffix);
    }
}

void run_walk_begin(struct run_walk *walk, struct db *db, const struct key *table,
                    const struct key *from_suffix) {
    *walk = (struct run_walk){0};
    seek_in(walk, db, table, key_bytes(from_suffix));
    seek_in_runs(walk, db, table, key_bytes(from_suffix), UINT64_MAX);
}

const struct run_head *run_walk_peek(const struct run_walk *walk) {
    return walk->count > 0 ? &walk->heads[walk->count - 1] : NULL;
}

/* What a salvage has gathered may have a key both before and after its merge. */
void run_walk_step(struct run_walk *walk, struct db *db) {
    struct key after = key_plus(key_copy(suffix_of(run_walk_peek(walk))), 0, 1);
    while (walk->count > 0 &&
           bytes_compare(suffix_of(run_walk_peek(walk)), key_bytes(&after)) < 0) {
        const struct run_head *head = &walk->heads[--walk->count];
        struct key prefix = key_copy((struct amqp_bytes){head->key.data, head->prefix_size});
        seek_in(walk, db, &prefix, key_bytes(&after));
    }
}

void run_walk_end(struct run_walk *walk) {
    free(walk->heads);
    *walk = (struct run_walk){0};
}

/* Writing */

struct census {
    size_t count, in_newest_set;
    uint64_t newest, last_of_oldest_set;
};

static struct census take_census(struct db *db, const struct key *table) {
    struct census census = {0};
    for (uint64_t run = run_from(db, table, RUN_BIT); run != 0;
         run = run_from(db, table, run + 1)) {
        if (set_of(run) != set_of(census.newest))
            census.in_newest_set = 0;
        if (++census.in_newest_set == ++census.count)
            census.last_of_oldest_set = run;
        census.newest = run;
    }
    return census;
}

/* Whether most of a sample fall between different keys of the table. */
static bool are_scattered(struct db *db, const struct key *table, const struct key *sorted_suffixes,
                          size_t count) {
    const uint8_t *last_neighbour = NULL;
    size_t gaps = 0;
    for (size_t i = 0; i < SAMPLES; i++) {
        struct key key = key_join(*table, key_bytes(&sorted_suffixes[i * count / SAMPLES]));
        struct item neighbour;
        if (!db_seek(db, table, &key, &neighbour))
            break;
        gaps += neighbour.key.data != last_neighbour;
        last_neighbour = neighbour.key.data;
    }
    return gaps >= SCATTERED_SAMPLES_MIN;
}

struct key runs_choose(struct db *db, const struct key *table, const struct key *sorted_suffixes,
                       size_t count) {
    if (count < RUN_SIZE_MIN || !are_scattered(db, table, sorted_suffixes, count))
        return *table;
    uint64_t first = UINT64_MAX;
    uint64_t last = 0;
    for (size_t i = 0; i < count; i++) {
        first = min_u64(first, sequence_of(&sorted_suffixes[i]));
        last = max_u64(last, sequence_of(&sorted_suffixes[i]));
    }
    struct census census = take_census(db, table);
    uint64_t run = run_id(last, (uint8_t)(set_of(census.newest) + census.in_newest_set / SET_SIZE));
    bool fits = census.count < RUNS_MAX && first > last_sequence_of(census.newest) &&
                last_sequence_of(run) == last;
    return fits ? key_plus(*table, run, 8) : *table;
}

static void move_to_table(struct db *db, const struct key *table, const struct run_head *head,
                          struct buffer *scratch) {
    struct key key = key_join(*table, suffix_of(head));
    struct amqp_bytes value;
    if (!db_get(db, &head->key, &value))
        return;
    /* An empty value's checksum is that of its key. A message's does not depend on the key. */
    struct amqp_bytes payload;
    bool is_bare = value.size == CHECKSUM_SIZE &&
                   item_payload((struct item){key_bytes(&head->key), value}, &payload);
    scratch->size = 0;
    put_bytes(scratch, value);
    db_delete(db, &head->key);
    if (is_bare) {
        db_put_checksummed(db, &key, (struct amqp_bytes){0});
        return;
    }
    uint8_t *room = db_reserve(db, &key, scratch->size);
    if (room != NULL && scratch->size > 0)
        memcpy(room, scratch->data, scratch->size);
}

/* It moves more than was added, so that a set is gone before the next is full. */
void runs_merge(struct db *db, const struct key *table, size_t added) {
    if (added < RUN_SIZE_MIN)
        return;
    struct census census = take_census(db, table);
    if (census.last_of_oldest_set == census.newest)
        return;
    struct run_walk walk = {0};
    struct buffer scratch = {0};
    seek_in_runs(&walk, db, table, (struct amqp_bytes){0}, census.last_of_oldest_set);
    for (size_t left = max_u64(added + added / 2, MERGE_STEP_MIN); left > 0 && walk.count > 0;
         left--) {
        move_to_table(db, table, run_walk_peek(&walk), &scratch);
        run_walk_step(&walk, db);
    }
    buffer_free(&scratch);
    run_walk_end(&walk);
}
