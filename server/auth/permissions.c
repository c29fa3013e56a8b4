#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "protocol/table.h"
#include "server/auth/accounts.h"
#include "server/broker/topology/pattern.h"

static const char *const access_names[ACCESS_KIND_COUNT] = {"configure", "write", "read"};

struct permission {
    struct name_entry entry;
    uint64_t id;
    struct buffer key;
    struct buffer fields; /* as they are stored; `spec` points into them */
    struct permission_spec spec;
    struct pattern *patterns[ACCESS_KIND_COUNT]; /* NULL allows nothing */
};

static struct buffer key_of(struct amqp_bytes user, struct amqp_bytes vhost) {
    struct buffer key = {0};
    put_long_string(&key, user);
    put_bytes(&key, vhost);
    return key;
}

static struct permission *permission_find(struct auth *auth, struct amqp_bytes user,
                                          struct amqp_bytes vhost) {
    struct buffer key = key_of(user, vhost);
    struct permission *permission = name_index_find(&auth->permissions, buffer_bytes(&key));
    buffer_free(&key);
    return permission;
}

static struct permission_spec spec_of(struct amqp_bytes fields) {
    struct permission_spec spec = {.user = table_text(fields, "user"),
                                   .vhost = table_text(fields, "vhost")};
    for (size_t kind = 0; kind < ACCESS_KIND_COUNT; kind++)
        spec.patterns[kind] = table_text(fields, access_names[kind]);
    return spec;
}

static void permission_free(struct permission *permission) {
    for (size_t kind = 0; kind < ACCESS_KIND_COUNT; kind++)
        pattern_free(permission->patterns[kind]);
    buffer_free(&permission->key);
    buffer_free(&permission->fields);
    free(permission);
}

static struct permission *permission_new(const struct permission_spec *spec,
                                         struct amqp_error *error) {
    struct permission *permission = must_calloc(1, sizeof *permission);
    permission->key = key_of(spec->user, spec->vhost);
    table_put_text(&permission->fields, "user", spec->user);
    table_put_text(&permission->fields, "vhost", spec->vhost);
    for (size_t kind = 0; kind < ACCESS_KIND_COUNT; kind++) {
        table_put_text(&permission->fields, access_names[kind], spec->patterns[kind]);
        if (spec->patterns[kind].size == 0)
            continue;
        permission->patterns[kind] = pattern_new(spec->patterns[kind], error);
        if (permission->patterns[kind] == NULL) {
            permission_free(permission);
            return NULL;
        }
    }
    permission->spec = spec_of(buffer_bytes(&permission->fields));
    return permission;
}

static void permission_remove(struct auth *auth, struct permission *permission) {
    name_index_remove(&auth->permissions, &permission->entry);
    permission_free(permission);
    auth->generation++;
}

static void permission_delete(struct auth *auth, struct permission *permission) {
    broker_delete_definition(auth->broker, permission->id);
    permission_remove(auth, permission);
}

/* It takes the place of one for the same user and vhost. */
static void permission_add(struct auth *auth, struct permission *permission) {
    struct amqp_bytes key = buffer_bytes(&permission->key);
    struct permission *old = name_index_find(&auth->permissions, key);
    name_index_replace(&auth->permissions, old != NULL ? &old->entry : NULL, &permission->entry,
                       key);
    if (old != NULL)
        permission_free(old);
    auth->generation++;
}

void permissions_free(struct auth *auth) {
    for (struct permission *first; (first = name_index_first(&auth->permissions)) != NULL;)
        permission_remove(auth, first);
}

void permission_restore(struct auth *auth, const struct definition *definition) {
    struct permission_spec spec = spec_of(definition->fields);
    struct amqp_error error = {.text = "the user is missing from the store"};
    struct permission *permission =
        auth_user_named(auth, spec.user) != NULL ? permission_new(&spec, &error) : NULL;
    if (permission == NULL) {
        log_warning("skipped the stored permission of user '%.*s' in vhost '%.*s': %s",
                    BYTES_ARGS(spec.user), BYTES_ARGS(spec.vhost), error.text);
        return;
    }
    permission->id = definition->id;
    permission_add(auth, permission);
}

bool permission_spec_check(const struct permission_spec *spec, struct amqp_error *error) {
    struct permission *permission = permission_new(spec, error);
    if (permission == NULL)
        return false;
    permission_free(permission);
    return true;
}

bool auth_put_permission(struct auth *auth, const struct permission_spec *spec,
                         struct amqp_error *error) {
    if (auth_user_named(auth, spec->user) == NULL)
        return amqp_fail(error, AMQP_NOT_FOUND, "no user '%.*s'", BYTES_ARGS(spec->user));
    if (topology_vhost_named(broker_topology(auth->broker), spec->vhost) == NULL)
        return amqp_fail(error, AMQP_NOT_FOUND, "no vhost '%.*s'", BYTES_ARGS(spec->vhost));
    const struct permission *old = permission_find(auth, spec->user, spec->vhost);
    if (!auth_has_room(auth, 0, old == NULL, error))
        return false;
    struct permission *permission = permission_new(spec, error);
    if (permission == NULL)
        return false;
    permission->id = old != NULL ? old->id : broker_new_id(auth->broker);
    broker_put_definition(auth->broker, &(struct definition){permission->id, DEFINITION_PERMISSION,
                                                             buffer_bytes(&permission->fields)});
    permission_add(auth, permission);
    return true;
}

