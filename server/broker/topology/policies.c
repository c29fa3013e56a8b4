/* Keeping policies, and choosing among them. What their keys mean is in queue_arguments.c. */
#include <stdlib.h>

#include "base/memory.h"
#include "server/broker/topology/arguments.h"
#include "server/broker/topology/pattern.h"

static const struct scope {
    const char *name;
    unsigned subjects;
} scopes[] = {
    {"all", POLICY_EXCHANGES | POLICY_CLASSIC_QUEUES | POLICY_QUORUM_QUEUES},
    {"exchanges", POLICY_EXCHANGES},
    {"queues", POLICY_CLASSIC_QUEUES | POLICY_QUORUM_QUEUES},
    {"classic_queues", POLICY_CLASSIC_QUEUES},
    {"quorum_queues", POLICY_QUORUM_QUEUES},
    {"streams", 0},
};

static const struct scope *find_scope(struct amqp_bytes apply_to, struct amqp_error *error) {
    for (size_t i = 0; i < ARRAY_COUNT(scopes); i++)
        if (apply_to.size == 0 || bytes_are(apply_to, scopes[i].name))
            return &scopes[i];
    amqp_fail(error, AMQP_PRECONDITION_FAILED,
              "apply-to '%.*s' unrecognised; should be one of: 'queues', 'classic_queues', "
              "'quorum_queues', 'streams', 'exchanges', or 'all'",
              BYTES_ARGS(apply_to));
    return NULL;
}

bool policy_spec_check(const struct policy_spec *spec, struct amqp_error *error) {
    if (!name_check("policy", spec->name, error) || find_scope(spec->apply_to, error) == NULL)
        return false;
    if (spec->definition.size == 0)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED, "no policy provided");
    if (spec->definition.size > ARGUMENTS_SIZE_MAX)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                         "a policy's definition has at most %d bytes", ARGUMENTS_SIZE_MAX);
    if ((spec->kind == POLICY_OPERATOR && !operator_definition_check(spec->definition, error)) ||
        !policy_definition_check(spec->definition, error))
        return false;
    struct pattern *pattern = pattern_new(spec->pattern, error);
    bool compiles = pattern != NULL;
    pattern_free(pattern);
    return compiles;
}

static void policy_free(struct policy *policy) {
    pattern_free(policy->pattern);
    bytes_free(policy->spec.name);
    bytes_free(policy->spec.pattern);
    bytes_free(policy->spec.definition);
    free(policy);
}

static struct policy *policy_new(const struct policy_spec *spec, struct amqp_error *error) {
    const struct scope *scope = find_scope(spec->apply_to, error);
    struct pattern *pattern = scope != NULL ? pattern_new(spec->pattern, error) : NULL;
    if (pattern == NULL)
        return NULL;
    struct policy *policy = must_calloc(1, sizeof *policy);
    policy->spec = (struct policy_spec){
        .name = bytes_copy(spec->name),
        .pattern = bytes_copy(spec->pattern),
        .apply_to = bytes_of(scope->name),
        .priority = spec->priority,
        .definition = bytes_copy(spec->definition),
        .kind = spec->kind,
    };
    policy->pattern = pattern;
    policy->subjects = scope->subjects;
    if (spec->kind == POLICY_OPERATOR)
        policy->subjects &= ~(unsigned)POLICY_EXCHANGES;
    return policy;
}

static void enlist(struct vhost *vhost, struct policy *policy) {
    name_index_add(&vhost->policies[policy->spec.kind], &policy->entry, policy->spec.name);
    vhost->topology->counts.policies++;
}

static void delist(struct vhost *vhost, struct policy *policy) {
    name_index_remove(&vhost->policies[policy->spec.kind], &policy->entry);
    vhost->topology->counts.policies--;
}

struct policy *policy_add(struct vhost *vhost, const struct policy_spec *spec,
                          struct amqp_error *error) {
    struct policy *policy = policy_new(spec, error);
    if (policy != NULL)
        enlist(vhost, policy);
    return policy;
}

void policies_remove_all(struct vhost *vhost) {
    for (enum policy_kind kind = 0; kind < POLICY_KIND_COUNT; kind++) {
        for (struct policy *policy; (policy = name_index_first(&vhost->policies[kind])) != NULL;) {
            delist(vhost, policy);
            record_delete(vhost->topology, policy->id);
            policy_free(policy);
        }
    }
}

/* Whether `policy` applies and goes before `best`. Names break ties, as after a restart. */
static bool wins(struct policy *policy, const struct policy *best, enum policy_subject subject,
                 struct amqp_bytes name) {
    if ((policy->subjects & subject) == 0)
        return false;
    bool outranks =
        best == NULL || policy->spec.priority > best->spec.priority ||
        (policy->spec.priority == best->spec.priority &&
         strcmp((const char *)policy->spec.name.data, (const char *)best->spec.name.data) < 0);
    return outranks && pattern_matches(policy->pattern, name);
}

/* `ignored` may be NULL. */
static struct policy *choose(const struct name_index *policies, const struct policy *ignored,
                             enum policy_subject subject, struct amqp_bytes name) {
    struct policy *policy, *best = NULL;
    NAME_INDEX_FOREACH (policy, policies)
        if (policy != ignored && wins(policy, best, subject, name))
            best = policy;
    return best;
}

struct policy *policy_choose(struct vhost *vhost, enum policy_subject subject,
                             struct amqp_bytes name) {
    return choose(&vhost->policies[POLICY_ORDINARY], NULL, subject, name);
}

