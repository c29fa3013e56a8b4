/* Vhosts and their policies. */
#include "server/api/census.h"
#include "server/api/listing.h"
#include "server/api/principal.h"
#include "server/api/routes/table.h"
#include "server/api/samples.h"
#include "server/api/stats.h"
#include "server/definitions/specs.h"
#include "server/session/sessions.h"

static json_t *render_vhost(struct request *request, const struct row *row) {
    struct vhost *vhost = topology_vhost_named(request_topology(request), row->name);
    if (vhost == NULL)
        return NULL;
    struct buffer table = {0}, nodes = {0};
    write_vhost(&table, vhost_spec(vhost));
    table_put_flag(&table, "tracing", false);
    table_put_text(&nodes, request->node->name, bytes_of("running"));
    table_put_table(&table, "cluster_state", buffer_bytes(&nodes));
    buffer_free(&nodes);
    json_t *object = finish_table(&table);

    struct totals totals;
    memcpy(&totals, row->table.data, sizeof totals);
    stats_add_vhost_depths(request->stats, row->name, &totals.counts, object);
    stats_add_vhost_messages(request->stats, row->name, &totals.counters, object);
    samples_add_vhost(request, vhost, &totals);
    samples_put(request, object, object);
    return object;
}

static void add_vhost(struct request *request, struct vhost *vhost, const struct totals *totals) {
    struct listing *listing = request->job;
    put_bytes(&listing->table, (struct amqp_bytes){(const uint8_t *)totals, sizeof *totals});
    listing_add(listing, (struct amqp_bytes){0}, vhost_name(vhost));
}

static bool list_vhosts(struct request *request) {
    struct listing *listing = listing_new(request, render_vhost);
    census_start(request, add_vhost);
    return samples_prepare(request) &&
           (request->vhost != NULL ? listing_reply_one(listing) : listing_reply(listing));
}

static bool put_vhost(struct request *request) {
    struct editor editor = principal_editor(request);
    bool existed = request->vhost != NULL;
    struct vhost_spec spec = {.name = request->vhost_name};
    if (existed)
        spec = *vhost_spec(request->vhost);
    if (!read_vhost(&request->body, &spec) || !editor_put_vhost(&editor, &spec, &request->error))
        return false;
    return reply_when_stored(request, created_unless(existed), NULL);
}

static bool delete_vhost(struct request *request) {
    struct editor editor = principal_editor(request);
    sessions_close_in_vhost(request->node->sessions, request->vhost_name, "the vhost was deleted");
    request_clear_vhost(request);
    editor_delete_vhost(&editor, request->vhost);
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

static bool list_policies(struct request *request) {
    struct listing *listing = listing_new(request, NULL);
    listing_add_vhosts(listing, add_policies);
    return listing_reply(listing);
}

static bool get_policy(struct request *request) {
    const struct policy_spec *policy =
        vhost_policy_named(request->vhost, request_variable(request, "policy"));
    struct listing *listing = listing_new(request, NULL);
    listing->vhost = request->vhost;
    if (policy != NULL)
        add_policy(listing, policy);
    return listing_reply_one(listing);
}

static bool put_policy(struct request *request) {
    struct editor editor = principal_editor(request);
    bool existed = vhost_policy_named(request->vhost, request_variable(request, "policy")) != NULL;
    struct policy_spec spec = {.name = request_variable(request, "policy")};
    return read_policy(&request->body, &spec) &&
           editor_put_policy(&editor, request->vhost, &spec, &request->error) &&
           reply_when_stored(request, created_unless(existed), NULL);
}

static bool delete_policy(struct request *request) {
    struct editor editor = principal_editor(request);
    if (!editor_delete_policy(&editor, request->vhost, request_variable(request, "policy")))
        return reply_not_found(request);
    return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

const struct api_route vhosts_routes[] = {
    {GET, API("vhosts", list_vhosts)},
    {GET, API("vhosts/:vhost", list_vhosts), ADMINISTRATOR},
    {PUT, API("vhosts/:vhost", put_vhost), ADMINISTRATOR, .subject = SUBJECT_NEW_VHOST},
    {DELETE, API("vhosts/:vhost", delete_vhost), ADMINISTRATOR},
    {GET, API("policies", list_policies)},
    {GET, API("policies/:vhost", list_policies)},
    {GET, API("policies/:vhost/:policy", get_policy)},
    {PUT, API("policies/:vhost/:policy", put_policy), POLICYMAKER},
    {DELETE, API("policies/:vhost/:policy", delete_policy), POLICYMAKER},
    {.pattern = NULL},
};
