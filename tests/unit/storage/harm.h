/* Ways to damage a fixture's store. Each closes it first. */
#pragma once

#include "storage/db.h"
#include "tests/unit/storage/store_fixture.h"

/* The whole data file, which the caller frees. */
struct buffer harm_read(struct store_fixture *fixture);
void harm_write(struct store_fixture *fixture, struct amqp_bytes file);
void harm_scramble(uint8_t *bytes, size_t size, uint64_t *seed);
uint64_t harm_random(uint64_t *seed);

/* These take every place in the file that holds `text`. */
void harm_byte_at(struct store_fixture *fixture, const char *text);
void harm_page_at(struct store_fixture *fixture, struct amqp_bytes text);

/* These go through LMDB, so that the pages stay sound. */
void harm_value(struct store_fixture *fixture, struct key key);
void harm_delete(struct store_fixture *fixture, struct key key);
void harm_put_number(struct store_fixture *fixture, struct key key, uint64_t number);
