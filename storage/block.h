/* A block packs messages with consecutive sequence numbers into one page. What happens to them
 * afterwards goes into a state record beside it, so that bodies are written once. Internal to
 * storage/. */
#pragma once

#include "storage/record.h"

enum { BLOCK_COUNT_MAX = 255, BLOCK_OFFSET_SIZE = 2 };

/* Writes `count` records, the first of which has sequence number `first`. */
void block_put(struct db *db, struct key blocks, struct subqueue_id subqueue, uint64_t first,
               const struct record *records, size_t count);

/* The same for records that record_write has written already. */
void block_put_written(struct db *db, struct key blocks, uint64_t first,
                       const struct amqp_bytes *records, size_t count);

/* A later boot takes a held or a reserved message as returned. */
enum slot_status { SLOT_FRESH, SLOT_SETTLED, SLOT_RETURNED, SLOT_HELD, SLOT_RESERVED };

/* One message's state. A fresh one has the counts in its record. */
struct slot {
    enum slot_status status;
    uint16_t deliveries, returns;
    uint64_t held_since;
    struct amqp_bytes holder;
};

/* Points into the store, like an item. */
struct block {
    struct key key; /* of its messages */
    struct subqueue_id subqueue;
    uint64_t first;
    size_t count;
    struct amqp_bytes messages;
    bool has_state;
    /* Its state was once found damaged, so settled messages may have come back to life. Their
     * bodies must not be released a second time. */
    bool state_was_lost;
    struct slot slots[BLOCK_COUNT_MAX];
};

/* Finds the first block under `blocks` that ends at or after `sequence`, with its state as boot
 * `boot` sees it. */
bool block_find(struct db *db, const struct key *blocks, uint64_t sequence, uint32_t boot,
                struct block *block);
/* Empty if the block's offsets are damaged. */
struct amqp_bytes block_record(const struct block *block, size_t index);
/* Fills `block->slots` from the payload of a state record. False if it is malformed. */
bool block_state_decode(struct block *block, struct amqp_bytes payload, uint32_t boot);
/* Stores the changed slots, or deletes the block if all are settled. */
void block_update(struct db *db, const struct block *block, uint32_t boot, struct buffer *scratch);
