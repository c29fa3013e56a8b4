/* Policies give settings to the queues and exchanges whose names match, those that exist included.
 * Of the policies that match a name, the one of highest priority applies, alone.
 *
 * Operator policies are chosen in the same way, for queues only, and cap the ordinary one. */
#pragma once

#include "server/broker/topology/vhost.h"

struct exchange;
struct queue;

enum policy_kind { POLICY_ORDINARY, POLICY_OPERATOR, POLICY_KIND_COUNT };

struct policy_spec {
    struct amqp_bytes name, pattern;
    /* all, exchanges, queues, classic_queues, quorum_queues or streams; empty means all */
    struct amqp_bytes apply_to;
    int64_t priority;
    struct amqp_bytes definition; /* a table, such as {"max-length": 10} */
    enum policy_kind kind;
};

/* Changes nothing. Keys that only concern a cluster or storage tuning pass; unknown ones fail. */
bool policy_spec_check(const struct policy_spec *spec, struct amqp_error *error);
/* Creates or replaces it. */
bool vhost_put_policy(struct vhost *vhost, const struct policy_spec *spec,
                      struct amqp_error *error);
/* False if there is none. */
bool vhost_delete_policy(struct vhost *vhost, enum policy_kind kind, struct amqp_bytes name);
/* NULL if there is none. */
const struct policy_spec *vhost_policy_named(struct vhost *vhost, enum policy_kind kind,
                                             struct amqp_bytes name);

typedef void policy_visitor(void *context, const struct policy_spec *policy);

void vhost_each_policy(struct vhost *vhost, enum policy_kind kind, policy_visitor *visit,
                       void *context);

/* Appends the keys that hold for a queue under both. Either may be NULL. */
void policies_merge(struct buffer *definition, const struct policy_spec *policy,
                    const struct policy_spec *operator_policy);
/* Whether wqd gives a meaning to a queue argument of that name. */
bool queue_argument_is_known(struct amqp_bytes name);

struct policy_change {
    bool of_exchange;
    struct amqp_bytes name;
    const struct policy_spec *before, *after; /* NULL for no policy */
};

typedef void policy_change_visitor(void *context, const struct policy_change *change);

/* Tells what vhost_put_policy would change, one thing at a time, and changes nothing. */
struct policy_preview;

/* NULL if `spec` is invalid. */
struct policy_preview *policy_preview_new(const struct policy_spec *spec,
                                          policy_change_visitor *visit, void *context,
                                          struct amqp_error *error);
void policy_preview_free(struct policy_preview *preview);
/* Each calls `visit` if that thing would change. */
void policy_preview_queue(const struct policy_preview *preview, const struct queue *queue);
void policy_preview_exchange(const struct policy_preview *preview, const struct exchange *exchange);
