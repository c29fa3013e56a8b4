/* The queues, exchanges and bindings of a vhost, for AMQP and HTTP alike. Errors have RabbitMQ's
 * codes and texts. The caller checks permissions before, and topology_needs_sync after.
 *
 * Each *_spec_check changes nothing and says whether the thing could be declared as new, limits
 * aside, so that an import can check a whole file before it applies any of it. */
#pragma once

#include "server/broker/topology/vhost.h"

/* Declare, delete, bind and unbind ignore CR and LF in names; call this before them. The result is
 * `name` itself or lies in `space`. */
struct amqp_bytes name_without_line_breaks(struct amqp_bytes name, uint8_t space[NAME_SIZE_MAX]);
/* `prefix` and 22 random characters, in `space`. A server-named queue's prefix is "amq.gen-". */
struct amqp_bytes name_generate(const char *prefix, uint8_t space[NAME_SIZE_MAX]);
/* Whether it starts with "amq.". */
bool name_is_reserved(struct amqp_bytes name);

enum delete_condition {
    DELETE_IF_UNUSED = 1,
    DELETE_IF_EMPTY = 2,     /* queues only */
    DELETE_IF_EXCLUSIVE = 4, /* queues only: an operator may delete a connection's own queue */
};

/* Queues */

/* A connection embeds one, zeroed but for `context`. Callers without a connection pass NULL. */
struct queue_owner {
    void *context;
    LIST_HEAD(, declared_queue) queues;
};

/* Deletes its exclusive queues. Close the connection's channels first. Harmless when repeated. */
void queue_owner_release(struct queue_owner *owner);
/* Deletes all but a few of them, in bulk steps. Returns whether it has. */
bool queue_owner_prepare_release(struct queue_owner *owner);

struct queue_spec {
    struct amqp_bytes name; /* not empty */
    struct amqp_bytes arguments;
    bool durable, exclusive, auto_delete;
    bool server_named; /* the name may start with "amq." */
};

/* `vhost` need not exist yet. */
bool queue_spec_check(const struct vhost_spec *vhost, const struct queue_spec *spec,
                      struct amqp_error *error);
/* Creates the queue, or checks that it is equivalent and touches it. NULL on failure. */
struct queue *vhost_declare_queue(struct vhost *vhost, const struct queue_spec *spec,
                                  struct queue_owner *owner, struct amqp_error *error);
/* For passive declare (follow with queue_touch), consume, get and purge: 404 if it is missing or
 * hidden, 405 if it is another connection's. vhost_queue_named checks neither. */
struct queue *vhost_find_queue(struct vhost *vhost, struct amqp_bytes name,
                               const struct queue_owner *owner, struct amqp_error *error);
/* A missing queue is no error. `conditions` is a set of enum delete_condition. */
bool vhost_delete_queue(struct vhost *vhost, struct amqp_bytes name, unsigned conditions,
                        const struct queue_owner *owner, uint64_t *ready_count,
                        struct amqp_error *error);

#define DIRECT_REPLY_TO "amq.rabbitmq.reply-to"

/* A transient queue named DIRECT_REPLY_TO "." and random characters, which only the default
 * exchange and vhost_queue_named can find. It goes with its consumer, or with `owner`. */
struct queue *vhost_declare_reply_queue(struct vhost *vhost, struct queue_owner *owner);

/* Stops or resumes deliveries, across restarts too. */
void queue_set_paused(struct queue *queue, bool paused);

enum { PAUSED_GROUPS_MAX = 1000 };

/* The same for one group, which need not have messages yet. The empty key is that of the messages
 * which are in none. */
bool queue_set_group_paused(struct queue *queue, struct amqp_bytes key, bool paused,
                            struct amqp_error *error);

struct policy_spec;

struct queue_description {
    struct queue_spec spec;
    const char *type;                 /* "classic" or "quorum" */
    const struct queue_owner *owner;  /* NULL unless it is exclusive */
    const struct policy_spec *policy; /* NULL if none applies */
    const struct policy_spec *operator_policy;
    bool paused, hidden;
};

