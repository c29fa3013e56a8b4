/* Matches a value inside a JSON body. Safe on any thread. */
#pragma once

#include <jansson.h>

#include "base/bytes.h"

/* Parsing takes many times a body's size in memory, so a larger one has no fields. */
enum { JSON_BODY_MAX = 4 << 20 };

/* NULL if it is too large or not JSON. The caller owns the result. */
json_t *json_body_parse(struct amqp_bytes body);

/* `path` has keys and array indexes between dots, and * stands for any one of them. `typed` is the
 * value as a person types it: text without quotes, a number, true, false or null. It is followed by
 * a NUL. */
bool json_field_matches(json_t *json, struct amqp_bytes path, const char *typed);
