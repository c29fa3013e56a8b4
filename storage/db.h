/* One LMDB transaction. A failure is sticky: later calls do nothing and find nothing, so one check
 * of `status` ends the work. Internal to storage/. */
#pragma once

#include <lmdb.h>

#include "storage/keys.h"

enum {
    CHECKSUM_SIZE = 4,
    /* The largest value that takes one page. Longer ones need a run of free pages, and finding
     * those in a fragmented file is many times slower. */
    PAGE_VALUE_SIZE = 4080,
};

struct db {
    MDB_txn *txn;
    MDB_cursor *cursor;
    MDB_dbi dbi;
    int status;                        /* 0, an errno or an LMDB code */
    struct buffer *touched;            /* if set, gets each key that is written or deleted */
    struct buffer *touched_for_copier; /* the same, while the store is being compacted */
};

/* Points into the store until the transaction's next write, or its end. */
struct item {
    struct amqp_bytes key, value;
};

bool db_begin(struct db *db, MDB_env *env, bool writing);
/* Each ends the transaction, also after a failure, on the thread that began it. */
bool db_commit(struct db *db);
void db_abort(struct db *db);

bool db_get(struct db *db, const struct key *key, struct amqp_bytes *value);
/* The first item at or after `from` whose key begins with `prefix`. */
bool db_seek(struct db *db, const struct key *prefix, const struct key *from, struct item *item);
/* The first item after `after` whose key begins with `prefix`. */
bool db_seek_after(struct db *db, const struct key *prefix, struct amqp_bytes after,
                   struct item *item);
/* Makes the key's value `size` bytes for the caller to fill at once. NULL after a failure. */
uint8_t *db_reserve(struct db *db, const struct key *key, size_t size);
/* A missing key is no failure. */
void db_delete(struct db *db, const struct key *key);
/* Lists a key as touched that need not have changed. */
void db_note_touched(const struct db *db, const struct key *key);

/* A checksummed value is a checksum, which covers the key too, and then the payload. */
void db_put_checksummed(struct db *db, const struct key *key, struct amqp_bytes payload);
/* Checks the checksum. False if the value is damaged. */
bool item_payload(struct item item, struct amqp_bytes *payload);
/* How many damaged values this thread has met, though most callers carry on without them. */
uint64_t db_checksum_failures(void);

enum lookup { LOOKUP_MISSING, LOOKUP_FOUND, LOOKUP_DAMAGED };

enum lookup db_get_checksummed(struct db *db, const struct key *key, struct amqp_bytes *payload);

/* A checksummed value that is one 64-bit number. */
void db_put_number(struct db *db, const struct key *key, uint64_t number);
bool item_number(struct item item, uint64_t *number);

/* The bytes of the pages that hold data, as this transaction sees them. */
uint64_t db_live_bytes(struct db *db);
/* How many keys the last commit left. */
uint64_t db_key_count(MDB_env *env);
