#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "server/api/listing.h"
#include "server/api/principal.h"
#include "server/api/routes/table.h"
#include "server/definitions/specs.h"

static void put_uri_encoded(struct buffer *out, struct amqp_bytes text, bool space_as_plus) {
    char *encoded = evhttp_uriencode(text.size > 0 ? (const char *)text.data : "",
                                     (ev_ssize_t)text.size, space_as_plus);
    for (const char *next = encoded; *next != '\0'; next++) {
        if (*next == '~')
            put_bytes(out, bytes_of("%7E"));
        else
            put_u8(out, (uint8_t)*next);
    }
    free(encoded);
}

/* What tells apart the bindings between two things: "~", "KEY" or "KEY~HASH_OF_ARGUMENTS". */
static struct buffer properties_key_of(const struct binding_spec *binding) {
    struct buffer key = {0};
    put_uri_encoded(&key, binding->routing_key, true);
    if (binding->arguments.size > 0) {
        char hash[24];
        snprintf(hash, sizeof hash, "~%016" PRIx64, key_hash_of(binding->arguments).low);
        put_bytes(&key, bytes_of(hash));
    } else if (key.size == 0) {
        put_u8(&key, '~');
    }
    return key;
}

static void add_binding(void *context, const struct binding_spec *binding, bool stored) {
    (void)stored;
    struct listing *listing = context;
    struct buffer key = properties_key_of(binding);
    write_binding(&listing->table, binding);
    table_put_text(&listing->table, "properties_key", buffer_bytes(&key));
    buffer_free(&key);
    listing_add_alias(listing, binding->destination);
    listing_add_alias(listing, binding->routing_key);
    listing_add_here(listing, binding->source);
}

static struct binding_spec implied_binding(const struct queue *queue) {
    struct amqp_bytes name = queue_identity(queue)->name;
    return (struct binding_spec){.destination = name, .routing_key = name};
}

static void add_implied_binding(void *context, struct queue *queue) {
    struct binding_spec binding = implied_binding(queue);
    add_binding(context, &binding, false);
}

static struct listing *new_listing(struct request *request) {
    struct listing *listing = listing_new(request, NULL);
    listing->vhost = request->vhost;
    listing->keep_order = true;
    return listing;
}

static bool list_bindings(struct request *request) {
    struct listing *listing = new_listing(request);
    listing_walk(listing, (struct walk_plan){.queue = add_implied_binding, .binding = add_binding});
    return listing_reply(listing);
}

static void add_binding_if_to(void *context, const struct binding_spec *binding, bool stored) {
    const struct request *request = ((struct listing *)context)->request;
    bool to_exchange = request->route->subject == SUBJECT_EXCHANGE;
    if (binding->to_exchange == to_exchange &&
        bytes_equal(binding->destination,
                    request_variable(request, to_exchange ? "exchange" : "queue")))
        add_binding(context, binding, stored);
}

/* A monitor asks for the bindings of each queue that it has listed, and one may be gone by then. */
static bool list_queue_bindings(struct request *request) {
    struct listing *listing = new_listing(request);
    request->queue = vhost_queue_named(request->vhost, request_variable(request, "queue"));
    if (request->queue == NULL || queue_describe(request->queue).hidden)
        return listing_reply(listing);
    add_implied_binding(listing, request->queue);
    if (many_bindings_end_at_queue(request->queue))
        listing_walk(listing, (struct walk_plan){.binding = add_binding_if_to});
    else
        queue_each_binding(request->queue, add_binding, listing);
    return listing_reply(listing);
}

static void add_binding_if_from(void *context, const struct binding_spec *binding, bool stored) {
    const struct listing *listing = context;
    if (bytes_equal(binding->source, request_exchange_variable(listing->request, "exchange")))
        add_binding(context, binding, stored);
}

static bool list_bindings_from(struct request *request) {
    struct listing *listing = new_listing(request);
    if (request_exchange_variable(request, "exchange").size == 0)
        listing_walk(listing, (struct walk_plan){.queue = add_implied_binding});
    else if (many_bindings_start_at(request->exchange))
        listing_walk(listing, (struct walk_plan){.binding = add_binding_if_from});
    else
        exchange_each_binding_from(request->exchange, add_binding, listing);
    return listing_reply(listing);
}

static bool list_bindings_to(struct request *request) {
    struct listing *listing = new_listing(request);
    if (many_bindings_end_at_exchange(request->exchange))
        listing_walk(listing, (struct walk_plan){.binding = add_binding_if_to});
    else
        exchange_each_binding_to(request->exchange, add_binding, listing);
    return listing_reply(listing);
}

/* Bindings between the two things that the path names */

static struct binding_spec ends_of(const struct request *request) {
    bool to_exchange = request_variable(request, "destination").data != NULL;
    return (struct binding_spec){
        .source = request_exchange_variable(request, "source"),
        .destination = to_exchange ? request_exchange_variable(request, "destination")
                                   : request_variable(request, "queue"),
        .to_exchange = to_exchange,
    };
}

struct search {
    struct request *request;
    struct binding_spec wanted;
    bool (*is_wanted)(const struct search *search, const struct binding_spec *binding);
    struct listing *listing;   /* gets every match, if it is set */
    struct binding_spec found; /* the last match, lent */
    bool has_found;
};

static bool has_any_key(const struct search *search, const struct binding_spec *binding) {
    (void)search;
    (void)binding;
    return true;
}

