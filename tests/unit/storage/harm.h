/* Ways to damage a shelf's store. Each closes it first. */
#pragma once

#include "storage/db.h"
#include "tests/unit/storage/shelf.h"

/* The whole data file, which the caller frees. */
struct buffer harm_read(struct shelf *shelf);
void harm_write(struct shelf *shelf, struct amqp_bytes file);
void harm_scramble(uint8_t *bytes, size_t size, uint64_t *seed);
uint64_t harm_random(uint64_t *seed);

/* These take every place in the file that holds `text`. */
void harm_byte_at(struct shelf *shelf, const char *text);
void harm_page_at(struct shelf *shelf, struct amqp_bytes text);

/* These go through LMDB, so that the pages stay sound. */
void harm_value(struct shelf *shelf, struct key key);
void harm_delete(struct shelf *shelf, struct key key);
void harm_put_number(struct shelf *shelf, struct key key, uint64_t number);
