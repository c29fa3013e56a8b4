/* What the arguments of queues and exchanges, and the keys of policies, may be and mean. */
#pragma once

#include "protocol/table.h"
#include "server/broker/topology/model.h"

enum { ARGUMENTS_SIZE_MAX = 128 * 1024 };

/* arguments.c */

/* A whole decimal number with an optional sign. One that is too large becomes the largest. */
bool text_to_integer(struct amqp_bytes text, int64_t *number);
bool text_to_double(struct amqp_bytes text, double *number);
/* A whole number above 0 in the table, as a number or as text. 0 if there is none. */
uint64_t positive_number(struct amqp_bytes table, const char *name);

struct value_text {
    char text[NAME_SIZE_MAX + 1];
};

/* As reply texts show it. */
struct value_text value_show(struct amqp_value value);
bool arguments_check_size(struct resource resource, struct amqp_bytes arguments,
                          struct amqp_error *error);
/* An argument that names an exchange must be a string, if it is there. */
bool argument_check_exchange_name(struct resource resource, struct amqp_bytes arguments,
                                  const char *name, struct amqp_error *error);
bool fail_invalid_argument(struct resource resource, const char *name, const char *reason,
                           struct amqp_error *error);

/* Each fails if a redeclare's `received` differs from the `current`. */
bool equivalent_text(struct resource resource, const char *name, struct amqp_bytes received,
                     struct amqp_bytes current, struct amqp_error *error);
bool equivalent_flag(struct resource resource, const char *name, bool received, bool current,
                     struct amqp_error *error);
/* Here the two are whole tables of arguments. */
bool equivalent_argument(struct resource resource, const char *name, struct amqp_bytes received,
                         struct amqp_bytes current, struct amqp_error *error);

/* queue_arguments.c */

/* The `x-queue-type` that was asked for, valid or not, or else the default that fits. */
struct amqp_bytes queue_type_of(const struct vhost_spec *vhost, const struct queue_spec *spec);
bool queue_arguments_check(struct resource resource, struct amqp_bytes arguments, bool quorum,
                           struct amqp_error *error);
/* `type` is queue_type_of the redeclare. */
bool queue_arguments_equivalent(const struct declared_queue *declared, struct amqp_bytes received,
                                struct amqp_bytes type, struct amqp_error *error);
bool policy_definition_check(struct amqp_bytes definition, struct amqp_error *error);
/* Its arguments and its policy, taken together. The result points into both. */
struct queue_settings queue_settings_of(const struct declared_queue *declared);

/* exchange_types.c */

bool exchange_delays(const struct exchange_spec *spec);
bool exchange_deduplicates(const struct exchange_spec *spec);
/* False if the type, or the `x-delayed-type`, is none that routes. */
bool exchange_routing_kind(const struct exchange_spec *spec, enum routing_kind *kind);
bool exchange_arguments_check(struct resource resource, const struct exchange_spec *spec,
                              struct amqp_error *error);
bool exchange_arguments_equivalent(const struct exchange *exchange, struct amqp_bytes received,
                                   struct amqp_error *error);
