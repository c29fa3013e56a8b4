/* The bytes of a stored message and of the small records around it. Internal to storage/. */
#pragma once

#include "storage/db.h"
#include "storage/message.h"

enum record_flag {
    RECORD_PERSISTENT = 1 << 0,
    RECORD_CHUNKED = 1 << 1, /* the body lies in AREA_BODY */
    RECORD_EXPIRES = 1 << 2,
    RECORD_KEYED = 1 << 3,
    RECORD_DELIVERED = 1 << 4, /* it brought delivery counts along from another subqueue */
    RECORD_HIDDEN_KEYS = 1 << 5,
    RECORD_HAS_DIED = 1 << 6,
    RECORD_MORE_FLAGS = 1 << 7, /* a second byte follows, with the flags below */
    RECORD_DEADLINE = 1 << 8,
    RECORD_PARKED = 1 << 9,
    RECORD_GROUPED = 1 << 10,
    RECORD_BLOCKS_GROUP = 1 << 11,
    RECORD_FINISHED = 1 << 15,
};

/* Borrows its bytes, from a message or from the store. */
struct record {
    uint16_t flags;
    uint8_t priority;
    uint16_t deliveries, returns;
    uint64_t id, enqueued_at, expiration_ms, body_id;
    struct key_hash key;
    struct copy_terms terms;
    struct amqp_bytes finish;   /* by finish_encode */
    struct message_parts parts; /* a chunked body that was read has a size and no data */
};

/* Describes `message` for writing; `key` may be NULL. */
struct record record_of(const struct message *message, uint16_t deliveries, uint16_t returns,
                        const struct key_hash *key, struct copy_terms terms);
/* Makes it a record of its queue's history. That can leave no room for its body in the block. */
void record_finish(struct record *record, struct amqp_bytes finish);
uint64_t record_finished_at(const struct record *record);
size_t record_size(const struct record *record);
/* The same with its chunks. */
size_t record_stored_size(const struct record *record);
/* The checksum covers the subqueue and sequence number too, so a record cannot pass for another. */
void record_write(uint8_t *room, const struct record *record, struct subqueue_id subqueue,
                  uint64_t sequence);
/* False if it is damaged. */
bool record_read(struct amqp_bytes bytes, struct subqueue_id subqueue, uint64_t sequence,
                 struct record *record);
/* The id in a damaged record, or 0 if it is too far gone for that to be likely right. */
uint64_t record_claimed_id(struct amqp_bytes bytes);
/* The first byte of flags alone, unchecked. */
uint8_t record_peek_flags(struct amqp_bytes bytes);
/* A new message from a record that was read, or NULL if its chunks are damaged. */
struct message *record_load(struct db *db, const struct record *record);

struct meta {
    uint32_t boot;
    uint32_t last_epoch; /* the upper half of the highest id in use */
    uint64_t clock_offset_ms;
    bool defined; /* some definition was stored, once */
};

void meta_put(struct db *db, const struct meta *meta);
enum lookup meta_get(struct db *db, struct meta *meta);

void subqueue_record_put(struct db *db, struct subqueue_id subqueue,
                         const struct subqueue_record *record);
void subqueue_record_put_at(struct db *db, const struct key *key,
                            const struct subqueue_record *record);
/* Reads it as boot `boot` must see it. False if it is damaged. */
bool subqueue_record_read(struct item item, uint32_t boot, struct subqueue_record *record);

void key_record_put(struct db *db, const struct key *key, const struct key_record *record);
enum lookup key_record_get(struct db *db, const struct key *key, struct key_record *record);

void definition_put(struct db *db, const struct definition *definition);
bool definition_read(struct item item, struct definition *definition);
