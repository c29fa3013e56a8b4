/* Finding a message's targets. Each routing has a number, and marks what it reaches with it: that
 * ends cycles and drops duplicates with no set to search or clear. */
#include <math.h>

#include "base/memory.h"
#include "server/broker/queue/dedup_key.h"
#include "server/broker/queue/key_cache.h"
#include "server/broker/topology/arguments.h"
#include "server/broker/topology/matching.h"
#include "server/broker/topology/paths.h"

struct routing {
    struct vhost *vhost;
    const struct route *route;
    struct amqp_bytes copied_keys; /* the CC array */
    struct targets *targets;
    uint64_t number;
    bool due;                 /* the message has had its delay */
    struct exchange *pending; /* reached, and not yet routed through */
    struct exchange
        *keyed;   /* routed through, and with a cache for the message's key; latest first */
    bool matched; /* the current exchange found a binding */
};

static void add_target(struct targets *targets, struct target target) {
    targets->items =
        array_grow(targets->items, targets->count, &targets->capacity, sizeof *targets->items);
    targets->items[targets->count++] = target;
}

static void reach(struct routing *routing, struct destination *end) {
    routing->matched = true;
    if (end->routing == routing->number)
        return;
    end->routing = routing->number;
    if (end->is_exchange) {
        struct exchange *exchange = CONTAINER_OF(end, struct exchange, destination);
        exchange->next_to_route = routing->pending;
        routing->pending = exchange;
    } else {
        struct queue *queue = CONTAINER_OF(end, struct declared_queue, destination)->queue;
        add_target(routing->targets, (struct target){.queue = queue});
    }
}

static void reach_match(void *routing, struct binding *binding) {
    reach(routing, binding->destination);
}

/* A message may name one key thousands of times, in CC. */
static void reach_bound(struct routing *routing, struct key_node *node) {
    if (node->routing == routing->number)
        return;
    node->routing = routing->number;
    struct binding *binding;
    TAILQ_FOREACH (binding, &node->bindings, key_link)
        reach(routing, binding->destination);
}

static void route_key(struct routing *routing, struct exchange *exchange, struct amqp_bytes key) {
    if (exchange == routing->vhost->default_exchange) {
        struct declared_queue *declared = name_index_find(&routing->vhost->queues, key);
        if (declared != NULL)
            reach(routing, &declared->destination);
    } else if (exchange->kind == ROUTING_DIRECT) {
        struct key_node *node = key_tree_find_direct(&exchange->keys, key);
        if (node != NULL)
            reach_bound(routing, node);
    } else {
        struct key_search *search = &routing->vhost->topology->search;
        key_tree_match_topic(&exchange->keys, key, search);
        for (size_t i = 0; i < search->reached.count; i++)
            reach_bound(routing, search->reached.items[i]);
    }
}

static void route_keys(struct routing *routing, struct exchange *exchange, struct amqp_bytes keys) {
    struct amqp_value key;
    for (struct cursor cursor = cursor_over(keys); cursor.left > 0 && array_next(&cursor, &key);)
        if (key.type == 'S')
            route_key(routing, exchange, key.bytes);
}

static void follow_bindings(struct routing *routing, struct exchange *exchange) {
    const struct route *route = routing->route;
    struct binding *binding;
    switch (exchange->kind) {
    case ROUTING_DIRECT:
    case ROUTING_TOPIC:
        route_key(routing, exchange, route->routing_key);
        if (!route->ignore_cc) {
            route_keys(routing, exchange, routing->copied_keys);
            route_keys(routing, exchange, route->hidden_keys);
        }
        break;
    case ROUTING_FANOUT:
        TAILQ_FOREACH (binding, &exchange->bindings, source_link)
            reach(routing, binding->destination);
        break;
    case ROUTING_HEADERS:
        header_index_match(&exchange->headers, route->headers, reach_match, routing);
        break;
    case ROUTING_HASH:
        binding = hash_choose(exchange, route);
        if (binding != NULL)
            reach(routing, binding->destination);
        break;
    }
}

