#include "storage/db.h"

#include <errno.h>
#include <unistd.h>
#include <xxhash.h>

#include "storage/damage.h"
#include "storage/page_layout.h"

static MDB_val value_of(struct amqp_bytes bytes) {
    return (MDB_val){.mv_size = bytes.size, .mv_data = (void *)bytes.data};
}

static struct amqp_bytes bytes_in(MDB_val value) {
    return (struct amqp_bytes){value.mv_data, value.mv_size};
}

bool db_begin(struct db *db, MDB_env *env, bool writing) {
    *db = (struct db){0};
    damage_guard_begin();
    db->status = mdb_txn_begin(env, NULL, writing ? 0 : MDB_RDONLY, &db->txn);
    if (db->status != 0)
        damage_guard_end();
    else
        db->status = mdb_dbi_open(db->txn, NULL, 0, &db->dbi);
    if (db->status == 0)
        db->status = mdb_cursor_open(db->txn, db->dbi, &db->cursor);
    return db->status == 0;
}

static MDB_txn *detach(struct db *db) {
    MDB_txn *txn = db->txn;
    if (db->cursor != NULL)
        mdb_cursor_close(db->cursor);
    db->cursor = NULL;
    db->txn = NULL;
    return txn;
}

bool db_commit(struct db *db) {
    if (db->status != 0) {
        db_abort(db);
        return false;
    }
    db->status = mdb_txn_commit(detach(db));
    damage_guard_end();
    return db->status == 0;
}

void db_abort(struct db *db) {
    if (db->txn == NULL)
        return;
    mdb_txn_abort(detach(db));
    damage_guard_end();
}

static bool position(struct db *db, struct amqp_bytes key, MDB_cursor_op how, struct item *item) {
    if (db->status != 0)
        return false;
    MDB_val found_key = value_of(key);
    MDB_val found_value = {0};
    int status = mdb_cursor_get(db->cursor, &found_key, &found_value, how);
    if (status != MDB_NOTFOUND)
        db->status = status;
    *item = (struct item){bytes_in(found_key), bytes_in(found_value)};
    return status == 0;
}

bool db_get(struct db *db, const struct key *key, struct amqp_bytes *value) {
    struct item item;
    if (!position(db, key_bytes(key), MDB_SET_KEY, &item))
        return false;
    *value = item.value;
    return true;
}

/* Every walk goes on from the key it found last, so a damaged page must not lead one backwards.
 * Nor may its noise pass for a key beyond the prefix, and so for the end of the walk. */
static bool in_order(struct db *db, struct amqp_bytes from, struct amqp_bytes found) {
    MDB_val low = value_of(from);
    MDB_val high = value_of(found);
    if (found.size >= KEY_SIZE_MAX || mdb_cmp(db->txn, db->dbi, &low, &high) > 0)
        db->status = MDB_CORRUPTED;
    return db->status == 0;
}

bool db_seek(struct db *db, const struct key *prefix, const struct key *from, struct item *item) {
    return position(db, key_bytes(from), MDB_SET_RANGE, item) &&
           in_order(db, key_bytes(from), item->key) &&
           bytes_start_with(item->key, key_bytes(prefix));
}

bool db_seek_after(struct db *db, const struct key *prefix, struct amqp_bytes after,
                   struct item *item) {
    struct key successor = key_join(key_copy(after), (struct amqp_bytes){(const uint8_t *)"", 1});
    return db_seek(db, prefix, &successor, item);
}

void db_note_touched(const struct db *db, const struct key *key) {
    if (db->touched != NULL)
        put_short_string(db->touched, key_bytes(key));
    if (db->touched_for_copier != NULL)
        put_short_string(db->touched_for_copier, key_bytes(key));
}

uint8_t *db_reserve(struct db *db, const struct key *key, size_t size) {
    if (db->status != 0)
        return NULL;
    db_note_touched(db, key);
    MDB_val stored_key = value_of(key_bytes(key));
    MDB_val room = {.mv_size = size};
    db->status = mdb_cursor_put(db->cursor, &stored_key, &room, MDB_RESERVE);
    return db->status == 0 ? room.mv_data : NULL;
}

