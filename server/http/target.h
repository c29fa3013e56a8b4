/* A request's path and query, decoded, and the matching of the path against patterns. */
#pragma once

#include "base/pool.h"
#include "protocol/error.h"

struct evhttp_uri;
struct http_target;

struct http_parameter {
    const char *key, *value;
};

/* The target lies in `pool`. NULL if it is malformed, or with AMQP_NOT_FOUND if no pattern could
 * match it. */
struct http_target *http_target_parse(const struct evhttp_uri *uri, struct pool *pool,
                                      struct amqp_error *error);

/* A pattern is like "api/queues/:vhost/:queue", where a part with a colon is a variable. */
bool http_target_matches(const struct http_target *target, const char *pattern);
/* The part of the path that a matching pattern calls `name`, followed by a NUL. Its `data` is NULL
 * if the pattern has no such variable. */
struct amqp_bytes http_target_variable(const struct http_target *target, const char *pattern,
                                       const char *name);
/* NULL past the last one. */
const char *http_target_part(const struct http_target *target, size_t index);
const struct http_parameter *http_target_query(const struct http_target *target, size_t index);
