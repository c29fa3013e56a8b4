/* AMQP values to and from Jansson, in two forms.
 *
 * The plain form is that of RabbitMQ's management API. It forgets the width of numbers.
 *
 * The exact form has the same plain values, so that jq finds a header as one would guess, and
 * keeps what they cannot tell in a tree of types beside them. Bytes that are not UTF-8 are written
 * "base64:...", and integers that a double cannot hold are written as strings.
 *
 * Every json_t returned is a new reference, and never NULL unless it says so. Errors are 406s that
 * name the field. After one, `out` may hold part of the result. */
#pragma once

#include <jansson.h>

#include "base/bytes.h"
#include "protocol/error.h"
#include "protocol/table.h"

#define EXACT_BYTES "base64:"

/* Tables nested deeper are written as bytes, and JSON nested deeper is refused. */
enum { JSON_DEPTH_MAX = 500 };

void put_base64(struct buffer *out, struct amqp_bytes bytes);
/* Allows white space. Returns false if `text` is not base64. */
bool put_from_base64(struct buffer *out, struct amqp_bytes text);

/* Borrows the bytes of a JSON string; empty for anything else. */
struct amqp_bytes bytes_of_json(const json_t *string);
/* Bytes that are not UTF-8 come as RabbitMQ words them: "Not UTF-8, base64 is: ...". */
json_t *bytes_to_json(struct amqp_bytes bytes);
json_t *bytes_to_exact_json(struct amqp_bytes bytes);
json_t *bytes_to_base64_json(const char *prefix, struct amqp_bytes bytes);
bool bytes_from_exact_json(struct buffer *out, const json_t *string);
bool put_from_exact_text(struct buffer *out, struct amqp_bytes text);

/* Takes an integer, or a string of digits. */
bool uint64_from_json(const json_t *json, uint64_t *number);

json_t *value_to_json(struct amqp_value value);
json_t *table_to_json(struct amqp_bytes table);
/* Appends the fields of `object`, which may be NULL or null. Integers become l, and reals d. */
bool table_from_json(struct buffer *out, const json_t *object, struct amqp_error *error);
/* The same, but an integer becomes I if it fits: some clients misread a negative l. */
bool headers_from_json(struct buffer *out, const json_t *object, struct amqp_error *error);

/* `*types` is NULL when the values tell everything. */
json_t *value_to_exact_json(struct amqp_value value, json_t **types);
json_t *table_to_exact_json(struct amqp_bytes table, json_t **types);
/* `types` may be NULL. An integer with no type becomes I if it fits, as most clients send it. */
bool table_from_exact_json(struct buffer *out, const json_t *object, const json_t *types,
                           struct amqp_error *error);

/* Encoded basic properties, under RabbitMQ's names: content_type, headers, delivery_mode, ... */
json_t *properties_to_json(struct amqp_bytes encoded);
/* `object` may be NULL or null. Unknown keys are ignored, as RabbitMQ ignores them. */
bool properties_from_json(struct buffer *out, const json_t *object, struct amqp_error *error);
json_t *properties_to_exact_json(struct amqp_bytes encoded, json_t **header_types);
/* An unknown key is an error. */
bool properties_from_exact_json(struct buffer *out, const json_t *object,
                                const json_t *header_types, struct amqp_error *error);

/* Sets `payload` and `payload_encoding`: "string" for UTF-8, else or on demand "base64". */
void payload_to_json(json_t *object, struct amqp_bytes body, bool force_base64);
/* Appends the body that those two keys give. With no encoding it is "string". */
bool payload_from_json(struct buffer *out, const json_t *object, struct amqp_error *error);