/* To free a value that has pages of its own, LMDB believes their header, so a damaged one would
 * free pages that are in use. It follows from the item, and is written again first. This rests
 * on the layout of a node, so generation_open checks LMDB's version. */
static void mend_overflow_header(struct db *db, struct item item) {
    const uint8_t *after_key = item.key.data + item.key.size;
    if (item.value.data == after_key)
        return;
    struct page_header found;
    struct page_header right = {.flags = PAGE_OVERFLOW};
    memcpy(&found, item.value.data - sizeof found, sizeof found);
    memcpy(&right.number, after_key, sizeof right.number);
    if (found.number == right.number && (found.flags & ~PAGE_DIRTY) == PAGE_OVERFLOW &&
        found.run_length > 0)
        return;
    MDB_stat stat;
    int fd;
    mdb_stat(db->txn, db->dbi, &stat);
    mdb_env_get_fd(mdb_txn_env(db->txn), &fd);
    right.run_length = (uint32_t)run_length_for(item.value.size, stat.ms_psize);
    if (pwrite(fd, &right, sizeof right, (off_t)(right.number * stat.ms_psize)) < 0)
        db->status = errno;
}

void db_delete(struct db *db, const struct key *key) {
    struct item item;
    if (!position(db, key_bytes(key), MDB_SET_KEY, &item))
        return;
    db_note_touched(db, key);
    mend_overflow_header(db, item);
    if (db->status == 0)
        db->status = mdb_cursor_del(db->cursor, 0);
}

static uint32_t checksum(struct amqp_bytes key, struct amqp_bytes payload) {
    return (uint32_t)(XXH3_64bits(key.data, key.size) ^ XXH3_64bits(payload.data, payload.size));
}

void db_put_checksummed(struct db *db, const struct key *key, struct amqp_bytes payload) {
    uint8_t *room = db_reserve(db, key, CHECKSUM_SIZE + payload.size);
    if (room == NULL)
        return;
    set_number(room, checksum(key_bytes(key), payload), CHECKSUM_SIZE);
    if (payload.size > 0)
        memcpy(room + CHECKSUM_SIZE, payload.data, payload.size);
}

static _Thread_local uint64_t checksum_failures;

uint64_t db_checksum_failures(void) {
    return checksum_failures;
}

bool item_payload(struct item item, struct amqp_bytes *payload) {
    struct cursor cursor = cursor_over(item.value);
    uint32_t stored = take_u32(&cursor);
    *payload = take_bytes(&cursor, cursor.left);
    bool is_sound = !cursor.overrun && stored == checksum(item.key, *payload);
    if (!is_sound)
        checksum_failures++;
    return is_sound;
}

enum lookup db_get_checksummed(struct db *db, const struct key *key, struct amqp_bytes *payload) {
    struct item item = {.key = key_bytes(key)};
    if (!db_get(db, key, &item.value))
        return LOOKUP_MISSING;
    return item_payload(item, payload) ? LOOKUP_FOUND : LOOKUP_DAMAGED;
}

void db_put_number(struct db *db, const struct key *key, uint64_t number) {
    uint8_t payload[8];
    set_number(payload, number, sizeof payload);
    db_put_checksummed(db, key, (struct amqp_bytes){payload, sizeof payload});
}

bool item_number(struct item item, uint64_t *number) {
    struct amqp_bytes payload;
    if (!item_payload(item, &payload))
        return false;
    struct cursor cursor = cursor_over(payload);
    *number = take_u64(&cursor);
    return cursor_done(&cursor);
}

uint64_t db_key_count(MDB_env *env) {
    MDB_stat stat = {0};
    mdb_env_stat(env, &stat);
    return stat.ms_entries;
}

uint64_t db_live_bytes(struct db *db) {
    MDB_stat stat;
    if (db->status != 0 || mdb_stat(db->txn, db->dbi, &stat) != 0)
        return 0;
    return (stat.ms_branch_pages + stat.ms_leaf_pages + stat.ms_overflow_pages) * stat.ms_psize;
}
