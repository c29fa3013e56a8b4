#include "storage/body.h"

/* A body of more chunks than this is left to the reclaimer, which works in bounded steps. */
enum { CHUNKS_DELETED_AT_ONCE = 64 };

static struct key chunk_at(uint64_t body_id, size_t offset) {
    return key_chunk(body_id, (uint32_t)(offset / CHUNK_SIZE + 1));
}

static size_t chunk_size(size_t body_size, size_t offset) {
    return body_size - offset < CHUNK_SIZE ? body_size - offset : CHUNK_SIZE;
}

static struct key dead_marker(uint64_t body_id) {
    struct key prefix = key_id(AREA_BODY, body_id);
    return key_join(key_area(AREA_DEAD_PREFIX), key_bytes(&prefix));
}

void body_write(struct db *db, uint64_t body_id, struct amqp_bytes body, size_t from, size_t to) {
    size_t first = (from + CHUNK_SIZE - 1) / CHUNK_SIZE * CHUNK_SIZE;
    for (size_t offset = first; offset < to; offset += CHUNK_SIZE) {
        struct key key = chunk_at(body_id, offset);
        struct amqp_bytes chunk = {body.data + offset, chunk_size(body.size, offset)};
        db_put_checksummed(db, &key, chunk);
    }
}

bool body_read(struct db *db, uint64_t body_id, uint8_t *body, size_t size) {
    for (size_t offset = 0; offset < size; offset += CHUNK_SIZE) {
        struct key key = chunk_at(body_id, offset);
        struct amqp_bytes chunk;
        if (db_get_checksummed(db, &key, &chunk) != LOOKUP_FOUND ||
            chunk.size != chunk_size(size, offset))
            return false;
        if (body != NULL)
            memcpy(body + offset, chunk.data, chunk.size);
    }
    return true;
}

/* A damaged count is taken for a huge one: disk space leaks, and no message loses its body. */
static uint64_t references(struct db *db, const struct key *key) {
    struct item item = {.key = key_bytes(key)};
    uint64_t count = 0;
    if (db_get(db, key, &item.value) && !item_number(item, &count))
        return UINT32_MAX;
    return count;
}

bool body_retain(struct db *db, uint64_t body_id) {
    struct key key = key_chunk(body_id, 0);
    uint64_t count = references(db, &key);
    if (count == 0) {
        /* A copy in memory can bring back a body that is being reclaimed. */
        struct key marker = dead_marker(body_id);
        db_delete(db, &marker);
    }
    db_put_number(db, &key, count + 1);
    return count == 0;
}

bool body_release(struct db *db, uint64_t body_id) {
    struct key key = key_chunk(body_id, 0);
    uint64_t count = references(db, &key);
    if (count > 1) {
        db_put_number(db, &key, count - 1);
        return false;
    }
    struct key prefix = key_id(AREA_BODY, body_id);
    struct item item;
    for (size_t deleted = 0; db_seek(db, &prefix, &prefix, &item); deleted++) {
        if (deleted > CHUNKS_DELETED_AT_ONCE) {
            struct key marker = dead_marker(body_id);
            db_put_checksummed(db, &marker, (struct amqp_bytes){0});
            return true;
        }
        key = key_copy(item.key);
        db_delete(db, &key);
    }
    return false;
}
