/* Delayed messages by their `message_id`, so that one is found without reading the others. Internal
 * to storage/. */
#pragma once

#include "storage/db.h"

/* The index is a table with runs (runs.h) under key_delay_index. This is the suffix that a delayed
 * message with these encoded properties has there. False if it has no `message_id`. */
bool delay_index_suffix(struct amqp_bytes properties, const struct place *place,
                        struct key *suffix);
/* Moves `place` on to the first message at or after it that may have this `message_id`. False if
 * there is none. */
bool delay_index_seek(struct db *db, struct key index, struct amqp_bytes message_id,
                      struct place *place);
