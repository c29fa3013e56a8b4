/* Frees, a bounded step per commit, what purges, deletes and earlier boots have left behind. */
#include "base/clock.h"
#include "storage/history.h"

bool allowance_spend(struct allowance *allowance) {
    if (allowance->keys > 0)
        allowance->keys = clock_monotonic_us() < allowance->until_us ? allowance->keys - 1 : 0;
    return allowance->keys > 0;
}

static struct amqp_bytes without_first(struct amqp_bytes key, size_t size) {
    struct cursor cursor = cursor_over(key);
    take_bytes(&cursor, size);
    return take_bytes(&cursor, cursor.left);
}

/* Releases what a purged message holds: its chunks, and its deduplication key unless a later
 * message has taken that over. `name` is what the key would know it by. */
static void forget(struct edit *edit, const struct owner_key *at, struct amqp_bytes bytes,
                   uint64_t sequence, uint64_t name) {
    struct record record;
    if (!(record_peek_flags(bytes) & (RECORD_CHUNKED | RECORD_KEYED)) ||
        !record_read(bytes, at->subqueue, sequence, &record))
        return;
    if (record.flags & RECORD_CHUNKED)
        edit_release_later(edit, record.body_id);
    if (!(record.flags & RECORD_KEYED))
        return;
    struct key key = key_deduplication(at->key_space, at->subqueue.owner, record.key);
    struct key_record named;
    if (key_record_get(&edit->db, &key, &named) == LOOKUP_FOUND && named.open_until == 0 &&
        named.subqueue == at->subqueue.number && named.sequence == name)
        put_short_string(&edit->doomed_keys, key_bytes(&key));
}

/* Waits until the block's bytes are no longer needed, as a delete may move them. */
static void delete_doomed_keys(struct edit *edit) {
    for (struct cursor keys = cursor_over(buffer_bytes(&edit->doomed_keys)); keys.left > 0;) {
        struct key key = key_copy(take_short_string(&keys));
        db_delete(&edit->db, &key);
    }
    edit->doomed_keys.size = 0;
}

/* Settles the messages of `edit->block` that are numbered from `from` up to `to`. */
static void settle_range(struct edit *edit, uint64_t from, uint64_t to) {
    struct block *block = &edit->block;
    struct owner_key at;
    owner_key_parse(key_bytes(&block->key), &at);
    for (size_t i = 0; i < block->count; i++) {
        uint64_t sequence = block->first + i;
        if (sequence < from || sequence >= to || block->slots[i].status == SLOT_SETTLED)
            continue;
        block->slots[i].status = SLOT_SETTLED;
        if (!block->state_was_lost)
            forget(edit, &at, block_record(block, i), sequence, sequence);
    }
    block_update(&edit->db, block, edit->meta.boot, &edit->scratch);
    delete_doomed_keys(edit);
}

static void reclaim_range(struct edit *edit, struct item item, struct allowance *allowance) {
    struct key marker = key_copy(item.key);
    struct cursor key = cursor_over(without_first(item.key, 1));
    struct key blocks = key_copy(take_bytes(&key, key.left > 8 ? key.left - 8 : SIZE_MAX));
    uint64_t to = take_u64(&key);
    uint64_t from = 0;
    /* A damaged range is given up: its messages come back, which loses nothing. */
    bool sound = item_number(item, &from) && cursor_done(&key);
    struct purge purge = purge_find(edit, &marker);
    while (sound && from < to &&
           block_find(&edit->db, &blocks, from, edit->meta.boot, &edit->block) &&
           edit->block.first < to) {
        purge_keep_block(edit, &purge, from, to);
        settle_range(edit, from, to);
        from = edit->block.first + edit->block.count;
        if (!allowance_spend(allowance) && from < to) {
            db_put_number(&edit->db, &marker, from);
            return;
        }
    }
    db_delete(&edit->db, &marker);
    purge_end(edit, &purge);
}

static void delete_window_of(struct edit *edit, const struct key *key) {
    struct key_record record;
    if (key_record_get(&edit->db, key, &record) != LOOKUP_FOUND || record.open_until == 0)
        return;
    struct key window = key_window(record.open_until, key_bytes(key));
    db_delete(&edit->db, &window);
}

