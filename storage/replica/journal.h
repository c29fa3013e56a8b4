/* A replica's journal has an entry for each position that the store has been at, with the keys that
 * changed on the way there. So the entries above a position name every key that may differ from it.
 * Each node writes its own, in the transaction that it describes. Internal to storage/. */
#pragma once

#include "storage/db.h"
#include "storage/replica/position.h"

/* A summary of what is stored. Put the old one back if the transaction fails. */
struct journal {
    struct position position;  /* the newest entry's */
    struct position committed; /* the latest known to be on every node in sync */
    uint64_t size, size_max;
};

/* Keeps `size_max`. */
void journal_load(struct journal *journal, struct db *db);
/* Adds an entry, and trims the oldest. */
void journal_add(struct journal *journal, struct db *db, struct position position,
                 struct position committed, struct amqp_bytes keys);
void journal_clear(struct journal *journal, struct db *db);

bool journal_has(struct db *db, struct position position);
/* Adds the keys of the entries above `position` to a key list. False if the journal does not reach
 * back that far, or is damaged. */
bool journal_keys_since(struct db *db, struct position position, struct buffer *keys);
/* Whether the store is being filled from another, and so is no whole copy. */
bool journal_marks_partial(struct db *db);

#define PARTIAL_STORE "the store in %s is still being filled from its cluster's leader"
