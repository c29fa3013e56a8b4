/* A regular expression that a user wrote, with a bound on the work of each match. */
#pragma once

#include "base/bytes.h"
#include "protocol/error.h"

enum { PATTERN_SIZE_MAX = 16 * 1024 };

struct pattern;

/* NULL, with a 406 that names the fault, if it is no regular expression. */
struct pattern *pattern_new(struct amqp_bytes text, struct amqp_error *error);
/* Accepts NULL. */
void pattern_free(struct pattern *pattern);
/* Whether it matches anywhere in `name`. A match that takes too much work counts as none. */
bool pattern_matches(struct pattern *pattern, struct amqp_bytes name);
