/* Copies purged messages into their queue's history, just before the reclaimer deletes them. */
#include "storage/history.h"

static struct key note_key(uint64_t owner, const struct key *marker) {
    return key_join(key_id(AREA_PURGE_NOTE, owner), key_bytes(marker));
}

void purge_note(struct edit *edit, const struct key *marker, const struct command *command) {
    struct key key = note_key(command->subqueue.owner, marker);
    if (command->purged_at != 0)
        db_put_number(&edit->db, &key, command->purged_at);
}

/* 0 unless the marker is of one owner's messages. */
static uint64_t owner_of(const struct key *marker) {
    struct cursor key = cursor_over(key_bytes(marker));
    take_u8(&key);
    bool is_owned = take_u8(&key) == AREA_OWNER;
    take_u32(&key);
    uint64_t owner = take_u64(&key);
    return is_owned ? owner : 0;
}

static bool has_history(struct edit *edit, uint64_t owner, bool spilled) {
    uint32_t key_space = edit_key_space(edit, spilled);
    struct key record = key_history_record(key_space, owner);
    struct key prefix = key_owner(key_space, owner);
    struct key deletion = key_join(key_area(AREA_DEAD_PREFIX), key_bytes(&prefix));
    struct amqp_bytes value;
    return db_get(&edit->db, &record, &value) && !db_get(&edit->db, &deletion, &value);
}

struct purge purge_find(struct edit *edit, const struct key *marker) {
    struct purge purge = {.owner = owner_of(marker)};
    purge.note_key = note_key(purge.owner, marker);
    struct item item = {.key = key_bytes(&purge.note_key)};
    purge.is_noted = db_get(&edit->db, &purge.note_key, &item.value);
    if (!purge.is_noted || !item_number(item, &purge.at) || edit->omits_history)
        return purge;
    purge.spilled = has_history(edit, purge.owner, true);
    purge.is_kept = purge.spilled || has_history(edit, purge.owner, false);
    return purge;
}

static void keep(struct history *history, const struct purge *purge, struct record record) {
    struct buffer finish = {0};
    finish_encode(&finish, &(struct finish){.outcome = FINISH_PURGED, .at = purge->at});
    history_append(history, record, buffer_bytes(&finish));
    buffer_free(&finish);
}

void purge_keep_block(struct edit *edit, const struct purge *purge, uint64_t from, uint64_t to) {
    struct block *block = &edit->block;
    struct owner_key at;
    if (!purge->is_kept || block->state_was_lost || !owner_key_parse(key_bytes(&block->key), &at))
        return;
    struct history history;
    history_open(&history, edit, purge->owner, purge->spilled);
    edit_detach_block(edit);
    for (size_t i = 0; i < block->count; i++) {
        const struct slot *slot = &block->slots[i];
        uint64_t sequence = block->first + i;
        struct record record;
        if (sequence < from || sequence >= to || slot->status == SLOT_SETTLED ||
            !record_read(block_record(block, i), block->subqueue, sequence, &record))
            continue;
        if (slot->status != SLOT_FRESH) {
            record.deliveries = slot->deliveries;
            record.returns = slot->returns;
        }
        keep(&history, purge, record);
    }
    history_close(&history);
    struct key blocks = key_blocks(at.key_space, at.subqueue);
    block_find(&edit->db, &blocks, at.sequence, edit->meta.boot, block);
}

void purge_keep_delayed(struct edit *edit, const struct purge *purge, struct amqp_bytes bytes,
                        uint64_t sequence) {
    if (!purge->is_kept)
        return;
    struct amqp_bytes copy = bytes_copy(bytes);
    struct record record;
    if (record_read(copy, (struct subqueue_id){purge->owner, SUBQUEUE_DELAYED}, sequence,
                    &record)) {
        struct history history;
        history_open(&history, edit, purge->owner, purge->spilled);
        keep(&history, purge, record);
        history_close(&history);
    }
    bytes_free(copy);
}

void purge_end(struct edit *edit, const struct purge *purge) {
    if (purge->is_noted)
        db_delete(&edit->db, &purge->note_key);
}
