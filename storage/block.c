#include "storage/block.h"

enum { HELD_SINCE_SIZE = 6 };

void block_put(struct db *db, struct key blocks, struct subqueue_id subqueue, uint64_t first,
               const struct record *records, size_t count) {
    size_t table_size = (count - 1) * BLOCK_OFFSET_SIZE;
    size_t size = table_size;
    for (size_t i = 0; i < count; i++)
        size += record_size(&records[i]);
    struct key key = key_block(blocks, first + count - 1, count, PART_MESSAGES);
    uint8_t *room = db_reserve(db, &key, size);
    if (room == NULL)
        return;
    size_t offset = table_size;
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            set_number(room + (i - 1) * BLOCK_OFFSET_SIZE, offset, BLOCK_OFFSET_SIZE);
        record_write(room + offset, &records[i], subqueue, first + i);
        offset += record_size(&records[i]);
    }
}

void block_put_written(struct db *db, struct key blocks, uint64_t first,
                       const struct amqp_bytes *records, size_t count) {
    size_t offset = (count - 1) * BLOCK_OFFSET_SIZE;
    size_t size = offset;
    for (size_t i = 0; i < count; i++)
        size += records[i].size;
    struct key key = key_block(blocks, first + count - 1, count, PART_MESSAGES);
    uint8_t *room = db_reserve(db, &key, size);
    for (size_t i = 0; room != NULL && i < count; offset += records[i++].size) {
        if (i > 0)
            set_number(room + (i - 1) * BLOCK_OFFSET_SIZE, offset, BLOCK_OFFSET_SIZE);
        if (records[i].size > 0)
            memcpy(room + offset, records[i].data, records[i].size);
    }
}

/* Where record `index` begins, and the one before it ends. */
static size_t boundary(const struct block *block, size_t index) {
    if (index == 0)
        return (block->count - 1) * BLOCK_OFFSET_SIZE;
    if (index == block->count)
        return block->messages.size;
    struct cursor table = cursor_over(block->messages);
    take_bytes(&table, (index - 1) * BLOCK_OFFSET_SIZE);
    return take_u16(&table);
}

struct amqp_bytes block_record(const struct block *block, size_t index) {
    size_t start = boundary(block, index);
    size_t end = boundary(block, index + 1);
    if (start >= end || end > block->messages.size)
        return (struct amqp_bytes){0};
    return (struct amqp_bytes){block->messages.data + start, end - start};
}

static struct key state_key(const struct block *block) {
    struct key key = block->key;
    key.data[key.size - 1] = PART_STATE;
    return key;
}

/* A holder is spelled out by the first slot that has it, and later slots point to that one. */
static bool take_holder(struct cursor *cursor, struct block *block, size_t index) {
    size_t first_with_it = take_u8(cursor);
    if (first_with_it > index)
        return false;
    block->slots[index].holder = first_with_it == index ? take_bytes(cursor, take_u16(cursor))
                                                        : block->slots[first_with_it].holder;
    return true;
}

bool block_state_decode(struct block *block, struct amqp_bytes payload, uint32_t boot) {
    struct cursor cursor = cursor_over(payload);
    bool same_boot = take_u32(&cursor) == boot;
    block->state_was_lost = take_u8(&cursor) != 0;
    for (size_t i = 0; i < block->count; i++) {
        struct slot *slot = &block->slots[i];
        uint8_t status = take_u8(&cursor);
        if (status > SLOT_RESERVED)
            return false;
        *slot = (struct slot){.status = (enum slot_status)status};
        if (status >= SLOT_RETURNED) {
            slot->deliveries = take_u16(&cursor);
            slot->returns = take_u16(&cursor);
        }
        if (status >= SLOT_HELD && !same_boot)
            slot->status = SLOT_RETURNED;
        if (status != SLOT_HELD)
            continue;
        slot->held_since = take_number(&cursor, HELD_SINCE_SIZE);
        if (!take_holder(&cursor, block, i))
            return false;
    }
    return cursor_done(&cursor);
}

static void put_holder(struct buffer *out, const struct block *block, size_t index) {
    struct amqp_bytes holder = block->slots[index].holder;
    size_t first = 0;
    while (block->slots[first].status != SLOT_HELD ||
           !bytes_equal(block->slots[first].holder, holder))
        first++;
    put_u8(out, (uint8_t)first);
    if (first == index) {
        put_u16(out, (uint16_t)holder.size);
        put_bytes(out, holder);
    }
}

static void encode_state(struct buffer *out, const struct block *block, uint32_t boot) {
    put_u32(out, boot);
    put_u8(out, block->state_was_lost);
    for (size_t i = 0; i < block->count; i++) {
        const struct slot *slot = &block->slots[i];
        put_u8(out, (uint8_t)slot->status);
        if (slot->status >= SLOT_RETURNED) {
            put_u16(out, slot->deliveries);
            put_u16(out, slot->returns);
        }
        if (slot->status == SLOT_HELD) {
            set_number(buffer_extend(out, HELD_SINCE_SIZE), slot->held_since, HELD_SINCE_SIZE);
            put_holder(out, block, i);
        }
    }
}

/* Without a readable state, every message counts as live and as delivered before. */
static void read_state(struct db *db, struct block *block, uint32_t boot) {
    struct key key = state_key(block);
    struct amqp_bytes payload;
    enum lookup lookup = db_get_checksummed(db, &key, &payload);
    block->has_state = lookup != LOOKUP_MISSING;
    if (lookup == LOOKUP_FOUND && block_state_decode(block, payload, boot))
        return;
    block->state_was_lost = block->has_state;
    for (size_t i = 0; i < block->count; i++)
        block->slots[i] = (struct slot){.status = block->has_state ? SLOT_RETURNED : SLOT_FRESH};
}

bool block_find(struct db *db, const struct key *blocks, uint64_t sequence, uint32_t boot,
                struct block *block) {
    struct key from = key_plus(*blocks, sequence, 8);
    struct item item;
    struct owner_key parsed;
    bool found = db_seek(db, blocks, &from, &item);
    while (found && (!owner_key_parse(item.key, &parsed) || parsed.part != PART_MESSAGES))
        found = db_seek_after(db, blocks, item.key, &item);
    if (!found)
        return false;
    block->key = key_copy(item.key);
    block->subqueue = parsed.subqueue;
    block->first = owner_key_first(&parsed);
    block->count = parsed.count;
    block->messages = item.value;
    read_state(db, block, boot);
    return db->status == 0;
}

void block_update(struct db *db, const struct block *block, uint32_t boot, struct buffer *scratch) {
    struct key key = state_key(block);
    for (size_t i = 0; i < block->count; i++) {
        if (block->slots[i].status != SLOT_SETTLED) {
            scratch->size = 0;
            encode_state(scratch, block, boot);
            if (block->state_was_lost)
                db_delete(db, &key); /* Only a delete is safe on a damaged page. */
            db_put_checksummed(db, &key, buffer_bytes(scratch));
            return;
        }
    }
    if (block->has_state)
        db_delete(db, &key);
    db_delete(db, &block->key);
}
