#include "storage/replica/transfer.h"

#include "storage/block.h"
#include "storage/replica/effects.h"

/* A message that was set aside stays in its block, damaged and settled. */
static bool block_is_sound(struct db *db, const struct owner_key *at) {
    struct key blocks = key_blocks(at->key_space, at->subqueue);
    struct block block;
    if (!block_find(db, &blocks, at->sequence, 0, &block))
        return false;
    for (size_t i = 0; i < block.count; i++) {
        struct record record;
        if (block.slots[i].status != SLOT_SETTLED &&
            !record_read(block_record(&block, i), at->subqueue, block.first + i, &record))
            return false;
    }
    return true;
}

static bool is_sound(struct db *db, struct item item) {
    struct owner_key at;
    struct record record;
    struct amqp_bytes payload;
    bool is_owned = owner_key_parse(item.key, &at);
    if (is_owned && at.section == SECTION_BLOCK && at.part == PART_MESSAGES)
        return block_is_sound(db, &at);
    if (is_owned && at.section == SECTION_DELAYED)
        return record_read(item.value, at.subqueue, at.sequence, &record);
    return item_payload(item, &payload);
}

static bool copy_listed(struct transfer *transfer, struct db *db, struct buffer *effects) {
    struct cursor keys = cursor_over(buffer_bytes(&transfer->keys));
    take_bytes(&keys, transfer->keys_done);
    if (keys.left == 0)
        return false;
    struct item item;
    if (effects_put_current(effects, db, take_short_string(&keys), &item))
        transfer->met_damage |= !is_sound(db, item);
    transfer->keys_done = transfer->keys.size - keys.left;
    return true;
}

static bool copy_next(struct transfer *transfer, struct db *db, struct buffer *effects) {
    const struct key anything = {0};
    struct key past_journal = key_area(AREA_JOURNAL + 1);
    struct item item;
    if (!db_seek_after(db, &anything, key_bytes(&transfer->last), &item) ||
        (item.key.data[0] == AREA_JOURNAL && !db_seek(db, &anything, &past_journal, &item)))
        return false;
    transfer->last = key_copy(item.key);
    effects_put(effects, item);
    transfer->met_damage |= !is_sound(db, item);
    return true;
}

void transfer_cut(struct transfer *transfer, struct db *db, size_t size, struct buffer *effects) {
    transfer->met_damage = false;
    while (!transfer->finished && effects->size < size && db->status == 0)
        transfer->finished = transfer->only_listed ? !copy_listed(transfer, db, effects)
                                                   : !copy_next(transfer, db, effects);
}
