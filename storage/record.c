#include "storage/record.h"

#include <xxhash.h>

#include "storage/body.h"
#include "storage/finish.h"

enum {
    TIME_SIZE = 6,
    /* Checksum, flags, priority, id, time, and the sizes of body, exchange, key, properties. */
    RECORD_FIXED_SIZE = CHECKSUM_SIZE + 1 + 1 + 8 + TIME_SIZE + 4 + 1 + 1 + 4,
    SMALL_PAYLOAD_MAX = 96,
};

/* The byte after a subqueue record's boot. Format 1 has only the first. */
enum { MAY_EXPIRE = 1, HAS_DEADLINES = 2, OLDEST_IS_STALE = 4, HAS_UNDATED = 8, HAS_ORDER = 16 };

static uint8_t *write_number(uint8_t *at, uint64_t number, size_t size) {
    set_number(at, number, size);
    return at + size;
}

static uint8_t *write_bytes(uint8_t *at, struct amqp_bytes bytes) {
    if (bytes.size > 0)
        memcpy(at, bytes.data, bytes.size);
    return at + bytes.size;
}

static uint8_t *write_string(uint8_t *at, struct amqp_bytes bytes, size_t length_size) {
    return write_bytes(write_number(at, bytes.size, length_size), bytes);
}

static void fit_into_page(struct record *record) {
    if (record_size(record) > PAGE_VALUE_SIZE && record->parts.body.size > 0)
        record->flags |= RECORD_CHUNKED;
}

/* An id's first byte says how many follow it before the zeros. */
static size_t group_id_size(uint8_t first) {
    return first < sizeof(struct group_id) ? 1U + first : sizeof(struct group_id);
}

static struct group_id take_group_id(struct cursor *cursor) {
    struct group_id id = {{take_u8(cursor)}};
    write_bytes(id.bytes + 1, take_bytes(cursor, group_id_size(id.bytes[0]) - 1));
    return id;
}

struct record record_of(const struct message *message, uint16_t deliveries, uint16_t returns,
                        const struct key_hash *key, struct copy_terms terms) {
    struct record record = {
        .priority = message->priority,
        .deliveries = deliveries,
        .returns = returns,
        .id = message->id,
        .enqueued_at = message->enqueued_at,
        .expiration_ms = message->expiration_ms,
        .body_id = message->body_id,
        .key = key != NULL ? *key : (struct key_hash){0},
        .terms = terms,
        .parts = message_parts_of(message),
    };
    record.flags =
        (uint16_t)((terms.deadline != 0 ? RECORD_DEADLINE : 0) |
                   (terms.is_parked ? RECORD_PARKED : 0) |
                   (group_id_is_none(terms.group) ? 0 : RECORD_GROUPED) |
                   (terms.blocks_group ? RECORD_BLOCKS_GROUP : 0) |
                   (message->persistent ? RECORD_PERSISTENT : 0) |
                   (message->has_died ? RECORD_HAS_DIED : 0) |
                   (record.expiration_ms != MESSAGE_NEVER_EXPIRES ? RECORD_EXPIRES : 0) |
                   (key != NULL ? RECORD_KEYED : 0) | (deliveries > 0 ? RECORD_DELIVERED : 0) |
                   (message->hidden_keys.size > 0 ? RECORD_HIDDEN_KEYS : 0));
    if (record.flags > UINT8_MAX)
        record.flags |= RECORD_MORE_FLAGS;
    fit_into_page(&record);
    return record;
}

void record_finish(struct record *record, struct amqp_bytes finish) {
    unsigned outdated = RECORD_KEYED | RECORD_DEADLINE | RECORD_PARKED | RECORD_BLOCKS_GROUP;
    record->flags = (uint16_t)((record->flags & ~outdated) | RECORD_MORE_FLAGS | RECORD_FINISHED |
                               (record->deliveries > 0 ? RECORD_DELIVERED : 0));
    record->finish = finish;
    fit_into_page(record);
}

uint64_t record_finished_at(const struct record *record) {
    struct finish finish;
    return finish_decode(record->finish, &finish) ? finish.at : 0;
}

