/* Each kind of definition to and from the fields that RabbitMQ gives it, which are the same in a
 * request, a listing and a definitions file.
 *
 * A reader fills in all but the names, which a request has in its path. A writer appends fields to
 * a table, which is cheap to make in bulk and becomes JSON later. No writer adds "vhost". */
#pragma once

#include "server/auth/auth.h"
#include "server/broker/topology/declare.h"
#include "server/broker/topology/policy.h"
#include "server/definitions/fields.h"

/* What is not given stays as it is in `spec`. */
bool read_vhost(struct fields *fields, struct vhost_spec *spec);
bool read_user(struct fields *fields, struct user_spec *spec);
bool read_permission(struct fields *fields, struct permission_spec *spec);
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
void write_policy(struct buffer *table, const struct policy_spec *spec);
void write_queue(struct buffer *table, const struct queue_description *queue);
void write_exchange(struct buffer *table, const struct exchange_spec *spec);
void write_binding(struct buffer *table, const struct binding_spec *spec);
/* What a listing says of the policy that applies to a queue. `policy` may be NULL. */
void write_applied_policy(struct buffer *table, const struct policy_spec *policy);

static inline void table_put_null(struct buffer *table, const char *name) {
    table_put_field(table, (struct amqp_field){bytes_of(name), {.type = 'V'}});
}
