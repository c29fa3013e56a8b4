/* What any user may ask cheaply and often: how the broker is, and what that user may do. */
#include "server/api/listing.h"
#include "server/api/principal.h"
#include "server/api/routes/node.h"
#include "server/api/routes/table.h"
#include "server/broker/queue/queues.h"

static const char *const access_names[ACCESS_KIND_COUNT] = {
    [ACCESS_CONFIGURE] = "configure", [ACCESS_WRITE] = "write", [ACCESS_READ] = "read"};

static bool get_status(struct request *request) {
    uint32_t boot = broker_stats(request->broker)->boot;
    json_t *status = json_object();
    set_text(status, "node", request->node->name);
    set_count(status, "boot", boot);
    set_count(status, "now", broker_now(request->broker));
    set_flag(status, "clustered", request->node->cluster != NULL);
    set_flag(status, "draining", queues_are_draining(broker_queues(request->broker)));
    json_object_set_new(status, "alarms", alarm_names(broker_alarms(request->broker)));
    json_object_set_new(status, "access_version",
                        json_sprintf("%u.%ju.%ju", boot, (uintmax_t)auth_generation(request->auth),
                                     (uintmax_t)topology_counts(request_topology(request)).vhosts));
    return reply_json(request, STATUS_OK, status);
}

static void add_vhost(struct listing *listing) {
    const struct request *request = listing->request;
    struct amqp_bytes name = vhost_name(listing->vhost);
    const struct permission_spec *permission = auth_permission(request->auth, request->user, name);
    bool member = principal_may_enter(request, name);
    table_put_text(&listing->table, "name", name);
    table_put_flag(&listing->table, "member", member);
    for (size_t kind = 0; kind < ACCESS_KIND_COUNT; kind++) {
        bool none = permission != NULL && (permission->patterns[kind].size == 0 ||
                                           bytes_are(permission->patterns[kind], "^$"));
        table_put_flag(&listing->table, access_names[kind], member && !none);
    }
    listing_add(listing, (struct amqp_bytes){0}, name);
}

static bool list_own_vhosts(struct request *request) {
    struct listing *listing = listing_new(request, NULL);
    listing_add_vhosts(listing, add_vhost);
    return listing_reply(listing);
}

static json_t *describe_access(struct request *request, enum resource_kind resource,
                               struct amqp_bytes name) {
    json_t *access = json_object();
    for (enum access_kind kind = 0; kind < ACCESS_KIND_COUNT; kind++)
        set_flag(access, access_names[kind], principal_check(request, kind, resource, name));
    return access;
}

static bool get_queue_access(struct request *request) {
    json_t *access = describe_access(request, RESOURCE_QUEUE, request_variable(request, "queue"));
    set_flag(access, "publish",
             principal_check(request, ACCESS_WRITE, RESOURCE_EXCHANGE, bytes_of("")));
    return reply_json(request, STATUS_OK, access);
}

static bool get_exchange_access(struct request *request) {
    struct amqp_bytes name = request_exchange_variable(request, "exchange");
    return reply_json(request, STATUS_OK, describe_access(request, RESOURCE_EXCHANGE, name));
}

const struct api_route status_routes[] = {
    {GET, API("status", get_status)},
    {GET, API("whoami/vhosts", list_own_vhosts)},
    {GET, QUEUE("/access", get_queue_access)},
    {GET, EXCHANGE("/access", get_exchange_access)},
    {.pattern = NULL},
};
