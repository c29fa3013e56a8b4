/* The limits of vhosts and of users. */
#include "server/api/listing.h"
#include "server/api/principal.h"
#include "server/api/routes/table.h"

static void add_vhost_limits(struct listing *listing) {
    struct amqp_bytes limits = vhost_spec(listing->vhost)->limits;
    if (limits.size == 0)
        return;
    table_put_table(&listing->table, "value", limits);
    listing_add_here(listing, vhost_name(listing->vhost));
}

static bool list_vhost_limits(struct request *request) {
    struct listing *listing = listing_new(request, NULL);
    listing_add_vhosts(listing, add_vhost_limits);
    return listing_reply(listing);
}

static void add_user_limits(void *context, const struct user *user) {
    struct listing *listing = context;
    if (user->limits.size == 0 || !principal_may_watch(listing->request, user->name))
        return;
    table_put_text(&listing->table, "user", user->name);
    table_put_table(&listing->table, "value", user->limits);
    listing_add(listing, (struct amqp_bytes){0}, user->name);
}

static bool list_user_limits(struct request *request) {
    struct listing *listing = listing_new(request, NULL);
    auth_each_user(request->auth, add_user_limits, listing);
    return listing_reply(listing);
}

static bool get_user_limits(struct request *request) {
    const struct user *user = auth_user_named(request->auth, request_variable(request, "user"));
    if (user == NULL || !principal_may_watch(request, user->name))
        return reply_not_found(request);
    struct listing *listing = listing_new(request, NULL);
    add_user_limits(listing, user);
    return listing_reply(listing);
}

/* Sets or removes the limit that the path names. */
static bool change_limit(struct request *request, struct amqp_bytes *limits) {
    const char *name = (const char *)request_variable(request, "limit").data;
    struct buffer changed = {0};
    table_put_without(&changed, *limits, name);
    if (request->route->method == EVHTTP_REQ_PUT) {
        field_require(&request->body, "value");
        table_put_integer(&changed, name, field_integer(&request->body, "value", 0));
    }
    *limits = pool_keep_buffer(&request->pool, changed);
    return !request->body.failed;
}

static bool change_vhost_limit(struct request *request) {
    struct editor editor = principal_editor(request);
    struct amqp_bytes limits = vhost_spec(request->vhost)->limits;
    return change_limit(request, &limits) &&
           editor_set_vhost_limits(&editor, request->vhost, limits, &request->error) &&
           reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

static bool change_user_limit(struct request *request) {
    struct editor editor = principal_editor(request);
    struct amqp_bytes name = request_variable(request, "user");
    const struct user *user = auth_user_named(request->auth, name);
    if (user == NULL)
        return request_refuse(request, "no user '%.*s'", BYTES_ARGS(name));
    struct amqp_bytes limits = user->limits;
    return change_limit(request, &limits) &&
           editor_set_user_limits(&editor, user, limits, &request->error) &&
           reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

const struct api_route limits_routes[] = {
    {GET, API("vhost-limits", list_vhost_limits)},
    {GET, API("vhost-limits/:vhost", list_vhost_limits), .monitored = true},
    {PUT, API("vhost-limits/:vhost/:limit", change_vhost_limit), ADMINISTRATOR},
    {DELETE, API("vhost-limits/:vhost/:limit", change_vhost_limit), ADMINISTRATOR},
    {GET, API("user-limits", list_user_limits)},
    {GET, API("user-limits/:user", get_user_limits)},
    {PUT, API("user-limits/:user/:limit", change_user_limit), ADMINISTRATOR},
    {DELETE, API("user-limits/:user/:limit", change_user_limit), ADMINISTRATOR},
    {.pattern = NULL},
};
