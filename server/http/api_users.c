/* Users and their permissions. */
#include "server/http/api.h"
#include "server/http/listing.h"
#include "server/http/specs.h"
#include "server/http/tokens.h"
#include "server/session/sessions.h"

static void add_user(void *context, const struct user *user) {
    struct listing *listing = context;
    write_user(&listing->table, user);
    listing_add(listing, (struct amqp_bytes){0}, user->name);
}

bool list_users(struct request *request) {
    struct listing *listing = listing_new(request, NULL);
    auth_each_user(request->auth, add_user, listing);
    return listing_reply(listing);
}

struct user_walk {
    struct listing *listing;
    json_t *permitted; /* a set of names */
};

static void note_permitted(void *context, const struct permission_spec *permission) {
    const struct user_walk *walk = context;
    json_object_setn_new_nocheck(walk->permitted, (const char *)permission->user.data,
                                 permission->user.size, json_true());
}

static void add_unless_permitted(void *context, const struct user *user) {
    const struct user_walk *walk = context;
    if (json_object_getn(walk->permitted, (const char *)user->name.data, user->name.size) == NULL)
        add_user(walk->listing, user);
}

bool list_users_without_permissions(struct request *request) {
    struct user_walk walk = {listing_new(request, NULL), json_object()};
    auth_each_permission(request->auth, note_permitted, &walk);
    auth_each_user(request->auth, add_unless_permitted, &walk);
    json_decref(walk.permitted);
    return listing_reply(walk.listing);
}

bool get_user(struct request *request) {
    const struct user *user = auth_user_named(request->auth, request->name);
    struct listing *listing = listing_new(request, NULL);
    if (user != NULL)
        add_user(listing, user);
    return listing_reply_one(listing);
}

bool put_user(struct request *request) {
    struct user_spec spec = {.name = request->name};
    bool existed = auth_user_named(request->auth, spec.name) != NULL;
    if (!read_user(&request->body, &spec) || !auth_put_user(request->auth, &spec, &request->error))
        return false;
    if (spec.form != PASSWORD_KEPT)
        tokens_revoke(request->http->tokens, spec.name);
    return reply_when_stored(request, created_unless(existed), NULL);
}

static bool remove_user(struct request *request, struct amqp_bytes name) {
    if (!auth_delete_user(request->auth, name))
        return false;
    log_info("user '%.*s' deleted by '%.*s'", BYTES_ARGS(name), BYTES_ARGS(request->user));
    tokens_revoke(request->http->tokens, name);
    sessions_close_of_user(request->http->options.sessions, name, "the user was deleted");
    return true;
}

bool delete_user(struct request *request) {
    if (!remove_user(request, request->name))
        return reply_not_found(request);
    return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

bool delete_users(struct request *request) {
    const json_t *names = json_object_get(request->json, "users");
    if (!json_is_array(names))
        return request_refuse(request, "'users' must be a list of names");
    for (size_t i = 0; i < json_array_size(names); i++)
        remove_user(request, bytes_of_json(json_array_get(names, i)));
    return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

/* Adds it if it is of the user and in the vhost that the path names, where it names one. */
static void add_permission(void *context, const struct permission_spec *permission) {
    struct listing *listing = context;
    const struct request *request = listing->request;
    if ((request->name.data != NULL && !bytes_equal(request->name, permission->user)) ||
        (request->vhost != NULL && !bytes_equal(request->vhost_name, permission->vhost)))
        return;
    write_permission(&listing->table, permission);
    listing_add(listing, permission->vhost, permission->user);
}

bool list_permissions(struct request *request) {
    if (request->name.data != NULL && auth_user_named(request->auth, request->name) == NULL)
        return reply_not_found(request);
    struct listing *listing = listing_new(request, NULL);
    auth_each_permission(request->auth, add_permission, listing);
    return listing_reply(listing);
}

bool get_permission(struct request *request) {
    const struct permission_spec *permission =
        auth_permission(request->auth, request->name, request->vhost_name);
    struct listing *listing = listing_new(request, NULL);
    if (permission != NULL)
        add_permission(listing, permission);
    return listing_reply_one(listing);
}

bool put_permission(struct request *request) {
    if (auth_user_named(request->auth, request->name) == NULL)
        return request_refuse(request, "no user '%.*s'", BYTES_ARGS(request->name));
    struct permission_spec spec = {.user = request->name, .vhost = request->vhost_name};
    bool existed = auth_permission(request->auth, spec.user, spec.vhost) != NULL;
    return read_permission(&request->body, &spec) &&
           auth_put_permission(request->auth, &spec, &request->error) &&
           reply_when_stored(request, created_unless(existed), NULL);
}

bool delete_permission(struct request *request) {
    if (!auth_delete_permission(request->auth, request->name, request->vhost_name))
        return reply_not_found(request);
    return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}