size_t record_size(const struct record *record) {
    const struct message_parts *parts = &record->parts;
    return RECORD_FIXED_SIZE + parts->exchange.size + parts->routing_key.size +
           parts->properties.size + (record->flags & RECORD_CHUNKED ? 8 : parts->body.size) +
           (record->flags & RECORD_EXPIRES ? 8U : 0) + (record->flags & RECORD_KEYED ? 16U : 0) +
           (record->flags & RECORD_DELIVERED ? 4U : 0) +
           (record->flags & RECORD_MORE_FLAGS ? 1U : 0) +
           (record->flags & RECORD_DEADLINE ? (size_t)TIME_SIZE : 0) +
           (record->flags & RECORD_PARKED ? 1U : 0) +
           (record->flags & RECORD_FINISHED ? 2 + record->finish.size : 0) +
           (record->flags & RECORD_GROUPED ? group_id_size(record->terms.group.bytes[0]) : 0) +
           (record->flags & RECORD_HIDDEN_KEYS ? 4 + parts->hidden_keys.size : 0);
}

size_t record_stored_size(const struct record *record) {
    return record_size(record) + (record->flags & RECORD_CHUNKED ? record->parts.body.size : 0);
}

static uint32_t checksum(struct amqp_bytes payload, struct subqueue_id subqueue,
                         uint64_t sequence) {
    uint8_t place[18];
    write_number(write_number(write_number(place, subqueue.owner, 8), subqueue.number, 2), sequence,
                 8);
    return (uint32_t)(XXH3_64bits(place, sizeof place) ^ XXH3_64bits(payload.data, payload.size));
}

void record_write(uint8_t *room, const struct record *record, struct subqueue_id subqueue,
                  uint64_t sequence) {
    uint8_t *payload = room + CHECKSUM_SIZE;
    uint8_t *at = write_number(payload, record->flags, 1);
    if (record->flags & RECORD_MORE_FLAGS)
        at = write_number(at, record->flags >> 8, 1);
    at = write_number(at, record->priority, 1);
    at = write_number(at, record->id, 8);
    at = write_number(at, record->enqueued_at, TIME_SIZE);
    if (record->flags & RECORD_EXPIRES)
        at = write_number(at, record->expiration_ms, 8);
    if (record->flags & RECORD_KEYED)
        at = write_number(write_number(at, record->key.high, 8), record->key.low, 8);
    if (record->flags & RECORD_DELIVERED)
        at = write_number(write_number(at, record->deliveries, 2), record->returns, 2);
    if (record->flags & RECORD_HIDDEN_KEYS)
        at = write_string(at, record->parts.hidden_keys, 4);
    if (record->flags & RECORD_DEADLINE)
        at = write_number(at, record->terms.deadline, TIME_SIZE);
    if (record->flags & RECORD_PARKED)
        at = write_number(at, record->terms.parked_for, 1);
    if (record->flags & RECORD_FINISHED)
        at = write_string(at, record->finish, 2);
    const uint8_t *group = record->terms.group.bytes;
    if (record->flags & RECORD_GROUPED)
        at = write_bytes(at, (struct amqp_bytes){group, group_id_size(group[0])});
    at = write_string(at, record->parts.exchange, 1);
    at = write_string(at, record->parts.routing_key, 1);
    at = write_string(at, record->parts.properties, 4);
    at = write_number(at, record->parts.body.size, 4);
    at = record->flags & RECORD_CHUNKED ? write_number(at, record->body_id, 8)
                                        : write_bytes(at, record->parts.body);
    struct amqp_bytes written = {payload, (size_t)(at - payload)};
    set_number(room, checksum(written, subqueue, sequence), CHECKSUM_SIZE);
}

static bool parse(struct cursor cursor, struct record *record) {
    *record = (struct record){.expiration_ms = MESSAGE_NEVER_EXPIRES};
    record->flags = take_u8(&cursor);
    if (record->flags & RECORD_MORE_FLAGS)
        record->flags |= (uint16_t)(take_u8(&cursor) << 8);
    record->priority = take_u8(&cursor);
    record->id = take_u64(&cursor);
    record->enqueued_at = take_number(&cursor, TIME_SIZE);
    if (record->flags & RECORD_EXPIRES)
        record->expiration_ms = take_u64(&cursor);
    if (record->flags & RECORD_KEYED) {
        record->key.high = take_u64(&cursor);
        record->key.low = take_u64(&cursor);
    }
    if (record->flags & RECORD_DELIVERED) {
        record->deliveries = take_u16(&cursor);
        record->returns = take_u16(&cursor);
    }
    if (record->flags & RECORD_HIDDEN_KEYS)
        record->parts.hidden_keys = take_long_string(&cursor);
    if (record->flags & RECORD_DEADLINE)
        record->terms.deadline = take_number(&cursor, TIME_SIZE);
    record->terms.is_parked = record->flags & RECORD_PARKED;
    if (record->terms.is_parked)
        record->terms.parked_for = take_u8(&cursor);
    if (record->flags & RECORD_FINISHED)
        record->finish = take_bytes(&cursor, take_u16(&cursor));
    if (record->flags & RECORD_GROUPED)
        record->terms.group = take_group_id(&cursor);
    record->terms.blocks_group = record->flags & RECORD_BLOCKS_GROUP;
    record->parts.exchange = take_short_string(&cursor);
    record->parts.routing_key = take_short_string(&cursor);
    record->parts.properties = take_long_string(&cursor);
    if (record->flags & RECORD_CHUNKED) {
        record->parts.body.size = take_u32(&cursor);
        record->body_id = take_u64(&cursor);
    } else {
        record->parts.body = take_long_string(&cursor);
        record->body_id = record->id;
    }
    return cursor_done(&cursor) && record->terms.parked_for < DEATH_COUNT;
}

