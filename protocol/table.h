/* Field tables, kept as their encoded fields without the leading length. A reader
 * is safe on any bytes: it stops at the first malformed field. */
#pragma once

#include "base/bytes.h"
#include "protocol/error.h"

struct amqp_value {
    /* The wire's type letter, as RabbitMQ reads it: t b B s u I i l L f d D S x A T F V. */
    char type;
    /* What follows the letter; for S, x, A and F, what follows their length. */
    struct amqp_bytes bytes;
};

struct amqp_field {
    struct amqp_bytes name;
    struct amqp_value value;
};

/* Checks every field and nested value, with `table` itself at depth 1. */
bool table_check(struct amqp_bytes table, unsigned depth_max, struct amqp_error *error);
/* Each returns false at the end. */
bool table_next(struct cursor *table, struct amqp_field *field);
/* Lists the fields by name and returns their count. `*fields` starts NULL; the caller frees it. */
size_t table_sort_fields(struct amqp_bytes table, struct amqp_field **fields);
bool array_next(struct cursor *array, struct amqp_value *value);
/* The first field of that name. */
bool table_find(struct amqp_bytes table, const char *name, struct amqp_value *value);
bool table_find_bytes(struct amqp_bytes table, struct amqp_bytes name, struct amqp_value *value);

/* True for the integer types alone. */
bool value_to_integer(struct amqp_value value, int64_t *number);
/* True for the integer types, f, d and D. */
bool value_to_double(struct amqp_value value, double *number);
/* True for S and x. */
bool value_to_text(struct amqp_value value, struct amqp_bytes *text);
bool value_to_bool(struct amqp_value value, bool *flag);
/* Equal in value: integers of any width compare as numbers, tables in any order. Both must
 * have passed table_check. */
bool value_equivalent(struct amqp_value a, struct amqp_value b);
/* RabbitMQ's name for the type in reply texts, such as "longstr". */
const char *value_type_name(struct amqp_value value);

/* A field that is missing or of another type gives empty, 0 or false. */
struct amqp_bytes table_text(struct amqp_bytes table, const char *name);
struct amqp_bytes table_table(struct amqp_bytes table, const char *name);
int64_t table_integer(struct amqp_bytes table, const char *name);
bool table_flag(struct amqp_bytes table, const char *name);

/* Appends a value with its type letter, as an array holds it. */
void put_value(struct buffer *array, struct amqp_value value);
void table_put_field(struct buffer *table, struct amqp_field field);
void table_put_text(struct buffer *table, const char *name, struct amqp_bytes text); /* S */
void table_put_integer(struct buffer *table, const char *name, int64_t number);      /* l */
void table_put_timestamp(struct buffer *table, const char *name, uint64_t seconds);  /* T */
void table_put_flag(struct buffer *table, const char *name, bool flag);
void table_put_table(struct buffer *table, const char *name, struct amqp_bytes fields);
void table_put_array(struct buffer *table, const char *name, struct amqp_bytes values);
/* Appends every field of `source` except those called `name`. */
void table_put_without(struct buffer *table, struct amqp_bytes source, const char *name);