static void delete_item(struct edit *edit, struct item item, const struct purge *purge) {
    struct key key = key_copy(item.key);
    struct owner_key at;
    bool owned = owner_key_parse(item.key, &at);
    if (owned && at.section == SECTION_BLOCK && at.part == PART_MESSAGES) {
        struct key blocks = key_blocks(at.key_space, at.subqueue);
        if (block_find(&edit->db, &blocks, at.sequence, edit->meta.boot, &edit->block))
            settle_range(edit, 0, UINT64_MAX);
        return;
    }
    if (owned && at.section == SECTION_DELAYED) {
        forget(edit, &at, item.value, at.sequence, at.schedule);
        purge_keep_delayed(edit, purge, item.value, at.sequence);
    }
    if (owned && at.section == SECTION_KEY)
        delete_window_of(edit, &key);
    db_delete(&edit->db, &key);
    delete_doomed_keys(edit);
}

/* Returns whether nothing is left under the prefix. */
static bool reclaim_prefix(struct edit *edit, const struct key *prefix, const struct purge *purge,
                           struct allowance *allowance) {
    struct item item;
    while (db_seek(&edit->db, prefix, prefix, &item)) {
        delete_item(edit, item, purge);
        if (!allowance_spend(allowance))
            return false;
    }
    return true;
}

static void reclaim_marked(struct edit *edit, struct item item, struct allowance *allowance) {
    struct key marker = key_copy(item.key);
    struct key prefix = key_copy(without_first(item.key, 1));
    struct amqp_bytes payload;
    /* A marker whose checksum fails could name anything, so it is not obeyed. */
    bool sound = item_payload(item, &payload);
    struct purge purge = purge_find(edit, &marker);
    if (sound && !reclaim_prefix(edit, &prefix, &purge, allowance))
        return;
    db_delete(&edit->db, &marker);
    purge_end(edit, &purge);
}

static bool first_in(struct edit *edit, enum area area, struct item *item) {
    struct key prefix = key_area(area);
    return db_seek(&edit->db, &prefix, &prefix, item);
}

/* The number that follows a key's area. */
static uint64_t leading_number(struct item item, size_t size) {
    struct cursor key = cursor_over(without_first(item.key, 1));
    return take_number(&key, size);
}

static bool reclaim_old_spill(struct edit *edit, struct allowance *allowance) {
    struct key area = key_area(AREA_OWNER);
    struct key spilled = key_space_prefix(KEY_SPACE_DURABLE + 1);
    struct item item;
    if (!db_seek(&edit->db, &area, &spilled, &item))
        return false;
    uint32_t key_space = (uint32_t)leading_number(item, 4);
    if (key_space == KEY_SPACE_DURABLE || key_space >= edit->meta.boot)
        return false;
    struct key prefix = key_space_prefix(key_space);
    reclaim_prefix(edit, &prefix, &(struct purge){0}, allowance);
    return true;
}

static bool reclaim_old_staging(struct edit *edit) {
    struct item item;
    if (!first_in(edit, AREA_STAGED, &item) || leading_number(item, 4) >= edit->meta.boot)
        return false;
    struct key marker = key_copy(item.key);
    struct amqp_bytes payload;
    if (item_payload(item, &payload))
        edit_release_later(edit, leading_number(item, 8));
    db_delete(&edit->db, &marker);
    return true;
}

/* Returns false if there was nothing to do. */
static bool reclaim_something(struct edit *edit, struct allowance *allowance) {
    struct item item;
    if (first_in(edit, AREA_DEAD_RANGE, &item))
        reclaim_range(edit, item, allowance);
    else if (first_in(edit, AREA_DEAD_PREFIX, &item))
        reclaim_marked(edit, item, allowance);
    else
        return reclaim_old_spill(edit, allowance) || reclaim_old_staging(edit);
    return true;
}

static void close_windows(struct edit *edit, uint64_t now, struct allowance *allowance) {
    struct item item;
    while (first_in(edit, AREA_WINDOW, &item)) {
        edit->next_window_end = leading_number(item, 8);
        if (edit->next_window_end > now || allowance->keys == 0)
            return;
        allowance_spend(allowance);
        struct key window = key_copy(item.key);
        struct key key = key_copy(without_first(item.key, 1 + 8));
        struct key_record record;
        if (key.size > 0 && key_record_get(&edit->db, &key, &record) == LOOKUP_FOUND &&
            record.open_until == edit->next_window_end)
            db_delete(&edit->db, &key);
        db_delete(&edit->db, &window);
    }
    edit->next_window_end = UINT64_MAX;
}

void edit_reclaim(struct edit *edit, uint64_t now, struct allowance allowance) {
    while (edit->has_garbage && edit->db.status == 0 && allowance.keys > 0) {
        edit->has_garbage = reclaim_something(edit, &allowance);
        edit_release_now(edit);
        allowance_spend(&allowance);
    }
    if (edit->next_window_end <= now)
        close_windows(edit, now, &allowance);
}
