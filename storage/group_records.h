/* The keys and bytes of a queue's index of groups. Internal to storage/; see
 * docs/storage-format.md. */
#pragma once

#include "storage/db.h"

/* The byte after an index's generation. */
enum group_part {
    GROUP_PART_GROUP = 'g', /* each group's record, and behind it its members */
    GROUP_PART_LENGTH = 'l',
    GROUP_PART_TURN = 't',
};

/* A shorter group is not listed by its length. */
enum { GROUP_LONG = 4 };

static inline struct key key_group_index(uint32_t key_space, uint64_t owner, uint32_t generation) {
    return key_plus(key_section(key_space, owner, SECTION_GROUPS), generation, 4);
}

static inline struct key key_plus_group(struct key key, struct group_id id) {
    return key_join(key, (struct amqp_bytes){id.bytes, sizeof id.bytes});
}

static inline struct key key_group(struct key index, struct group_id id) {
    return key_plus_group(key_plus(index, GROUP_PART_GROUP, 1), id);
}

/* The highest subqueue comes first. */
static inline struct key key_group_members(struct key group, uint16_t number) {
    return key_plus(group, (uint16_t)~number, 2);
}

static inline struct key key_group_turns(struct key index, uint16_t level) {
    return key_plus(key_plus(index, GROUP_PART_TURN, 1), level, 2);
}

static inline struct key key_group_turn(struct key turns, uint64_t stamp, struct group_id id) {
    return key_plus_group(key_plus(turns, stamp, 8), id);
}

/* The leading zero bits of a group's length, which seldom change; 0 for a short group. */
static inline uint8_t group_length_class(uint64_t count) {
    return count < GROUP_LONG ? 0 : (uint8_t)__builtin_clzll(count);
}

static inline struct key key_group_length(struct key index, uint64_t count, struct group_id id) {
    return key_plus_group(
        key_plus(key_plus(index, GROUP_PART_LENGTH, 1), group_length_class(count), 1), id);
}

/* The id with which a key ends, and the number that follows `prefix` in one. */
struct group_id group_id_ending(struct amqp_bytes key);
uint64_t number_after(struct amqp_bytes key, const struct key *prefix, size_t size);

enum lookup group_summary_get(struct db *db, const struct key *key, struct group_summary *summary);
void group_summary_put(struct db *db, const struct key *key, const struct group_summary *summary);

bool group_record_read(struct item item, struct group_record *record);
/* A missing one is read as that of an empty group. */
enum lookup group_record_get(struct db *db, const struct key *key, struct group_record *record);
void group_record_put(struct db *db, const struct key *key, const struct group_record *record,
                      struct buffer *scratch);

enum { MEMBERS_MAX = 128 };
#define MEMBERS_TAIL UINT64_MAX

/* One record's worth of a group's sequence numbers in one subqueue, in order. */
struct members {
    uint64_t bound; /* ends its key: none of them is higher. The last record has MEMBERS_TAIL. */
    size_t count;
    uint64_t sequences[MEMBERS_MAX];
};

/* The record under `prefix` in which `sequence` would be. A missing one is read as an empty tail.
 */
enum lookup members_find(struct db *db, const struct key *prefix, uint64_t sequence,
                         struct members *members);
/* Deletes the record if it has none. */
void members_put(struct db *db, const struct key *prefix, const struct members *members);
/* As view_next_group_subqueue. */
bool group_next_subqueue(struct db *db, struct key group, uint16_t *number);
