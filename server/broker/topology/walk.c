#include "server/broker/topology/walk.h"

#include <stdlib.h>

#include "base/memory.h"
#include "server/broker/topology/model.h"

struct walk {
    struct walk_scope scope;
    struct walk_plan plan;
    struct name_cursor vhosts;
    /* Within one vhost. `entered` has that vhost alone, and so tells whether it is still there. */
    struct name_cursor queues, exchanges, bindings, entered;
};

struct walk *walk_new(struct topology *topology, struct walk_scope scope, struct walk_plan plan) {
    struct walk *walk = must_malloc(sizeof *walk);
    *walk = (struct walk){.scope = scope, .plan = plan};
    if (scope.only != NULL)
        name_cursor_open_one(&walk->vhosts, &topology->vhosts, &scope.only->entry);
    else
        name_cursor_open(&walk->vhosts, &topology->vhosts);
    return walk;
}

void walk_free(struct walk *walk) {
    if (walk == NULL)
        return;
    name_cursor_close(&walk->vhosts);
    name_cursor_close(&walk->queues);
    name_cursor_close(&walk->exchanges);
    name_cursor_close(&walk->bindings);
    name_cursor_close(&walk->entered);
    free(walk);
}

static void enter(struct walk *walk, struct vhost *vhost) {
    const struct walk_plan *plan = &walk->plan;
    if (walk->scope.includes != NULL &&
        !walk->scope.includes(walk->scope.context, vhost->spec.name))
        return;
    name_cursor_open_one(&walk->entered, &vhost->topology->vhosts, &vhost->entry);
    if (plan->queue != NULL)
        name_cursor_open(&walk->queues, &vhost->queues);
    if (plan->exchange != NULL)
        name_cursor_open(&walk->exchanges, &vhost->exchanges);
    if (plan->binding != NULL)
        name_cursor_open(&walk->bindings, &vhost->bindings);
    if (plan->enter != NULL)
        plan->enter(plan->context, vhost);
}

/* False if there is nothing left. */
static bool visit_next(struct walk *walk) {
    const struct walk_plan *plan = &walk->plan;
    void *next;
    if ((next = name_cursor_take(&walk->queues)) != NULL) {
        const struct declared_queue *declared = next;
        if (!declared->hidden)
            plan->queue(plan->context, declared->queue);
    } else if ((next = name_cursor_take(&walk->exchanges)) != NULL) {
        plan->exchange(plan->context, next);
    } else if ((next = name_cursor_take(&walk->bindings)) != NULL) {
        const struct binding *binding = next;
        struct binding_spec spec = binding_describe(binding);
        plan->binding(plan->context, &spec, binding->id != 0);
    } else if ((next = name_cursor_take(&walk->entered)) != NULL) {
        if (plan->leave != NULL)
            plan->leave(plan->context, next);
    } else if ((next = name_cursor_take(&walk->vhosts)) != NULL) {
        enter(walk, next);
    }
    return next != NULL;
}

bool walk_step(struct walk *walk, size_t count) {
    while (count-- > 0) {
        if (!visit_next(walk))
            return true;
    }
    return false;
}

static bool are_many(const struct binding_list *list, bool of_source) {
    const struct binding *binding = TAILQ_FIRST(list);
    for (size_t i = 0; binding != NULL && i < WALK_STEP_SIZE; i++)
        binding =
            of_source ? TAILQ_NEXT(binding, source_link) : TAILQ_NEXT(binding, destination_link);
    return binding != NULL;
}

bool many_bindings_start_at(const struct exchange *exchange) {
    return are_many(&exchange->bindings, true);
}

bool many_bindings_end_at_exchange(const struct exchange *exchange) {
    return are_many(&exchange->destination.bindings, false);
}

bool many_bindings_end_at_queue(const struct queue *queue) {
    return are_many(&queue_declaration(queue)->destination.bindings, false);
}
