#include "storage/group_records.h"

#include "base/memory.h"

enum { SEQUENCE_SIZE = 6 };

struct group_id group_id_ending(struct amqp_bytes key) {
    struct group_id id = {0};
    if (key.size >= sizeof id.bytes)
        memcpy(id.bytes, key.data + key.size - sizeof id.bytes, sizeof id.bytes);
    return id;
}

uint64_t number_after(struct amqp_bytes key, const struct key *prefix, size_t size) {
    struct cursor cursor = cursor_over(key);
    take_bytes(&cursor, prefix->size);
    return take_number(&cursor, size);
}

enum lookup group_summary_get(struct db *db, const struct key *key, struct group_summary *summary) {
    struct amqp_bytes payload = {0};
    enum lookup lookup = db_get_checksummed(db, key, &payload);
    struct cursor cursor = cursor_over(payload);
    summary->generation = take_u32(&cursor);
    summary->last_stamp = take_u64(&cursor);
    summary->groups = take_u64(&cursor);
    summary->records = take_u64(&cursor);
    return lookup == LOOKUP_FOUND && !cursor_done(&cursor) ? LOOKUP_DAMAGED : lookup;
}

void group_summary_put(struct db *db, const struct key *key, const struct group_summary *summary) {
    uint8_t payload[4 + 8 + 8 + 8];
    set_number(payload, summary->generation, 4);
    set_number(payload + 4, summary->last_stamp, 8);
    set_number(payload + 12, summary->groups, 8);
    set_number(payload + 20, summary->records, 8);
    db_put_checksummed(db, key, (struct amqp_bytes){payload, sizeof payload});
}

bool group_record_read(struct item item, struct group_record *record) {
    struct amqp_bytes payload;
    if (!item_payload(item, &payload))
        return false;
    struct cursor cursor = cursor_over(payload);
    record->count = take_u64(&cursor);
    record->backoffs = take_u32(&cursor);
    record->level = take_u16(&cursor);
    record->stamp = take_u64(&cursor);
    record->key = take_short_string(&cursor);
    return cursor_done(&cursor);
}

enum lookup group_record_get(struct db *db, const struct key *key, struct group_record *record) {
    struct item item = {.key = key_bytes(key)};
    *record = (struct group_record){.level = GROUP_LEVEL_NONE};
    if (!db_get(db, key, &item.value))
        return LOOKUP_MISSING;
    return group_record_read(item, record) ? LOOKUP_FOUND : LOOKUP_DAMAGED;
}

void group_record_put(struct db *db, const struct key *key, const struct group_record *record,
                      struct buffer *scratch) {
    scratch->size = 0;
    put_u64(scratch, record->count);
    put_u32(scratch, record->backoffs);
    put_u16(scratch, record->level);
    put_u64(scratch, record->stamp);
    put_short_string(scratch, record->key);
    db_put_checksummed(db, key, buffer_bytes(scratch));
}

enum lookup members_find(struct db *db, const struct key *prefix, uint64_t sequence,
                         struct members *members) {
    struct key from = key_plus(*prefix, sequence, 8);
    struct item item;
    struct amqp_bytes payload;
    members->bound = MEMBERS_TAIL;
    members->count = 0;
    if (!db_seek(db, prefix, &from, &item))
        return LOOKUP_MISSING;
    if (!item_payload(item, &payload))
        return LOOKUP_DAMAGED;
    members->bound = number_after(item.key, prefix, 8);
    struct cursor cursor = cursor_over(payload);
    while (cursor.left > 0 && members->count < MEMBERS_MAX)
        members->sequences[members->count++] = take_number(&cursor, SEQUENCE_SIZE);
    return cursor_done(&cursor) ? LOOKUP_FOUND : LOOKUP_DAMAGED;
}

void members_put(struct db *db, const struct key *prefix, const struct members *members) {
    struct key key = key_plus(*prefix, members->bound, 8);
    uint8_t payload[MEMBERS_MAX * SEQUENCE_SIZE];
    for (size_t i = 0; i < members->count; i++)
        set_number(payload + i * SEQUENCE_SIZE, members->sequences[i], SEQUENCE_SIZE);
    if (members->count > 0)
        db_put_checksummed(db, &key, (struct amqp_bytes){payload, members->count * SEQUENCE_SIZE});
    else
        db_delete(db, &key);
}

bool group_next_subqueue(struct db *db, struct key group, uint16_t *number) {
    struct key from = key_group_members(group, (uint16_t)(*number - 1));
    struct item item;
    if (!db_seek(db, &group, &from, &item))
        return false;
    *number = (uint16_t)~number_after(item.key, &group, 2);
    return subqueue_is_grouped(*number);
}
