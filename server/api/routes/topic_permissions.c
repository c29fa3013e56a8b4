#include "server/api/listing.h"
#include "server/api/principal.h"
#include "server/api/routes/table.h"
#include "server/definitions/specs.h"

static struct topic_permission_spec names_in_path(const struct request *request) {
    return (struct topic_permission_spec){request_variable(request, "user"), request->vhost_name,
                                          .exchange = request_variable(request, "exchange")};
}

static void add_permission(void *context, const struct topic_permission_spec *permission) {
    struct listing *listing = context;
    write_topic_permission(&listing->table, permission);
    listing_add(listing, permission->vhost, permission->user);
}

static void note_one(void *found, const struct topic_permission_spec *permission) {
    (void)permission;
    *(bool *)found = true;
}

static bool has_any(const struct request *request, struct amqp_bytes exchange) {
    struct topic_permission_spec filter = names_in_path(request);
    filter.exchange = exchange;
    bool found = false;
    auth_each_topic_permission(request->auth, &filter, note_one, &found);
    return found;
}

static bool add_next_permission(struct listing *listing) {
    struct topic_permission_spec filter = names_in_path(listing->request);
    return auth_visit_next_topic_permission(&listing->cursor, &filter, add_permission, listing);
}

static bool list_permissions(struct request *request) {
    struct topic_permission_spec filter = names_in_path(request);
    if (filter.user.data != NULL && auth_user_named(request->auth, filter.user) == NULL)
        return reply_not_found(request);
    struct listing *listing = listing_new(request, NULL);
    listing->add_next = add_next_permission;
    auth_open_topic_permission_cursor(request->auth, &listing->cursor);
    return listing_reply(listing);
}

static bool get_permissions(struct request *request) {
    return has_any(request, request_variable(request, "exchange")) ? list_permissions(request)
                                                                   : reply_not_found(request);
}

static bool put_permission(struct request *request) {
    struct editor editor = principal_editor(request);
    struct topic_permission_spec spec = names_in_path(request);
    if (auth_user_named(request->auth, spec.user) == NULL)
        return request_refuse(request, "no user '%.*s'", BYTES_ARGS(spec.user));
    if (!read_topic_permission(&request->body, &spec))
        return false;
    bool existed = auth_topic_permission(request->auth, &spec) != NULL;
    return editor_put_topic_permission(&editor, &spec, &request->error) &&
           reply_when_stored(request, created_unless(existed), NULL);
}

/* As in RabbitMQ, naming another exchange than those that the user has is no error. */
static bool delete_permissions(struct request *request) {
    if (!has_any(request, (struct amqp_bytes){0}))
        return reply_not_found(request);
    struct editor editor = principal_editor(request);
    struct topic_permission_spec filter = names_in_path(request);
    editor_delete_topic_permissions(&editor, &filter);
    return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

const struct api_route topic_permissions_routes[] = {
    {GET, API("topic-permissions", list_permissions), ADMINISTRATOR},
    {GET, API("users/:user/topic-permissions", list_permissions), ADMINISTRATOR},
    {GET, API("vhosts/:vhost/topic-permissions", list_permissions), ADMINISTRATOR},
    {GET, API("topic-permissions/:vhost/:user", get_permissions), ADMINISTRATOR},
    {PUT, API("topic-permissions/:vhost/:user", put_permission), ADMINISTRATOR},
    {DELETE, API("topic-permissions/:vhost/:user", delete_permissions), ADMINISTRATOR},
    {GET, API("topic-permissions/:vhost/:user/:exchange", get_permissions), ADMINISTRATOR},
    {DELETE, API("topic-permissions/:vhost/:user/:exchange", delete_permissions), ADMINISTRATOR},
    {.pattern = NULL},
};
