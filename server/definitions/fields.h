/* Reading what clients and definitions files write in JSON, as leniently as RabbitMQ does. */
#pragma once

#include "base/pool.h"
#include "protocol/json.h"

struct amqp_bytes without_byte_order_mark(struct amqp_bytes text);
/* Parses one JSON object, after a byte-order mark if there is one. NULL, with the place of the
 * fault, if it is anything else. */
json_t *parse_object(struct amqp_bytes text, struct amqp_error *error);

/* The first fault is sticky and later reads yield defaults, so one check can end a reader. What is
 * read lies in `object` or in `pool`. A null counts as absent. */
struct fields {
    const json_t *object;
    struct pool *pool;
    unsigned depth_max;
    struct amqp_error *error;
    bool failed;
};

bool field_is_set(const struct fields *fields, const char *key);
void field_require(struct fields *fields, const char *key);
/* Fails with "`key` must be `what`". */
void field_refuse(struct fields *fields, const char *key, const char *what);
struct amqp_bytes field_text(struct fields *fields, const char *key);
/* Text of at most 255 bytes. */
struct amqp_bytes field_name(struct fields *fields, const char *key);
/* These two also take their value written as a string. */
bool field_flag(struct fields *fields, const char *key, bool absent);
int64_t field_integer(struct fields *fields, const char *key, int64_t absent);
uint64_t field_count(struct fields *fields, const char *key, uint64_t absent);
struct amqp_bytes field_table(struct fields *fields, const char *key);
/* A list or comma-separated text, as an AMQP array of strings. */
struct amqp_bytes field_tags(struct fields *fields, const char *key);

/* All of `text` as a decimal number. */
bool parse_integer(const char *text, int64_t *number);