/* The `x-delay` header in milliseconds; 0 if it is no positive number. */
static uint64_t delay_of(struct amqp_bytes headers) {
    struct amqp_value value;
    struct amqp_bytes text;
    int64_t delay;
    double real;
    if (!table_find(headers, "x-delay", &value))
        return 0;
    if (value_to_integer(value, &delay) ||
        (value_to_text(value, &text) && text_to_integer(text, &delay)))
        return delay > 0 ? (uint64_t)delay : 0;
    /* A computed delay often has a fraction. Rounding it up keeps the message from being early. */
    bool is_number = value_to_double(value, &real) ||
                     (value_to_text(value, &text) && text_to_double(text, &real));
    if (is_number && real > 0)
        return real < 0x1p63 ? (uint64_t)ceil(real) : INT64_MAX;
    return 0;
}

/* Where it can, it leaves the question to the enqueueing. By then the key's page is in memory, and
 * an earlier message with that key may have left its transaction. */
static bool is_known_duplicate(struct routing *routing, struct exchange *exchange) {
    struct key_hash key;
    if (exchange->key_cache == NULL || !dedup_key_in(routing->route->headers, &key))
        return false;
    bool leads = routing->keyed == NULL && routing->pending == NULL &&
                 routing->targets->count == 0 && !exchange->has_alternate;
    routing->targets->first_cache_leads |= leads;
    exchange->found_duplicate = !leads && key_cache_has(exchange->key_cache, key);
    exchange->next_to_route = routing->keyed;
    routing->keyed = exchange;
    routing->targets->cache_count++;
    return exchange->found_duplicate;
}

static void add_key_caches(const struct routing *routing) {
    struct targets *targets = routing->targets;
    uint64_t ttl_ms = positive_number(routing->route->headers, "x-cache-ttl");
    for (size_t i = 0; i < targets->cache_count; i++)
        add_target(targets, (struct target){0});
    for (struct exchange *exchange = routing->keyed; exchange != NULL;
         exchange = exchange->next_to_route)
        targets->items[--targets->count] = (struct target){
            exchange->key_cache, .key_ttl_ms = ttl_ms, .is_duplicate = exchange->found_duplicate};
}

static void empty(struct targets *targets) {
    *targets = (struct targets){targets->items, .capacity = targets->capacity};
}

static void route_through(struct routing *routing, struct exchange *exchange) {
    uint64_t delay_ms =
        exchange->delay_queue != NULL && !routing->due ? delay_of(routing->route->headers) : 0;
    if (delay_ms > 0) {
        add_target(routing->targets,
                   (struct target){.queue = exchange->delay_queue, .delay_ms = delay_ms});
        return;
    }
    routing->matched = false;
    if (!is_known_duplicate(routing, exchange))
        follow_bindings(routing, exchange);
    if (routing->matched || !exchange->has_alternate)
        return;
    struct exchange *alternate = vhost_exchange_named(routing->vhost, exchange->alternate);
    if (alternate != NULL && alternate != routing->vhost->default_exchange)
        reach(routing, &alternate->destination);
}

static void find_targets(struct exchange *start, const struct route *route, bool due,
                         struct targets *targets) {
    empty(targets);
    struct routing routing = {
        .vhost = start->vhost,
        .route = route,
        .targets = targets,
        .number = ++start->vhost->topology->routings,
        .due = due,
    };
    struct amqp_value copied;
    if (route->headers.size > 0 && table_find(route->headers, "CC", &copied) && copied.type == 'A')
        routing.copied_keys = copied.bytes;

    reach(&routing, &start->destination);
    while (routing.pending != NULL) {
        struct exchange *exchange = routing.pending;
        routing.pending = exchange->next_to_route;
        route_through(&routing, exchange);
    }
    if (routing.keyed != NULL)
        add_key_caches(&routing);
}

static void route_from(struct exchange *start, const struct route *route, bool due,
                       struct targets *targets) {
    find_targets(start, route, due, targets);
    for (size_t i = 0; i < targets->count; i++)
        start->published_out += targets->items[i].delay_ms == 0;
}

bool vhost_route(struct vhost *vhost, struct amqp_bytes exchange, const struct route *route,
                 struct targets *targets) {
    empty(targets);
    struct exchange *start = vhost_exchange_named(vhost, exchange);
    if (start == NULL)
        return false;
    start->published_in++;
    route_from(start, route, false, targets);
    return true;
}

void exchange_route_due(struct exchange *exchange, const struct route *route,
                        struct targets *targets) {
    route_from(exchange, route, true, targets);
}

void exchange_try_route(struct exchange *start, const struct route *route, bool after_delay,
                        struct targets *targets) {
    find_targets(start, route, after_delay, targets);
}