bool record_read(struct amqp_bytes bytes, struct subqueue_id subqueue, uint64_t sequence,
                 struct record *record) {
    struct cursor cursor = cursor_over(bytes);
    uint32_t stored = take_u32(&cursor);
    struct amqp_bytes payload = {cursor.next, cursor.left};
    return parse(cursor, record) && stored == checksum(payload, subqueue, sequence);
}

uint64_t record_claimed_id(struct amqp_bytes bytes) {
    struct cursor cursor = cursor_over(bytes);
    struct record record;
    take_u32(&cursor);
    return parse(cursor, &record) ? record.id : 0;
}

uint8_t record_peek_flags(struct amqp_bytes bytes) {
    return bytes.size > CHECKSUM_SIZE ? bytes.data[CHECKSUM_SIZE] : 0;
}

struct message *record_load(struct db *db, const struct record *record) {
    struct message *message = message_new(&record->parts);
    message->id = record->id;
    message->body_id = record->body_id;
    message->has_died = record->flags & RECORD_HAS_DIED;
    message->enqueued_at = record->enqueued_at;
    message->expiration_ms = record->expiration_ms;
    message->priority = record->priority;
    message->persistent = record->flags & RECORD_PERSISTENT;
    if (record->flags & RECORD_CHUNKED &&
        !body_read(db, record->body_id, message_body_buffer(message), message->body.size)) {
        message_release(message);
        return NULL;
    }
    return message;
}

static void put_until(struct db *db, const struct key *key, const uint8_t *start,
                      const uint8_t *end) {
    db_put_checksummed(db, key, (struct amqp_bytes){start, (size_t)(end - start)});
}

static enum lookup finish_lookup(enum lookup lookup, const struct cursor *cursor) {
    return lookup == LOOKUP_FOUND && !cursor_done(cursor) ? LOOKUP_DAMAGED : lookup;
}

void meta_put(struct db *db, const struct meta *meta) {
    uint8_t payload[SMALL_PAYLOAD_MAX];
    uint8_t *at = write_number(payload, meta->boot, 4);
    at = write_number(at, meta->last_epoch, 4);
    at = write_number(at, meta->clock_offset_ms, 8);
    at = write_number(at, meta->defined, 1);
    struct key key = key_area(AREA_META);
    put_until(db, &key, payload, at);
}

enum lookup meta_get(struct db *db, struct meta *meta) {
    struct key key = key_area(AREA_META);
    struct amqp_bytes payload = {0};
    enum lookup lookup = db_get_checksummed(db, &key, &payload);
    struct cursor cursor = cursor_over(payload);
    meta->boot = take_u32(&cursor);
    meta->last_epoch = take_u32(&cursor);
    meta->clock_offset_ms = take_u64(&cursor);
    meta->defined = take_u8(&cursor) != 0;
    return finish_lookup(lookup, &cursor);
}

void subqueue_record_put(struct db *db, struct subqueue_id subqueue,
                         const struct subqueue_record *record) {
    struct key key = key_subqueue_record(subqueue);
    subqueue_record_put_at(db, &key, record);
}

