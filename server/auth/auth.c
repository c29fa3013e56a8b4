/* Starting and stopping, and the vhosts and users that the settings ask for. */
#include <stdlib.h>

#include "base/memory.h"
#include "protocol/table.h"
#include "server/auth/accounts.h"

enum { USERS_MAX = 100000, PERMISSIONS_MAX = 1000000 };

struct auth *auth_new(const struct settings *settings) {
    struct hasher *hasher = hasher_new();
    if (hasher == NULL)
        return NULL;
    struct auth *auth = must_calloc(1, sizeof *auth);
    auth->settings = settings;
    auth->hasher = hasher;
    auth->generation = 1; /* so that a zeroed `struct access` is out of date */
    arc4random_buf(&auth->fingerprint_key, sizeof auth->fingerprint_key);
    TAILQ_INIT(&auth->waiting);
    return auth;
}

void auth_free(struct auth *auth) {
    if (auth == NULL)
        return;
    logins_stop(auth);
    permissions_free(auth);
    topic_permissions_free(auth);
    accounts_free(auth);
    free(auth);
}

void auth_restore(void *auth, const struct definition *definition) {
    if (definition->kind == DEFINITION_USER)
        account_restore(auth, definition);
    else if (definition->kind == DEFINITION_PERMISSION)
        permission_restore(auth, definition);
    else if (definition->kind == DEFINITION_TOPIC_PERMISSION)
        topic_permission_restore(auth, definition);
}

uint64_t auth_generation(const struct auth *auth) {
    return auth->generation;
}

bool auth_has_room(const struct auth *auth, uint64_t more_users, uint64_t more_permissions,
                   struct amqp_error *error) {
    if (name_index_count(&auth->accounts) + more_users > USERS_MAX)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED, "user limit (%d) is reached", USERS_MAX);
    if (name_index_count(&auth->permissions) + name_index_count(&auth->topic_permissions) +
            more_permissions >
        PERMISSIONS_MAX)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED, "permission limit (%d) is reached",
                         PERMISSIONS_MAX);
    return true;
}

struct grant {
    struct auth *auth;
    struct amqp_bytes user;
    struct amqp_error *error;
    bool failed;
};

static void grant_everything(void *context, struct vhost *vhost) {
    struct grant *grant = context;
    struct amqp_bytes all = bytes_of(".*");
    struct permission_spec spec = {grant->user, vhost_name(vhost), {all, all, all}};
    grant->failed = grant->failed || !auth_put_permission(grant->auth, &spec, grant->error);
}

/* An administrator could grant it anyway; a user who was demoted gains nothing. */
static bool open_to(struct auth *auth, struct vhost *vhost, const char *name,
                    struct amqp_error *error) {
    struct grant grant = {.auth = auth, .user = bytes_of(name), .error = error};
    const struct user *user = auth_user_named(auth, grant.user);
    if (user != NULL && (user->roles & ROLE_ADMINISTRATOR) != 0)
        grant_everything(&grant, vhost);
    return !grant.failed;
}

static bool ensure_vhost(struct auth *auth, const char *name, bool is_new,
                         struct amqp_error *error) {
    struct topology *topology = broker_topology(auth->broker);
    struct vhost_spec spec = {.name = bytes_of(name)};
    if (topology_vhost_named(topology, spec.name) != NULL)
        return true;
    struct vhost *vhost = topology_put_vhost(topology, &spec, error);
    if (vhost != NULL && !is_new)
        log_info("vhost '%s' created by the settings", name);
    bool done = vhost != NULL && open_to(auth, vhost, auth->settings->default_user, error);
    for (size_t i = 0; done && i < auth->settings->user_count; i++)
        done = open_to(auth, vhost, auth->settings->users[i].name, error);
    return done;
}

static bool create_administrator(struct auth *auth, const char *name, const char *password,
                                 struct amqp_error *error) {
    struct buffer tags = {0};
    put_value(&tags, (struct amqp_value){'S', bytes_of("administrator")});
    struct user_spec spec = {.name = bytes_of(name),
                             .tags = buffer_bytes(&tags),
                             .form = PASSWORD_PLAIN,
                             .password = bytes_of(password)};
    struct grant grant = {.auth = auth, .user = spec.name, .error = error};
    grant.failed = !auth_put_user(auth, &spec, error);
    buffer_free(&tags);
    topology_each_vhost(broker_topology(auth->broker), grant_everything, &grant);
    return !grant.failed;
}

static bool ensure_user(struct auth *auth, const struct setting_user *user, bool is_new,
                        struct amqp_error *error) {
    if (auth_user_named(auth, bytes_of(user->name)) != NULL) {
        logins_warm_up(auth, bytes_of(user->name), bytes_of(user->password));
        return true;
    }
    if (!create_administrator(auth, user->name, user->password, error))
        return false;
    if (!is_new)
        log_info("user '%s' created by the settings", user->name);
    return true;
}

bool auth_start(struct auth *auth, struct broker *broker, struct amqp_error *error) {
    const struct settings *settings = auth->settings;
    auth->broker = broker;
    bool is_new = broker_is_new(broker);
    bool done = !is_new || ensure_vhost(auth, settings->default_vhost, is_new, error);
    for (size_t i = 0; done && i < settings->vhost_count; i++)
        done = ensure_vhost(auth, settings->vhosts[i], is_new, error);
    for (size_t i = 0; done && i < settings->user_count; i++)
        done = ensure_user(auth, &settings->users[i], is_new, error);
    if (done && is_new && !settings->no_default_user &&
        auth_user_named(auth, bytes_of(settings->default_user)) == NULL)
        done =
            create_administrator(auth, settings->default_user, settings->default_password, error);
    return done;
}

void auth_resume(struct auth *auth, struct broker *broker) {
    const struct setting_user *users = auth->settings->users;
    auth->broker = broker;
    for (size_t i = 0; i < auth->settings->user_count; i++)
        if (auth_user_named(auth, bytes_of(users[i].name)) != NULL)
            logins_warm_up(auth, bytes_of(users[i].name), bytes_of(users[i].password));
}
