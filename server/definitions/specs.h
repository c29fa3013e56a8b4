/* Each kind of definition to and from the fields that RabbitMQ gives it, which are the same in a
 * request, a listing and a definitions file.
 *
 * A reader fills in all but the names, which a request has in its path. A writer appends fields to
 * a table, which is cheap to make in bulk and becomes JSON later. No writer adds "vhost". */
#pragma once

#include "server/auth/auth.h"
#include "server/broker/topology/declare.h"
#include "server/broker/topology/parameters.h"
#include "server/broker/topology/policy.h"
#include "server/definitions/fields.h"

#define OPERATOR_POLICY_COMPONENT "operator_policy"
#define LIMITS_COMPONENT "vhost-limits"

/* RabbitMQ keeps a vhost's operator policies and its limits as parameters. */
struct parameter_spec {
    struct amqp_bytes component;
    bool is_policy;
    struct policy_spec policy; /* its name is the parameter's */
    struct amqp_bytes limits;
};

/* What is not given stays as it is in `spec`. */
bool read_vhost(struct fields *fields, struct vhost_spec *spec);
bool read_user(struct fields *fields, struct user_spec *spec);
bool read_permission(struct fields *fields, struct permission_spec *spec);
/* `*limits` gets those that are given, and keeps the others. */
bool read_user_limits(struct fields *fields, struct amqp_bytes *limits);
/* It reads the exchange too. */
bool read_topic_permission(struct fields *fields, struct topic_permission_spec *spec);
bool read_parameter(struct fields *fields, struct parameter_spec *spec);
/* As parameters.h has it. Look at `fields->failed`. */
struct amqp_bytes read_global_parameter(struct fields *fields, struct amqp_bytes name,
                                        const char *value_key);
bool read_policy(struct fields *fields, struct policy_spec *spec);
/* These two leave `durable` as it is in `spec`, unless it is given. */
bool read_queue(struct fields *fields, struct queue_spec *spec);
bool read_exchange(struct fields *fields, struct exchange_spec *spec);
bool read_binding(struct fields *fields, struct binding_spec *spec);
/* A queue's or an exchange's name as a declare takes it: without line breaks. */
struct amqp_bytes declared_name(struct pool *pool, struct amqp_bytes name);

void write_vhost(struct buffer *table, const struct vhost_spec *spec);
void write_user(struct buffer *table, const struct user *user);
void write_permission(struct buffer *table, const struct permission_spec *spec);
void write_topic_permission(struct buffer *table, const struct topic_permission_spec *spec);
/* Visits a table of "component", "name" and "value" for each. */
void write_each_parameter(struct vhost *vhost, parameter_visitor *visit, void *context);
void write_policy(struct buffer *table, const struct policy_spec *spec);
void write_queue(struct buffer *table, const struct queue_description *queue);
void write_exchange(struct buffer *table, const struct exchange_spec *spec);
void write_binding(struct buffer *table, const struct binding_spec *spec);
/* Null if `policy` is NULL. */
void write_policy_name(struct buffer *table, const char *key, const struct policy_spec *policy);
/* What a listing says of the policies that apply to a queue. */
void write_applied_policies(struct buffer *table, const struct queue_description *queue);

static inline void table_put_null(struct buffer *table, const char *name) {
    table_put_field(table, (struct amqp_field){bytes_of(name), {.type = 'V'}});
}
