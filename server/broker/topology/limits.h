/* The limits that an operator gives one vhost or one user: a table such as {"max-queues": 10}. */
#pragma once

#include "base/bytes.h"
#include "protocol/error.h"

#define VHOST_LIMIT_NAMES "max-connections max-queues"
#define USER_LIMIT_NAMES "max-connections max-channels"

/* Every field must be a whole number under one of `names`. */
bool limits_check(struct amqp_bytes limits, const char *names, struct amqp_error *error);
/* UINT64_MAX if it is absent or negative. */
uint64_t limit_named(struct amqp_bytes limits, const char *name);
