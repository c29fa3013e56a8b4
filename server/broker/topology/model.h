/* What the files of this folder share: the declared things, and the steps that make and unmake
 * them. An *_add puts a thing in memory, unchecked and unstored; a declare and a restore both end
 * there. */
#pragma once

#include "base/name_index.h"
#include "protocol/table.h"
#include "server/broker/topology/declare.h"
#include "server/broker/topology/header_index.h"
#include "server/broker/topology/key_tree.h"
#include "server/broker/topology/policy.h"
#include "server/broker/topology/topology.h"

/* The arguments of RESOURCE_FORMAT, which is how reply texts name a queue or an exchange. */
#define RESOURCE_FORMAT "%s '%.*s' in vhost '%.*s'"
#define RESOURCE_ARGS(resource)                                                                    \
    (resource).kind, BYTES_ARGS((resource).name), BYTES_ARGS((resource).vhost)

struct resource {
    const char *kind;
    struct amqp_bytes name, vhost;
};

struct topology {
    struct committer *committer;
    struct queues *queues;
    const struct broker_options *options;
    struct name_index vhosts, parameters;
    struct topology_counts counts;
    struct queue_churn churn;
    bool changed;   /* a stored change was made since `batch` was taken */
    bool syncing;   /* `batch` was not yet seen on disk */
    uint64_t batch; /* has the stored changes */
    bool unloading; /* things that go stay in the store */
    uint64_t routings;
    struct key_search search;
};

struct vhost {
    struct name_entry entry;
    struct topology *topology;
    uint64_t id; /* 0 until it is stored */
    struct vhost_spec spec;
    struct name_index queues, exchanges, bindings, policies[POLICY_KIND_COUNT];
    uint64_t queue_count; /* without the hidden ones */
    struct exchange *default_exchange;
    struct exchange *doomed; /* the exchanges that exchanges_sweep will delete */
};

/* The end of a binding: a member of a declared queue or of an exchange. */
struct destination {
    struct binding_list bindings;
    uint64_t routing; /* the last one that came here */
    bool is_exchange;
};

struct declared_queue {
    struct name_entry entry;
    struct destination destination;
    struct queue *queue; /* NULL until queue_start */
    struct queue_identity identity;
    struct amqp_bytes arguments;
    struct policy *policy, *operator_policy;
    struct queue_owner *owner;
    LIST_ENTRY(declared_queue) owner_link;
    struct amqp_bytes paused_groups; /* an array of keys */
    bool durable, quorum, paused, hidden;
    uint8_t bytes[]; /* the name and the arguments */
};

enum routing_kind { ROUTING_DIRECT, ROUTING_FANOUT, ROUTING_TOPIC, ROUTING_HEADERS, ROUTING_HASH };

struct exchange {
    struct name_entry entry;
    struct destination destination;
    struct vhost *vhost;
    uint64_t id; /* 0 if it is built in */
    struct exchange_spec spec;
    enum routing_kind kind;
    struct binding_list bindings; /* those that start here */
    struct key_tree keys;         /* the same, by key, for direct and topic routing */
    struct header_index headers;  /* the same for headers routing */
    struct policy *policy;
    bool has_alternate;
    struct amqp_bytes alternate;
    struct queue_identity identity; /* of either queue */
    struct queue *key_cache;        /* for x-message-deduplication, after exchange_start */
    struct queue *delay_queue;      /* for x-delayed-message, after exchange_start */
    uint64_t published_in, published_out;
    struct exchange *next_to_route;
    struct exchange *next_doomed;
    bool doomed;
    bool found_duplicate; /* in the last routing that came here */
};

struct binding {
    struct name_entry entry;
    uint64_t id; /* 0 unless it is stored */
    struct exchange *source;
    struct destination *destination;
    struct amqp_bytes routing_key, arguments;
    TAILQ_ENTRY(binding) source_link, destination_link, key_link;
    struct key_node *node;
    struct header_places *places;
    uint64_t weight, seed; /* for consistent hashing */
    uint8_t identity[];    /* its key in the vhost's index; holds the key and the arguments */
};

struct policy {
    struct name_entry entry;
    uint64_t id;
    struct policy_spec spec;
    struct pattern *pattern;
    unsigned subjects; /* enum policy_subject */
};

