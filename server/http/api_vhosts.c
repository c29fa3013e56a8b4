/* Vhosts and their policies. */
#include "server/http/api.h"
#include "server/http/caller.h"
#include "server/http/figures.h"
#include "server/http/listing.h"
#include "server/http/specs.h"
#include "server/session/sessions.h"

static json_t *render_vhost(struct request *request, const struct row *row) {
    struct vhost *vhost = topology_vhost_named(request_topology(request), row->name);
    if (vhost == NULL)
        return NULL;
    struct buffer table = {0}, nodes = {0};
    write_vhost(&table, vhost_spec(vhost));
    table_put_flag(&table, "tracing", false);
    table_put_text(&nodes, request->http->node_name, bytes_of("running"));
    table_put_table(&table, "cluster_state", buffer_bytes(&nodes));
    buffer_free(&nodes);
    json_t *object = finish_table(&table);

    struct totals totals = {0};
    add_vhost_totals(&totals, vhost);
    uint64_t subject = subject_named(row->name, (struct amqp_bytes){0});
    put_depths(request, subject, &totals.counts, object);
    put_message_stats(request, subject, &totals.counters, object);
    return object;
}

static void add_vhost(struct listing *listing) {
    listing_add(listing, (struct amqp_bytes){0}, vhost_name(listing->vhost));
}

bool list_vhosts(struct request *request) {
    struct listing *listing = listing_new(request, render_vhost);
    listing_add_vhosts(listing, add_vhost);
    return listing_reply(listing);
}

bool get_vhost(struct request *request) {
    return reply_object(request, render_vhost(request, &(struct row){.name = request->vhost_name}));
}

bool put_vhost(struct request *request) {
    bool existed = request->vhost != NULL;
    struct vhost_spec spec = {.name = request->vhost_name};
    if (existed)
        spec = *vhost_spec(request->vhost);
    if (!read_vhost(&request->body, &spec) ||
        topology_put_vhost(request_topology(request), &spec, &request->error) == NULL)
        return false;
    if (!existed && !caller_take_vhost(request, request->vhost_name))
        return false;
    return reply_when_stored(request, created_unless(existed), NULL);
}

bool delete_vhost(struct request *request) {
    log_info("vhost '%.*s' deleted by '%.*s'", BYTES_ARGS(request->vhost_name),
             BYTES_ARGS(request->user));
    sessions_close_in_vhost(request->http->options.sessions, request->vhost_name,
                            "the vhost was deleted");
    requests_leave_vhost(request->http, request->vhost_name);
    auth_delete_vhost(request->auth, request->vhost);
    return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

static void add_policy(void *context, const struct policy_spec *policy) {
    struct listing *listing = context;
    write_policy(&listing->table, policy);
    listing_add_here(listing, policy->name);
}

static void add_policies(struct listing *listing) {
    vhost_each_policy(listing->vhost, add_policy, listing);
}

bool list_policies(struct request *request) {
    struct listing *listing = listing_new(request, NULL);
    listing_add_vhosts(listing, add_policies);
    return listing_reply(listing);
}

bool get_policy(struct request *request) {
    const struct policy_spec *policy = vhost_policy_named(request->vhost, request->name);
    struct listing *listing = listing_new(request, NULL);
    listing->vhost = request->vhost;
    if (policy != NULL)
        add_policy(listing, policy);
    return listing_reply_one(listing);
}

bool put_policy(struct request *request) {
    bool existed = vhost_policy_named(request->vhost, request->name) != NULL;
    struct policy_spec spec = {.name = request->name};
    return read_policy(&request->body, &spec) &&
           vhost_put_policy(request->vhost, &spec, &request->error) &&
           reply_when_stored(request, created_unless(existed), NULL);
}

bool delete_policy(struct request *request) {
    if (!vhost_delete_policy(request->vhost, request->name))
        return reply_not_found(request);
    return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}
