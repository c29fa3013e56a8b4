/* What headers and consistent-hash exchanges ask of a binding, and how the latter choose one. */
#pragma once

#include "server/broker/topology/model.h"

bool headers_binding_check(struct amqp_bytes arguments, struct amqp_error *error);

bool hash_binding_check(struct amqp_bytes routing_key, struct amqp_error *error);
/* Sets its weight and its seed. */
void hash_binding_prepare(struct binding *binding);
/* NULL if nothing is bound. */
struct binding *hash_choose(const struct exchange *exchange, const struct route *route);
