/* Policies give settings to the queues and exchanges whose names match, those that exist included.
 * Of the policies that match a name, the one of highest priority applies, alone. */
#pragma once

#include "server/broker/topology/vhost.h"

struct policy_spec {
    struct amqp_bytes name, pattern;
    /* all, exchanges, queues, classic_queues, quorum_queues or streams; empty means all */
    struct amqp_bytes apply_to;
    int64_t priority;
    struct amqp_bytes definition; /* a table, such as {"max-length": 10} */
};

/* Changes nothing. Keys that only concern a cluster or storage tuning pass; unknown ones fail. */
bool policy_spec_check(const struct policy_spec *spec, struct amqp_error *error);
/* Creates or replaces it. */
bool vhost_put_policy(struct vhost *vhost, const struct policy_spec *spec,
                      struct amqp_error *error);
/* False if there is none. */
bool vhost_delete_policy(struct vhost *vhost, struct amqp_bytes name);
/* NULL if there is none. */
const struct policy_spec *vhost_policy_named(struct vhost *vhost, struct amqp_bytes name);

typedef void policy_visitor(void *context, const struct policy_spec *policy);

void vhost_each_policy(struct vhost *vhost, policy_visitor *visit, void *context);
