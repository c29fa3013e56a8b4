#include <stdio.h>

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
    if (vhost_spec(request->vhost)->protected_from_deletion) {
        char reason[NAME_SIZE_MAX + 100];
        snprintf(reason, sizeof reason,
                 "Refusing to delete virtual host '%.*s' because it is protected from deletion",
                 BYTES_ARGS(request->vhost_name));
        return reply_error(request, STATUS_PRECONDITION_FAILED, "precondition_failed", reason);
    }
    struct editor editor = principal_editor(request);
    sessions_close_in_vhost(request->node->sessions, request->vhost_name, "the vhost was deleted");
    request_clear_vhost(request);
    editor_delete_vhost(&editor, request->vhost);
    return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

static bool set_protection(struct request *request) {
    struct editor editor = principal_editor(request);
    struct vhost_spec spec = *vhost_spec(request->vhost);
    spec.protected_from_deletion = request->route->method == EVHTTP_REQ_POST;
    return editor_put_vhost(&editor, &spec, &request->error) &&
           reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

const struct api_route vhosts_routes[] = {
    {GET, API("vhosts", list_vhosts)},
    {GET, API("vhosts/:vhost", list_vhosts), ADMINISTRATOR},
    {PUT, API("vhosts/:vhost", put_vhost), ADMINISTRATOR, .subject = SUBJECT_NEW_VHOST},
    {DELETE, API("vhosts/:vhost", delete_vhost), ADMINISTRATOR},
    {POST, API("vhosts/:vhost/deletion/protection", set_protection), ADMINISTRATOR},
    {DELETE, API("vhosts/:vhost/deletion/protection", set_protection), ADMINISTRATOR},
    {.pattern = NULL},
};