void subqueue_record_put_at(struct db *db, const struct key *key,
                            const struct subqueue_record *record) {
    uint8_t payload[SMALL_PAYLOAD_MAX];
    uint8_t *at = write_number(payload, record->next_sequence, 8);
    at = write_number(at, record->watermark, 8);
    at = write_number(at, record->redelivered_below, 8);
    at = write_number(at, record->count, 8);
    at = write_number(at, record->bytes, 8);
    at = write_number(at, record->unacked, 8);
    at = write_number(at, record->oldest_at, 8);
    at = write_number(at, record->schedule, 8);
    at = write_number(at, record->boot, 4);
    unsigned flags = HAS_DEADLINES | (record->may_expire ? MAY_EXPIRE : 0U) |
                     (record->oldest_is_stale ? OLDEST_IS_STALE : 0U) |
                     (record->undated_end > 0 ? HAS_UNDATED : 0U) |
                     (record->ordered_count > 0 ? HAS_ORDER : 0U);
    at = write_number(at, flags, 1);
    if (flags & HAS_UNDATED)
        at = write_number(write_number(at, record->undated_end, 8), record->undated_ttl_ms, 8);
    if (flags & HAS_ORDER)
        at = write_number(at, record->ordered_count, 8);
    put_until(db, key, payload, at);
}

/* Recovery is this function: it depends on the record alone, so nothing need be rewritten. */
static void carry_into_boot(struct subqueue_record *record, uint32_t boot) {
    uint64_t reached =
        record->watermark < record->next_sequence ? record->watermark : record->next_sequence;
    if (reached > record->redelivered_below)
        record->redelivered_below = reached;
    record->watermark = 0;
    record->oldest_is_stale |= record->unacked > 0 || (record->count > 0 && record->oldest_at == 0);
    record->unacked = 0;
    record->boot = boot;
}

bool subqueue_record_read(struct item item, uint32_t boot, struct subqueue_record *record) {
    struct amqp_bytes payload;
    if (!item_payload(item, &payload))
        return false;
    struct cursor cursor = cursor_over(payload);
    record->next_sequence = take_u64(&cursor);
    record->watermark = take_u64(&cursor);
    record->redelivered_below = take_u64(&cursor);
    record->count = take_u64(&cursor);
    record->bytes = take_u64(&cursor);
    record->unacked = take_u64(&cursor);
    record->oldest_at = take_u64(&cursor);
    record->schedule = take_u64(&cursor);
    record->boot = take_u32(&cursor);
    uint8_t flags = take_u8(&cursor);
    record->may_expire = flags & MAY_EXPIRE;
    record->oldest_is_stale = flags & OLDEST_IS_STALE;
    record->undated_end = flags & HAS_DEADLINES ? 0 : record->next_sequence;
    record->undated_ttl_ms = TTL_UNDECIDED;
    if (flags & HAS_UNDATED) {
        record->undated_end = take_u64(&cursor);
        record->undated_ttl_ms = take_u64(&cursor);
    }
    record->ordered_count = flags & HAS_ORDER ? take_u64(&cursor) : 0;
    if (record->boot != boot)
        carry_into_boot(record, boot);
    return cursor_done(&cursor);
}

void key_record_put(struct db *db, const struct key *key, const struct key_record *record) {
    uint8_t payload[SMALL_PAYLOAD_MAX];
    uint8_t *at = write_number(payload, record->open_until, 8);
    at = write_number(at, record->subqueue, 2);
    at = write_number(at, record->sequence, 8);
    put_until(db, key, payload, at);
}

enum lookup key_record_get(struct db *db, const struct key *key, struct key_record *record) {
    struct amqp_bytes payload = {0};
    enum lookup lookup = db_get_checksummed(db, key, &payload);
    struct cursor cursor = cursor_over(payload);
    record->open_until = take_u64(&cursor);
    record->subqueue = take_u16(&cursor);
    record->sequence = take_u64(&cursor);
    return finish_lookup(lookup, &cursor);
}

void definition_put(struct db *db, const struct definition *definition) {
    struct buffer payload = {0};
    put_u8(&payload, (uint8_t)definition->kind);
    put_bytes(&payload, definition->fields);
    struct key key = key_id(AREA_DEFINITION, definition->id);
    db_put_checksummed(db, &key, buffer_bytes(&payload));
    buffer_free(&payload);
}

bool definition_read(struct item item, struct definition *definition) {
    struct cursor key = cursor_over(item.key);
    take_u8(&key);
    definition->id = take_u64(&key);
    struct amqp_bytes payload;
    if (!item_payload(item, &payload) || !cursor_done(&key))
        return false;
    struct cursor cursor = cursor_over(payload);
    definition->kind = (enum definition_kind)take_u8(&cursor);
    definition->fields = take_bytes(&cursor, cursor.left);
    return definition->kind >= DEFINITION_VHOST && definition->kind < DEFINITION_KIND_END;
}
