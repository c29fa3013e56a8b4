/* Users and their permissions. */
#include "server/api/listing.h"
#include "server/api/principal.h"
#include "server/api/routes/table.h"
#include "server/api/tokens.h"
#include "server/definitions/specs.h"
#include "server/session/sessions.h"

static void add_user(void *context, const struct user *user) {
    struct listing *listing = context;
    write_user(&listing->table, user);
    listing_add(listing, (struct amqp_bytes){0}, user->name);
}

static bool add_next_user(struct listing *listing) {
    return auth_visit_next_user(&listing->cursor, add_user, listing);
}

static bool list_users(struct request *request) {
    struct listing *listing = listing_new(request, NULL);
    listing->add_next = add_next_user;
    auth_open_user_cursor(request->auth, &listing->cursor);
    return listing_reply(listing);
}

static void free_names(void *names) {
    json_decref(names);
}

static void note_permitted(void *names, const struct permission_spec *permission) {
    json_object_setn_new_nocheck(names, (const char *)permission->user.data, permission->user.size,
                                 json_true());
}

static void add_unless_permitted(void *context, const struct user *user) {
    struct listing *listing = context;
    if (json_object_getn(listing->notes, (const char *)user->name.data, user->name.size) == NULL)
        add_user(listing, user);
}

static bool add_next_user_unless_permitted(struct listing *listing) {
    return auth_visit_next_user(&listing->cursor, add_unless_permitted, listing);
}

static bool note_next_permission(struct listing *listing) {
    if (!auth_visit_next_permission(&listing->cursor, note_permitted, listing->notes)) {
        listing->add_next = add_next_user_unless_permitted;
        auth_open_user_cursor(listing->request->auth, &listing->cursor);
    }
    return true;
}

static bool list_users_without_permissions(struct request *request) {
    struct listing *listing = listing_new(request, NULL);
    listing->notes = json_object();
    listing->free_notes = free_names;
    listing->add_next = note_next_permission;
    auth_open_permission_cursor(request->auth, &listing->cursor);
    return listing_reply(listing);
}

static bool get_user(struct request *request) {
    const struct user *user = auth_user_named(request->auth, request_variable(request, "user"));
    struct listing *listing = listing_new(request, NULL);
    if (user != NULL)
        add_user(listing, user);
    return listing_reply_one(listing);
}

static bool put_user(struct request *request) {
    struct editor editor = principal_editor(request);
    struct user_spec spec = {.name = request_variable(request, "user")};
    const struct user *old = auth_user_named(request->auth, spec.name);
    bool existed = old != NULL;
    struct amqp_bytes limits = existed ? old->limits : (struct amqp_bytes){0};
    if (!read_user(&request->body, &spec) || !read_user_limits(&request->body, &limits) ||
        !editor_put_user(&editor, &spec, &request->error) ||
        !editor_set_user_limits(&editor, auth_user_named(request->auth, spec.name), limits,
                                &request->error))
        return false;
    if (spec.form != PASSWORD_KEPT)
        tokens_revoke(request->tokens, spec.name);
    return reply_when_stored(request, created_unless(existed), NULL);
}

static bool remove_user(struct request *request, struct amqp_bytes name) {
    struct editor editor = principal_editor(request);
    if (!editor_delete_user(&editor, name))
        return false;
    tokens_revoke(request->tokens, name);
    sessions_close_of_user(request->node->sessions, name, "the user was deleted");
    return true;
}

static bool delete_user(struct request *request) {
    if (!remove_user(request, request_variable(request, "user")))
        return reply_not_found(request);
    return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

static bool delete_users(struct request *request) {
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
    struct amqp_bytes user = request_variable(request, "user");
    if ((user.data != NULL && !bytes_equal(user, permission->user)) ||
        (request->vhost != NULL && !bytes_equal(request->vhost_name, permission->vhost)))
        return;
    write_permission(&listing->table, permission);
    listing_add(listing, permission->vhost, permission->user);
}

static bool add_next_permission(struct listing *listing) {
    return auth_visit_next_permission(&listing->cursor, add_permission, listing);
}

static bool list_permissions(struct request *request) {
    if (request_variable(request, "user").data != NULL &&
        auth_user_named(request->auth, request_variable(request, "user")) == NULL)
        return reply_not_found(request);
    struct listing *listing = listing_new(request, NULL);
    listing->add_next = add_next_permission;
    auth_open_permission_cursor(request->auth, &listing->cursor);
    return listing_reply(listing);
}

static bool get_permission(struct request *request) {
    const struct permission_spec *permission =
        auth_permission(request->auth, request_variable(request, "user"), request->vhost_name);
    struct listing *listing = listing_new(request, NULL);
    if (permission != NULL)
        add_permission(listing, permission);
    return listing_reply_one(listing);
}

static bool put_permission(struct request *request) {
    struct editor editor = principal_editor(request);
    if (auth_user_named(request->auth, request_variable(request, "user")) == NULL)
        return request_refuse(request, "no user '%.*s'",
                              BYTES_ARGS(request_variable(request, "user")));
    struct permission_spec spec = {.user = request_variable(request, "user"),
                                   .vhost = request->vhost_name};
    bool existed = auth_permission(request->auth, spec.user, spec.vhost) != NULL;
    return read_permission(&request->body, &spec) &&
           editor_put_permission(&editor, &spec, &request->error) &&
           reply_when_stored(request, created_unless(existed), NULL);
}

static bool delete_permission(struct request *request) {
    struct editor editor = principal_editor(request);
    if (!editor_delete_permission(&editor, request_variable(request, "user"), request->vhost_name))
        return reply_not_found(request);
    return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

const struct api_route users_routes[] = {
    {GET, API("vhosts/:vhost/permissions", list_permissions), ADMINISTRATOR},
    {GET, API("users", list_users), ADMINISTRATOR},
    {GET, API("users/without-permissions", list_users_without_permissions), ADMINISTRATOR},
    {POST, API("users/bulk-delete", delete_users), ADMINISTRATOR, .json = true},
    {GET, API("users/:user", get_user), ADMINISTRATOR},
    {PUT, API("users/:user", put_user), ADMINISTRATOR},
    {DELETE, API("users/:user", delete_user), ADMINISTRATOR},
    {GET, API("users/:user/permissions", list_permissions), ADMINISTRATOR},
    {GET, API("permissions", list_permissions), ADMINISTRATOR},
    {GET, API("permissions/:vhost/:user", get_permission), ADMINISTRATOR},
    {PUT, API("permissions/:vhost/:user", put_permission), ADMINISTRATOR},
    {DELETE, API("permissions/:vhost/:user", delete_permission), ADMINISTRATOR},
    {.pattern = NULL},
};