struct policy *operator_policy_choose(const struct declared_queue *declared) {
    return choose(&declared->identity.vhost->policies[POLICY_OPERATOR], NULL,
                  queue_policy_subject(declared), declared->identity.name);
}

struct amqp_bytes policy_definition(const struct policy *policy) {
    return policy != NULL ? policy->spec.definition : (struct amqp_bytes){0};
}

static struct policy *policy_of(const struct declared_queue *queue, enum policy_kind kind) {
    return kind == POLICY_OPERATOR ? queue->operator_policy : queue->policy;
}

/* Either may be NULL. Only what had the old policy, or is won by the added one, chooses again. */
static void replace(struct vhost *vhost, struct policy *old, struct policy *added) {
    if (old != NULL)
        delist(vhost, old);
    if (added != NULL)
        enlist(vhost, added);
    struct declared_queue *queue;
    NAME_INDEX_FOREACH (queue, &vhost->queues)
        if ((old != NULL && policy_of(queue, old->spec.kind) == old) ||
            (added != NULL && wins(added, policy_of(queue, added->spec.kind),
                                   queue_policy_subject(queue), queue->identity.name)))
            queue_apply_policy(queue);
    struct exchange *exchange;
    NAME_INDEX_FOREACH (exchange, &vhost->exchanges)
        if ((old != NULL && exchange->policy == old) ||
            (added != NULL && wins(added, exchange->policy, POLICY_EXCHANGES, exchange->spec.name)))
            exchange_apply_policy(exchange);
    if (old != NULL)
        policy_free(old);
}

bool vhost_put_policy(struct vhost *vhost, const struct policy_spec *spec,
                      struct amqp_error *error) {
    struct policy *old = name_index_find(&vhost->policies[spec->kind], spec->name);
    struct topology_counts more = {.policies = old == NULL};
    if (!policy_spec_check(spec, error) || !topology_has_room(vhost->topology, more, error))
        return false;
    struct policy *policy = policy_new(spec, error);
    if (policy == NULL)
        return false;
    policy->id = old != NULL ? old->id : commit_new_id(vhost->topology->committer);
    record_policy(vhost, policy);
    replace(vhost, old, policy);
    return true;
}

bool vhost_delete_policy(struct vhost *vhost, enum policy_kind kind, struct amqp_bytes name) {
    struct policy *policy = name_index_find(&vhost->policies[kind], name);
    if (policy == NULL)
        return false;
    record_delete(vhost->topology, policy->id);
    replace(vhost, policy, NULL);
    return true;
}

const struct policy_spec *vhost_policy_named(struct vhost *vhost, enum policy_kind kind,
                                             struct amqp_bytes name) {
    const struct policy *policy = name_index_find(&vhost->policies[kind], name);
    return policy != NULL ? &policy->spec : NULL;
}

void vhost_each_policy(struct vhost *vhost, enum policy_kind kind, policy_visitor *visit,
                       void *context) {
    struct policy *policy;
    NAME_INDEX_FOREACH (policy, &vhost->policies[kind])
        visit(context, &policy->spec);
}

struct policy_preview {
    struct policy *added;
    policy_change_visitor *visit;
    void *context;
};

static void preview_one(const struct policy_preview *preview, const struct vhost *vhost,
                        const struct policy *before, enum policy_subject subject,
                        struct amqp_bytes name) {
    const struct policy_spec *spec = &preview->added->spec;
    bool is_replaced = before != NULL && bytes_equal(before->spec.name, spec->name);
    const struct policy *after = before;
    if (is_replaced)
        after = choose(&vhost->policies[spec->kind], before, subject, name);
    if (wins(preview->added, after, subject, name))
        after = preview->added;
    bool is_restated = is_replaced && after == preview->added &&
                       value_equivalent((struct amqp_value){'F', before->spec.definition},
                                        (struct amqp_value){'F', after->spec.definition});
    if (after == before || is_restated)
        return;
    preview->visit(preview->context, &(struct policy_change){subject == POLICY_EXCHANGES, name,
                                                             before != NULL ? &before->spec : NULL,
                                                             after != NULL ? &after->spec : NULL});
}

struct policy_preview *policy_preview_new(const struct policy_spec *spec,
                                          policy_change_visitor *visit, void *context,
                                          struct amqp_error *error) {
    struct policy *added = policy_spec_check(spec, error) ? policy_new(spec, error) : NULL;
    if (added == NULL)
        return NULL;
    struct policy_preview *preview = must_malloc(sizeof *preview);
    *preview = (struct policy_preview){added, visit, context};
    return preview;
}

void policy_preview_free(struct policy_preview *preview) {
    policy_free(preview->added);
    free(preview);
}

void policy_preview_queue(const struct policy_preview *preview, const struct queue *queue) {
    const struct declared_queue *declared = queue_declaration(queue);
    preview_one(preview, declared->identity.vhost, policy_of(declared, preview->added->spec.kind),
                queue_policy_subject(declared), declared->identity.name);
}

void policy_preview_exchange(const struct policy_preview *preview,
                             const struct exchange *exchange) {
    if (exchange != exchange->vhost->default_exchange &&
        preview->added->spec.kind == POLICY_ORDINARY)
        preview_one(preview, exchange->vhost, exchange->policy, POLICY_EXCHANGES,
                    exchange->spec.name);
}