struct queue_description queue_describe(const struct queue *queue);
const char *queue_type_name(bool quorum);

typedef void queue_visitor(void *context, struct queue *queue);

/* Leaves out the hidden ones. */
void vhost_each_queue(struct vhost *vhost, queue_visitor *visit, void *context);

/* Exchanges */

struct exchange_spec {
    struct amqp_bytes name, type, arguments;
    bool durable, auto_delete, internal;
};

/* Refuses the built-in names; an import skips the exchanges that exist or are built in. */
bool exchange_spec_check(struct amqp_bytes vhost_name, const struct exchange_spec *spec,
                         struct amqp_error *error);
/* The built-in exchange of that name that every vhost has, "" included, or NULL. */
const struct exchange_spec *exchange_built_in(struct amqp_bytes name);
/* Creates the exchange, or checks that it is equivalent. */
bool vhost_declare_exchange(struct vhost *vhost, const struct exchange_spec *spec,
                            struct amqp_error *error);
/* NULL if there is none. The default exchange has the empty name. */
struct exchange *vhost_exchange_named(struct vhost *vhost, struct amqp_bytes name);
/* For a passive declare: 403 for the default exchange, 404 if it is missing. */
struct exchange *vhost_find_exchange(struct vhost *vhost, struct amqp_bytes name,
                                     struct amqp_error *error);
/* 404 if it is missing, 403 if it is internal. Costs nothing for the default exchange. */
bool vhost_check_publish(struct vhost *vhost, struct amqp_bytes exchange, struct amqp_error *error);
/* A missing exchange is no error. */
bool vhost_delete_exchange(struct vhost *vhost, struct amqp_bytes name, unsigned conditions,
                           struct amqp_error *error);

struct exchange_description {
    struct exchange_spec spec;
    struct vhost *vhost;
    const struct policy_spec *policy; /* NULL if none applies */
    bool built_in;
    uint64_t published_in;  /* messages routed from here */
    uint64_t published_out; /* the copies of them that reached queues */
    uint64_t delayed;       /* held back now */
};

struct exchange_description exchange_describe(const struct exchange *exchange);
/* Counts the duplicates that it drops. NULL unless it is an x-message-deduplication exchange. */
struct queue *exchange_key_cache(const struct exchange *exchange);
/* Holds what it delays. NULL unless it is an x-delayed-message exchange. */
struct queue *exchange_delay_queue(const struct exchange *exchange);

typedef void exchange_visitor(void *context, struct exchange *exchange);

/* The built-in ones come first. */
void vhost_each_exchange(struct vhost *vhost, exchange_visitor *visit, void *context);
/* "direct", "fanout" and so on; NULL past the last. */
const char *exchange_type_name(size_t index);
bool exchange_type_check(struct amqp_bytes type, struct amqp_error *error);

/* Bindings */

struct binding_spec {
    struct amqp_bytes source, destination, routing_key, arguments;
    bool to_exchange;
};

/* `source` describes the source exchange, which need not exist yet. */
bool binding_spec_check(const struct exchange_spec *source, const struct binding_spec *spec,
                        struct amqp_error *error);
/* Binding twice is binding once. The order of the arguments does not matter. */
bool vhost_bind(struct vhost *vhost, const struct binding_spec *spec,
                const struct queue_owner *owner, struct amqp_error *error);
/* Fails only for the default exchange. */
bool vhost_unbind(struct vhost *vhost, const struct binding_spec *spec, struct amqp_error *error);
bool vhost_has_binding(struct vhost *vhost, const struct binding_spec *spec);

/* `binding->arguments` are sorted by name. No visitor sees the default exchange's implied bindings.
 * `stored` says that both ends outlive a restart. */
typedef void binding_visitor(void *context, const struct binding_spec *binding, bool stored);

void vhost_each_binding(struct vhost *vhost, binding_visitor *visit, void *context);
void queue_each_binding(const struct queue *queue, binding_visitor *visit, void *context);
void exchange_each_binding_from(struct exchange *exchange, binding_visitor *visit, void *context);
void exchange_each_binding_to(struct exchange *exchange, binding_visitor *visit, void *context);
