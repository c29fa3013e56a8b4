/* The keys of the store's one database. Internal to storage/; see docs/storage-format.md. */
#pragma once

#include "storage/types.h"

/* A key's first byte. */
enum area {
    AREA_BODY = 'B',
    AREA_DEFINITION = 'D',
    AREA_DEAD_RANGE = 'G',  /* purged sequence numbers, until they are reclaimed */
    AREA_DEAD_PREFIX = 'H', /* keys to reclaim */
    AREA_JOURNAL = 'J',     /* a replica's own; see replica/journal.h */
    AREA_META = 'M',
    AREA_PURGE_NOTE = 'P', /* purges whose messages are to enter a history */
    AREA_OWNER = 'Q',
    AREA_STAGED = 'T',
    AREA_WINDOW = 'X', /* deduplication keys by the end of their window */
    AREA_SET_ASIDE = 'Z',
};

/* The byte after an owner's id. Subqueue records follow the blocks, so that a publish finds the
 * tail and its counts on one page. */
enum section {
    SECTION_BLOCK = 'b',
    SECTION_SUBQUEUE = 'c',
    SECTION_DELAYED = 'd',
    SECTION_GROUPS = 'g', /* see group_records.h */
    SECTION_DELAY_INDEX = 'i',
    SECTION_KEY = 'k',
};

/* The last byte of a key in SECTION_BLOCK. */
enum block_part { PART_MESSAGES = 0, PART_STATE = 1 };

/* Any other key space is the number of the boot that spilled into it. */
enum { KEY_SPACE_DURABLE = 0 };

enum { KEY_SIZE_MAX = 56 };

struct key {
    uint8_t data[KEY_SIZE_MAX];
    size_t size;
};

static inline struct amqp_bytes key_bytes(const struct key *key) {
    return (struct amqp_bytes){key->data, key->size};
}

static inline struct key key_plus(struct key key, uint64_t number, size_t size) {
    set_number(key.data + key.size, number, size);
    key.size += size;
    return key;
}

/* Leaves out what does not fit, which only a damaged key has. */
static inline struct key key_join(struct key key, struct amqp_bytes tail) {
    size_t size = tail.size < KEY_SIZE_MAX - key.size ? tail.size : KEY_SIZE_MAX - key.size;
    if (size > 0)
        memcpy(key.data + key.size, tail.data, size);
    key.size += size;
    return key;
}

static inline struct key key_copy(struct amqp_bytes bytes) {
    return key_join((struct key){0}, bytes);
}

static inline struct key key_area(enum area area) {
    return (struct key){.data = {(uint8_t)area}, .size = 1};
}

/* A definition, a body's prefix or a staging marker. */
static inline struct key key_id(enum area area, uint64_t id) {
    return key_plus(key_area(area), id, 8);
}

/* Index 0 is the body's reference count, and the chunks follow. */
static inline struct key key_chunk(uint64_t body_id, uint32_t index) {
    return key_plus(key_id(AREA_BODY, body_id), index, 4);
}

static inline struct key key_space_prefix(uint32_t key_space) {
    return key_plus(key_area(AREA_OWNER), key_space, 4);
}

static inline struct key key_owner(uint32_t key_space, uint64_t owner) {
    return key_plus(key_space_prefix(key_space), owner, 8);
}

static inline struct key key_section(uint32_t key_space, uint64_t owner, enum section section) {
    return key_plus(key_owner(key_space, owner), section, 1);
}

static inline struct key key_subqueue_record(struct subqueue_id subqueue) {
    return key_plus(key_section(KEY_SPACE_DURABLE, subqueue.owner, SECTION_SUBQUEUE),
                    subqueue.number, 2);
}

/* The one subqueue record that a queue has even if it is not stored. */
static inline struct key key_history_record(uint32_t key_space, uint64_t owner) {
    return key_plus(key_section(key_space, owner, SECTION_SUBQUEUE), SUBQUEUE_FINISHED, 2);
}

/* The prefix of a subqueue's blocks. */
static inline struct key key_blocks(uint32_t key_space, struct subqueue_id subqueue) {
    return key_plus(key_section(key_space, subqueue.owner, SECTION_BLOCK), subqueue.number, 2);
}

/* A block goes by its last sequence number, so one seek finds the block of any message. */
static inline struct key key_block(struct key blocks, uint64_t last, size_t count,
                                   enum block_part part) {
    return key_plus(key_plus(key_plus(blocks, last, 8), count, 1), part, 1);
}

/* The prefix of a subqueue's dead ranges, which the end of each range follows. */
static inline struct key key_dead_ranges(struct key blocks) {
    return key_join(key_area(AREA_DEAD_RANGE), key_bytes(&blocks));
}

static inline struct key key_schedule(uint32_t key_space, uint64_t owner, uint64_t schedule) {
    return key_plus(key_section(key_space, owner, SECTION_DELAYED), schedule, 8);
}

/* Marks the id of a run, which may stand between a schedule and the rest of a key; see runs.h. */
#define RUN_BIT (UINT64_C(1) << 63)

static inline struct key key_delayed(struct key schedule, uint64_t due_at, uint64_t sequence) {
    return key_plus(key_plus(schedule, due_at, 8), sequence, 8);
}

/* The prefix of a schedule's index; see delay_index.h. */
static inline struct key key_delay_index(uint32_t key_space, uint64_t owner, uint64_t schedule) {
    return key_plus(key_section(key_space, owner, SECTION_DELAY_INDEX), schedule, 8);
}

static inline struct key key_deduplication(uint32_t key_space, uint64_t owner,
                                           struct key_hash hash) {
    return key_plus(key_plus(key_section(key_space, owner, SECTION_KEY), hash.high, 8), hash.low,
                    8);
}

static inline struct key key_window(uint64_t open_until, struct amqp_bytes deduplication_key) {
    return key_join(key_id(AREA_WINDOW, open_until), deduplication_key);
}

/* A key in AREA_OWNER, taken apart. Only the fields of its section are set. */
struct owner_key {
    uint32_t key_space;
    enum section section;
    struct subqueue_id subqueue;
    uint64_t sequence; /* a block's last, or a delayed message's */
    size_t count;
    enum block_part part;
    uint64_t schedule, due_at;
    struct key_hash hash;
};

/* False if `key` is not a well-formed key of that area. */
bool owner_key_parse(struct amqp_bytes key, struct owner_key *parsed);

/* The first sequence number of a block. */
static inline uint64_t owner_key_first(const struct owner_key *block) {
    return block->sequence - block->count + 1;
}
