/* The effects of a change are the keys that it touched, each with its new value or as deleted.
 * Writing them to an equal store gives an equal store. A key list is keys alone, as short strings.
 * Internal to storage/. */
#pragma once

#include "storage/db.h"

/* Sorts a key list and drops its repeats. */
void keys_sort(struct buffer *keys);

void effects_put(struct buffer *effects, struct item item);
/* Adds the key as `db` has it now. Returns false if it is deleted, and otherwise sets `*item`. */
bool effects_put_current(struct buffer *effects, struct db *db, struct amqp_bytes key,
                         struct item *item);
/* Malformed effects fail the transaction. */
void effects_apply(struct db *db, struct amqp_bytes effects);