/* Clients send the key encoded once more, as RabbitMQ wants it, or just as it was listed. */
static bool has_key_of_path(const struct search *search, const struct binding_spec *binding) {
    struct buffer key = properties_key_of(binding);
    put_u8(&key, '\0');
    const char *listed = (const char *)key.data;
    char *decoded = evhttp_uridecode(listed, true, NULL);
    struct amqp_bytes given = request_variable(search->request, "key");
    bool same =
        bytes_are(given, listed) || (bytes_are(given, decoded) && strpbrk(decoded, "%+~") == NULL);
    free(decoded);
    buffer_free(&key);
    return same;
}

static bool is_equivalent(const struct search *search, const struct binding_spec *binding) {
    return bytes_equal(search->wanted.routing_key, binding->routing_key) &&
           value_equivalent((struct amqp_value){'F', search->wanted.arguments},
                            (struct amqp_value){'F', binding->arguments});
}

static void consider(void *context, const struct binding_spec *binding, bool stored) {
    struct search *search = context;
    if (!bytes_equal(binding->source, search->wanted.source) || !search->is_wanted(search, binding))
        return;
    search->found = *binding;
    search->has_found = true;
    if (search->listing != NULL)
        add_binding(search->listing, binding, stored);
}

static bool find_bindings(struct search *search) {
    struct vhost *vhost = search->request->vhost;
    if (search->wanted.to_exchange) {
        struct exchange *exchange = vhost_exchange_named(vhost, search->wanted.destination);
        if (exchange != NULL)
            exchange_each_binding_to(exchange, consider, search);
        return search->has_found;
    }
    const struct queue *queue = vhost_queue_named(vhost, search->wanted.destination);
    if (queue != NULL) {
        struct binding_spec implied = implied_binding(queue);
        consider(search, &implied, false);
        queue_each_binding(queue, consider, search);
    }
    return search->has_found;
}

static bool list_bindings_between(struct request *request) {
    struct search search = {request, ends_of(request), has_any_key,
                            .listing = new_listing(request)};
    find_bindings(&search);
    return listing_reply(search.listing);
}

static bool get_binding(struct request *request) {
    struct search search = {request, ends_of(request), has_key_of_path,
                            .listing = new_listing(request)};
    find_bindings(&search);
    return listing_reply_one(search.listing);
}

static bool check_ends(struct request *request, const struct binding_spec *binding) {
    enum resource_kind kind = binding->to_exchange ? RESOURCE_EXCHANGE : RESOURCE_QUEUE;
    return principal_check(request, ACCESS_WRITE, kind, binding->destination) &&
           principal_check(request, ACCESS_READ, RESOURCE_EXCHANGE, binding->source);
}

static void add_location(struct request *request, const struct binding_spec *binding) {
    struct buffer location = {0}, key = properties_key_of(binding);
    put_uri_encoded(&location, binding->destination, false);
    put_u8(&location, '/');
    if (bytes_are(buffer_bytes(&key), "~"))
        put_u8(&location, '~');
    else
        put_uri_encoded(&location, buffer_bytes(&key), false);
    put_u8(&location, '\0');
    reply_header(request, "Location", (const char *)location.data);
    buffer_free(&location);
    buffer_free(&key);
}

static bool post_binding(struct request *request) {
    struct search search = {request, ends_of(request), .is_wanted = is_equivalent};
    if (!read_binding(&request->body, &search.wanted) || !check_ends(request, &search.wanted) ||
        !principal_check_topic_binding(request, &search.wanted) ||
        !vhost_bind(request->vhost, &search.wanted, NULL, &request->error))
        return false;
    /* The key is made from the arguments in the order in which the broker keeps them. */
    if (find_bindings(&search))
        add_location(request, &search.found);
    return reply_when_stored(request, STATUS_CREATED, NULL);
}

static bool delete_binding(struct request *request) {
    struct search search = {request, ends_of(request), .is_wanted = has_key_of_path};
    if (!check_ends(request, &search.wanted))
        return false;
    if (!find_bindings(&search))
        return reply_not_found(request);
    return principal_check_topic_binding(request, &search.found) &&
           vhost_unbind(request->vhost, &search.found, &request->error) &&
           reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

const struct api_route bindings_routes[] = {
    {GET, API("queues/:vhost/:queue/bindings", list_queue_bindings), .monitored = true},
    {GET, EXCHANGE("/bindings/source", list_bindings_from)},
    {GET, EXCHANGE("/bindings/destination", list_bindings_to)},
    {GET, API("bindings", list_bindings)},
    {GET, API("bindings/:vhost", list_bindings)},
    {GET, API("bindings/:vhost/e/:source/q/:queue", list_bindings_between)},
    {GET, API("bindings/:vhost/e/:source/e/:destination", list_bindings_between)},
    {POST, API("bindings/:vhost/e/:source/q/:queue", post_binding), .json = true},
    {POST, API("bindings/:vhost/e/:source/e/:destination", post_binding), .json = true},
    {GET, API("bindings/:vhost/e/:source/q/:queue/:key", get_binding), .long_variable = "key"},
    {GET, API("bindings/:vhost/e/:source/e/:destination/:key", get_binding),
     .long_variable = "key"},
    {DELETE, API("bindings/:vhost/e/:source/q/:queue/:key", delete_binding),
     .long_variable = "key"},
    {DELETE, API("bindings/:vhost/e/:source/e/:destination/:key", delete_binding),
     .long_variable = "key"},
    {.pattern = NULL},
};