bool auth_delete_permission(struct auth *auth, struct amqp_bytes user, struct amqp_bytes vhost) {
    struct permission *permission = permission_find(auth, user, vhost);
    if (permission == NULL)
        return false;
    permission_delete(auth, permission);
    return true;
}

static void delete_naming(struct auth *auth, bool by_vhost, struct amqp_bytes name) {
    for (struct permission *permission = name_index_first(&auth->permissions), *next;
         permission != NULL; permission = next) {
        next = name_index_next(&permission->entry);
        if (bytes_equal(by_vhost ? permission->spec.vhost : permission->spec.user, name))
            permission_delete(auth, permission);
    }
}

void permissions_delete_of_user(struct auth *auth, struct amqp_bytes user) {
    delete_naming(auth, false, user);
    auth_delete_topic_permissions(auth, &(struct topic_permission_spec){.user = user});
}

void auth_delete_vhost(struct auth *auth, struct vhost *vhost) {
    delete_naming(auth, true, vhost_name(vhost));
    auth_delete_topic_permissions(auth,
                                  &(struct topic_permission_spec){.vhost = vhost_name(vhost)});
    vhost_delete(vhost);
}

const struct permission_spec *auth_permission(struct auth *auth, struct amqp_bytes user,
                                              struct amqp_bytes vhost) {
    const struct permission *permission = permission_find(auth, user, vhost);
    return permission != NULL ? &permission->spec : NULL;
}

void auth_each_permission(struct auth *auth, permission_visitor *visit, void *context) {
    struct permission *permission;
    NAME_INDEX_FOREACH (permission, &auth->permissions)
        visit(context, &permission->spec);
}

void auth_open_permission_cursor(struct auth *auth, struct name_cursor *cursor) {
    name_cursor_open(cursor, &auth->permissions);
}

bool auth_visit_next_permission(struct name_cursor *cursor, permission_visitor *visit,
                                void *context) {
    const struct permission *permission = name_cursor_take(cursor);
    if (permission != NULL)
        visit(context, &permission->spec);
    return permission != NULL;
}

static struct permission *current_permission(struct access *access) {
    if (access->generation != access->auth->generation) {
        access->permission = permission_find(access->auth, access->user, access->vhost);
        access->generation = access->auth->generation;
    }
    return access->permission;
}

struct vhost *access_enter(struct access *access, struct amqp_error *error) {
    struct vhost *vhost =
        topology_vhost_named(broker_topology(access->auth->broker), access->vhost);
    if (vhost == NULL)
        amqp_fail(error, AMQP_NOT_ALLOWED, "vhost %.*s not found", BYTES_ARGS(access->vhost));
    else if (current_permission(access) == NULL)
        amqp_fail(error, AMQP_NOT_ALLOWED, "access to vhost '%.*s' refused for user '%.*s'",
                  BYTES_ARGS(access->vhost), BYTES_ARGS(access->user));
    else
        return vhost;
    return NULL;
}

bool access_check(struct access *access, enum access_kind kind, enum resource_kind resource,
                  struct amqp_bytes name, struct amqp_error *error) {
    if (resource == RESOURCE_EXCHANGE && name.size == 0)
        name = bytes_of("amq.default");
    const struct permission *permission = current_permission(access);
    struct pattern *pattern = permission != NULL ? permission->patterns[kind] : NULL;
    if (pattern != NULL && pattern_matches(pattern, name))
        return true;
    return amqp_fail(error, AMQP_ACCESS_REFUSED,
                     "%s access to %s '%.*s' in vhost '%.*s' refused for user '%.*s'",
                     access_names[kind], resource == RESOURCE_QUEUE ? "queue" : "exchange",
                     BYTES_ARGS(name), BYTES_ARGS(access->vhost), BYTES_ARGS(access->user));
}

bool access_check_declare(struct access *access, enum resource_kind resource,
                          struct amqp_bytes name, struct amqp_bytes arguments,
                          struct amqp_error *error) {
    if (!access_check(access, ACCESS_CONFIGURE, resource, name, error))
        return false;
    const char *onward =
        resource == RESOURCE_QUEUE ? "x-dead-letter-exchange" : "alternate-exchange";
    struct amqp_value exchange;
    if (!table_find(arguments, onward, &exchange) || exchange.type != 'S')
        return true; /* the declare refuses any other type */
    return access_check(access, ACCESS_READ, resource, name, error) &&
           access_check(access, ACCESS_WRITE, RESOURCE_EXCHANGE, exchange.bytes, error);
}
