#include "storage/replica/journal.h"

enum {
    PART_KEYS_MAX = PAGE_VALUE_SIZE - CHECKSUM_SIZE - 12, /* after the committed position */
    ITEM_OVERHEAD = 32,
    /* Trimming in steps spares most commits the oldest page. */
    TRIM_SHARE = 256,
    /* A node in sync needs no more than these to catch up, however large they are. */
    ENTRIES_KEPT = 4,
};

static struct key entry_prefix(struct position position) {
    return key_plus(key_plus(key_area(AREA_JOURNAL), position.epoch, 4), position.number, 8);
}

static struct position position_of(struct item item) {
    struct cursor key = cursor_over(item.key);
    take_u8(&key);
    return take_position(&key);
}

static bool first_item(struct db *db, struct item *item) {
    struct key area = key_area(AREA_JOURNAL);
    return db_seek(db, &area, &area, item);
}

static bool next_item(struct db *db, struct item *item) {
    struct key area = key_area(AREA_JOURNAL);
    return db_seek_after(db, &area, item->key, item);
}

static bool read_item(struct item item, struct position *committed, struct amqp_bytes *keys) {
    struct amqp_bytes payload;
    if (!item_payload(item, &payload))
        return false;
    struct cursor cursor = cursor_over(payload);
    *committed = take_position(&cursor);
    *keys = take_bytes(&cursor, cursor.left);
    return !cursor.overrun;
}

void journal_load(struct journal *journal, struct db *db) {
    *journal = (struct journal){.size_max = journal->size_max};
    struct item item;
    for (bool found = first_item(db, &item); found; found = next_item(db, &item)) {
        struct position committed;
        struct amqp_bytes keys;
        journal->size += ITEM_OVERHEAD + item.value.size;
        journal->position = position_of(item);
        if (read_item(item, &committed, &keys))
            journal->committed = committed;
        else /* If this is the newest, the store cannot say where it is. */
            journal->position.number = 0;
    }
}

static void delete_item(struct journal *journal, struct db *db, struct item item) {
    struct key key = key_copy(item.key);
    journal->size -= ITEM_OVERHEAD + item.value.size;
    db_delete(db, &key);
}

static void trim(struct journal *journal, struct db *db) {
    uint64_t goal = journal->size_max - journal->size_max / TRIM_SHARE;
    struct item item;
    while (journal->size > goal && first_item(db, &item) &&
           position_of(item).number + ENTRIES_KEPT < journal->committed.number)
        delete_item(journal, db, item);
}

/* A key may straddle two parts. */
void journal_add(struct journal *journal, struct db *db, struct position position,
                 struct position committed, struct amqp_bytes keys) {
    journal->position = position;
    journal->committed = position_max(journal->committed, committed);
    struct buffer payload = {0};
    struct cursor rest = cursor_over(keys);
    for (uint32_t part = 0; part == 0 || rest.left > 0; part++) {
        struct key key = key_plus(entry_prefix(position), part, 4);
        payload.size = 0;
        put_position(&payload, journal->committed);
        put_bytes(&payload, take_up_to(&rest, PART_KEYS_MAX));
        db_put_checksummed(db, &key, buffer_bytes(&payload));
        journal->size += ITEM_OVERHEAD + CHECKSUM_SIZE + payload.size;
    }
    buffer_free(&payload);
    if (journal->size > journal->size_max)
        trim(journal, db);
}

void journal_clear(struct journal *journal, struct db *db) {
    for (struct item item; first_item(db, &item);)
        delete_item(journal, db, item);
    *journal = (struct journal){.size_max = journal->size_max};
}

bool journal_has(struct db *db, struct position position) {
    struct key prefix = entry_prefix(position);
    struct item item;
    return position_is_whole(position) && db_seek(db, &prefix, &prefix, &item);
}

bool journal_keys_since(struct db *db, struct position position, struct buffer *keys) {
    struct item item;
    if (!first_item(db, &item) || !position_is_whole(position_of(item)) ||
        position_compare(position_of(item), position) > 0)
        return false;
    struct key area = key_area(AREA_JOURNAL);
    struct key above = entry_prefix((struct position){position.epoch, position.number + 1});
    for (bool found = db_seek(db, &area, &above, &item); found; found = next_item(db, &item)) {
        struct position committed;
        struct amqp_bytes part;
        if (!read_item(item, &committed, &part))
            return false;
        put_bytes(keys, part);
    }
    return db->status == 0;
}

bool journal_marks_partial(struct db *db) {
    struct item item;
    return first_item(db, &item) && !position_is_whole(position_of(item));
}