enum policy_subject { POLICY_EXCHANGES = 1, POLICY_CLASSIC_QUEUES = 2, POLICY_QUORUM_QUEUES = 4 };

static inline const struct exchange *as_exchange(const struct destination *destination) {
    return CONTAINER_OF(destination, struct exchange, destination);
}

static inline const struct queue_identity *as_queue(const struct destination *destination) {
    return &CONTAINER_OF(destination, struct declared_queue, destination)->identity;
}

/* names.c */
bool name_check(const char *kind, struct amqp_bytes name, struct amqp_error *error);
/* Fails for an "amq." name. */
bool name_check_unreserved(struct resource resource, struct amqp_error *error);
bool fail_not_found(struct resource resource, struct amqp_error *error);
bool fail_default_exchange(struct amqp_error *error);
struct resource queue_resource(const struct vhost *vhost, struct amqp_bytes name);
struct resource exchange_resource(const struct vhost *vhost, struct amqp_bytes name);
struct binding_spec binding_describe(const struct binding *binding);

/* vhosts.c. Adds the vhost, or changes the one of that name. */
struct vhost *vhost_add(struct topology *topology, const struct vhost_spec *spec);

/* queues.c */
struct declared_queue *queue_add(struct vhost *vhost, uint64_t id, const struct queue_spec *spec);
/* Chooses its policy and gives it its message queue. */
void queue_start(struct declared_queue *declared);
void queue_apply_policy(struct declared_queue *declared);
enum policy_subject queue_policy_subject(const struct declared_queue *declared);
/* Follow with exchanges_sweep. */
void queue_remove(struct declared_queue *declared);
struct declared_queue *queue_declaration(const struct queue *queue);

/* exchanges.c */
void exchanges_add_built_in(struct vhost *vhost);
struct exchange *exchange_add(struct vhost *vhost, uint64_t id, const struct exchange_spec *spec,
                              enum routing_kind kind);
/* Chooses its policy and, gives it its delay queue or its key cache. */
void exchange_start(struct exchange *exchange);
void exchange_apply_policy(struct exchange *exchange);
/* Deleting one exchange can take a chain of auto-delete ones along, however long, so they are
 * marked first and deleted in a loop. */
void exchange_doom(struct exchange *exchange);
void exchanges_sweep(struct vhost *vhost);

/* bindings.c. NULL if the binding exists. */
struct binding *binding_add(struct exchange *source, struct destination *destination,
                            const struct binding_spec *spec);
/* May doom sources: follow with exchanges_sweep. */
void bindings_remove_all(struct binding_list *bindings);
/* NULL if there is none that can be bound. */
struct destination *binding_find_destination(struct vhost *vhost, const struct binding_spec *spec);

/* policies.c. NULL if it is invalid. */
struct policy *policy_add(struct vhost *vhost, const struct policy_spec *spec,
                          struct amqp_error *error);
void policies_remove_all(struct vhost *vhost);
/* NULL if none applies. */
struct policy *policy_choose(struct vhost *vhost, enum policy_subject subject,
                             struct amqp_bytes name);
struct policy *operator_policy_choose(const struct declared_queue *declared);
/* Empty for NULL. */
struct amqp_bytes policy_definition(const struct policy *policy);

/* operator_policies.c */
bool operator_definition_check(struct amqp_bytes definition, struct amqp_error *error);
/* What holds when the operator policy and the ordinary one have the same key. */
struct amqp_value operator_merge(struct amqp_field imposed, struct amqp_value own);

/* parameters.c. It takes the place of one of that name. */
void parameter_add(struct topology *topology, uint64_t id, struct amqp_bytes fields);
void parameters_free(struct topology *topology);

/* records.c */
void record_parameter(struct topology *topology, uint64_t id, struct amqp_bytes parameter);
void record_vhost(struct vhost *vhost);
void record_policy(struct vhost *vhost, const struct policy *policy);
void record_exchange(const struct exchange *exchange);
void record_queue(const struct declared_queue *declared);
void record_binding(struct binding *binding);
/* Does nothing for id 0, or while the topology unloads. */
void record_delete(struct topology *topology, uint64_t id);
