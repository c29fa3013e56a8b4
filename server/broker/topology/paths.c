#include "server/broker/topology/paths.h"

#include <stdlib.h>

#include "base/memory.h"
#include "server/broker/topology/model.h"

struct search {
    struct vhost *vhost;
    uint64_t number; /* marks what was reached, as a routing does */
    struct destination **reached;
    size_t count, room;
    bool whole;
    path_visitor *visit;
    void *context;
};

/* `end` is NULL if it is missing. */
static void follow(struct search *search, struct path path, struct destination *end) {
    if (search->room == 0) {
        search->whole = false;
        return;
    }
    search->room--;
    path.missing = end == NULL;
    search->visit(search->context, &path);
    if (end != NULL && end->routing != search->number) {
        end->routing = search->number;
        search->reached[search->count++] = end;
    }
}

static void follow_to_exchange(struct search *search, struct path path) {
    struct exchange *exchange = vhost_exchange_named(search->vhost, path.destination);
    path.to_exchange = true;
    follow(search, path, exchange != NULL ? &exchange->destination : NULL);
}

static void leave_exchange(struct search *search, const struct exchange *exchange, size_t most) {
    struct binding *binding;
    TAILQ_FOREACH (binding, &exchange->bindings, source_link) {
        if (most-- == 0) {
            search->whole = false;
            break;
        }
        struct binding_spec spec = binding_describe(binding);
        follow(search,
               (struct path){PATH_BINDING, spec.source, spec.destination, spec.to_exchange,
                             .has_key = true, .key = spec.routing_key, .arguments = spec.arguments},
               binding->destination);
    }
    if (exchange->has_alternate)
        follow_to_exchange(search, (struct path){PATH_ALTERNATE, .source = exchange->spec.name,
                                                 .destination = exchange->alternate});
}

static void leave_queue(struct search *search, const struct declared_queue *declared) {
    const struct queue_settings *settings = queue_settings(declared->queue);
    if (!settings->has_dead_letter_exchange)
        return;
    struct path path = {PATH_DEAD_LETTER, declared->identity.name, settings->dead_letter_exchange,
                        .has_key = settings->has_dead_letter_key, .key = settings->dead_letter_key};
    if (path.destination.size > 0 || !path.has_key) {
        follow_to_exchange(search, path);
        return;
    }
    /* The default exchange and a key are a way to name a queue. */
    struct declared_queue *target = name_index_find(&search->vhost->queues, path.key);
    path.destination = path.key;
    path.has_key = false;
    follow(search, path, target != NULL ? &target->destination : NULL);
}

bool exchange_each_path(struct exchange *start, size_t most, path_visitor *visit, void *context) {
    struct search search = {
        .vhost = start->vhost,
        .number = ++start->vhost->topology->routings,
        .reached = must_calloc(most + 1, sizeof(struct destination *)),
        .room = most,
        .whole = true,
        .visit = visit,
        .context = context,
    };
    start->destination.routing = search.number;
    search.reached[search.count++] = &start->destination;
    for (size_t i = 0; i < search.count; i++) {
        struct destination *next = search.reached[i];
        if (next->is_exchange)
            leave_exchange(&search, as_exchange(next), most / 2);
        else
            leave_queue(&search, CONTAINER_OF(next, struct declared_queue, destination));
    }
    free(search.reached);
    return search.whole;
}
