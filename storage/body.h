/* Large bodies, cut into one-page chunks and shared by count. Internal to storage/. */
#pragma once

#include "storage/db.h"

enum { CHUNK_SIZE = PAGE_VALUE_SIZE - CHECKSUM_SIZE };

/* Writes the chunks that begin within bytes `from` to `to` of `body`. */
void body_write(struct db *db, uint64_t body_id, struct amqp_bytes body, size_t from, size_t to);
/* False if a chunk is missing or damaged. With `body` NULL it only checks. */
bool body_read(struct db *db, uint64_t body_id, uint8_t *body, size_t size);
/* Adds a reference. Returns true if it is the first, and the chunks are yet to be written. */
bool body_retain(struct db *db, uint64_t body_id);
/* Drops a reference. Returns true if that left chunks for the reclaimer. */
bool body_release(struct db *db, uint64_t body_id);
