/* Topic permissions: which routing keys a user may publish and bind with at one topic exchange. */
#include <ctype.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "protocol/table.h"
#include "server/auth/accounts.h"
#include "server/broker/topology/declare.h"
#include "server/broker/topology/pattern.h"

struct key {
    size_t size;
    uint8_t data[3 * (1 + NAME_SIZE_MAX)];
};

struct topic_permission {
    struct name_entry entry;
    uint64_t id;
    struct amqp_bytes key;
    struct buffer fields; /* as they are stored; `spec` points into them */
    struct topic_permission_spec spec;
    struct pattern *write, *read;
};

/* It needs no allocation, as every publish asks. */
static struct amqp_bytes key_of(struct key *key, const struct topic_permission_spec *spec) {
    const struct amqp_bytes parts[] = {spec->user, spec->vhost, spec->exchange};
    key->size = 0;
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++) {
        size_t size = min_u64(parts[i].size, NAME_SIZE_MAX);
        key->data[key->size++] = (uint8_t)size;
        if (size > 0)
            memcpy(key->data + key->size, parts[i].data, size);
        key->size += size;
    }
    return (struct amqp_bytes){key->data, key->size};
}

static struct topic_permission *find(struct auth *auth, const struct topic_permission_spec *spec) {
    struct key key;
    return name_index_find(&auth->topic_permissions, key_of(&key, spec));
}

static struct topic_permission_spec spec_of(struct amqp_bytes fields) {
    return (struct topic_permission_spec){table_text(fields, "user"), table_text(fields, "vhost"),
                                          table_text(fields, "exchange"),
                                          table_text(fields, "write"), table_text(fields, "read")};
}

/* If `rest` starts with `variable`, passes over it and appends a pattern for exactly `name`. */
static bool expand(struct buffer *out, struct cursor *rest, const char *variable,
                   struct amqp_bytes name) {
    if (!bytes_start_with((struct amqp_bytes){rest->next, rest->left}, bytes_of(variable)))
        return false;
    take_bytes(rest, strlen(variable));
    for (size_t i = 0; i < name.size; i++) {
        if (isascii(name.data[i]) && !isalnum(name.data[i]))
            put_u8(out, '\\');
        put_u8(out, name.data[i]);
    }
    return true;
}

/* As in RabbitMQ, the empty pattern allows the empty key alone. */
static struct pattern *compile(struct amqp_bytes text, const struct topic_permission_spec *spec,
                               struct amqp_error *error) {
    struct buffer expanded = {0};
    for (struct cursor rest = cursor_over(text.size > 0 ? text : bytes_of("^$"));
         rest.left > 0 && expanded.size <= PATTERN_SIZE_MAX;)
        if (!expand(&expanded, &rest, "{username}", spec->user) &&
            !expand(&expanded, &rest, "{vhost}", spec->vhost))
            put_u8(&expanded, take_u8(&rest));
    struct pattern *pattern = pattern_new(buffer_bytes(&expanded), error);
    buffer_free(&expanded);
    return pattern;
}

static void permission_free(struct topic_permission *permission) {
    pattern_free(permission->write);
    pattern_free(permission->read);
    bytes_free(permission->key);
    buffer_free(&permission->fields);
    free(permission);
}

static struct topic_permission *permission_new(const struct topic_permission_spec *spec,
                                               struct amqp_error *error) {
    struct topic_permission *permission = must_calloc(1, sizeof *permission);
    struct key key;
    permission->key = bytes_copy(key_of(&key, spec));
    table_put_text(&permission->fields, "user", spec->user);
    table_put_text(&permission->fields, "vhost", spec->vhost);
    table_put_text(&permission->fields, "exchange", spec->exchange);
    table_put_text(&permission->fields, "write", spec->write);
    table_put_text(&permission->fields, "read", spec->read);
    permission->spec = spec_of(buffer_bytes(&permission->fields));
    if ((permission->write = compile(spec->write, spec, error)) != NULL &&
        (permission->read = compile(spec->read, spec, error)) != NULL)
        return permission;
    permission_free(permission);
    return NULL;
}

static void permission_remove(struct auth *auth, struct topic_permission *permission) {
    name_index_remove(&auth->topic_permissions, &permission->entry);
    permission_free(permission);
}

/* It takes the place of one for the same user, vhost and exchange. */
static void permission_add(struct auth *auth, struct topic_permission *permission) {
    struct topic_permission *old = find(auth, &permission->spec);
    name_index_replace(&auth->topic_permissions, old != NULL ? &old->entry : NULL,
                       &permission->entry, permission->key);
    if (old != NULL)
        permission_free(old);
}

void topic_permissions_free(struct auth *auth) {
    for (struct topic_permission *first;
         (first = name_index_first(&auth->topic_permissions)) != NULL;)
        permission_remove(auth, first);
}

void topic_permission_restore(struct auth *auth, const struct definition *definition) {
    struct topic_permission_spec spec = spec_of(definition->fields);
    struct amqp_error error = {.text = "the user is missing from the store"};
    struct topic_permission *permission =
        auth_user_named(auth, spec.user) != NULL ? permission_new(&spec, &error) : NULL;
    if (permission == NULL) {
        log_warning("skipped a stored topic permission of user '%.*s' in vhost '%.*s': %s",
                    BYTES_ARGS(spec.user), BYTES_ARGS(spec.vhost), error.text);
        return;
    }
    permission->id = definition->id;
    permission_add(auth, permission);
}

bool topic_permission_spec_check(const struct topic_permission_spec *spec,
                                 struct amqp_error *error) {
    struct topic_permission *permission = permission_new(spec, error);
    if (permission == NULL)
        return false;
    permission_free(permission);
    return true;
}

bool auth_put_topic_permission(struct auth *auth, const struct topic_permission_spec *spec,
                               struct amqp_error *error) {
    if (auth_user_named(auth, spec->user) == NULL)
        return amqp_fail(error, AMQP_NOT_FOUND, "no user '%.*s'", BYTES_ARGS(spec->user));
    if (topology_vhost_named(broker_topology(auth->broker), spec->vhost) == NULL)
        return amqp_fail(error, AMQP_NOT_FOUND, "no vhost '%.*s'", BYTES_ARGS(spec->vhost));
    const struct topic_permission *old = find(auth, spec);
    struct topic_permission *permission =
        auth_has_room(auth, 0, old == NULL, error) ? permission_new(spec, error) : NULL;
    if (permission == NULL)
        return false;
    permission->id = old != NULL ? old->id : broker_new_id(auth->broker);
    broker_put_definition(auth->broker,
                          &(struct definition){permission->id, DEFINITION_TOPIC_PERMISSION,
                                               buffer_bytes(&permission->fields)});
    permission_add(auth, permission);
    return true;
}

const struct topic_permission_spec *
auth_topic_permission(struct auth *auth, const struct topic_permission_spec *names) {
    const struct topic_permission *permission = find(auth, names);
    return permission != NULL ? &permission->spec : NULL;
}

static bool is_wanted(struct amqp_bytes wanted, struct amqp_bytes name) {
    return wanted.data == NULL || bytes_equal(wanted, name);
}

static bool is_selected(const struct topic_permission_spec *filter,
                        const struct topic_permission_spec *spec) {
    return is_wanted(filter->user, spec->user) && is_wanted(filter->vhost, spec->vhost) &&
           is_wanted(filter->exchange, spec->exchange);
}

size_t auth_delete_topic_permissions(struct auth *auth,
                                     const struct topic_permission_spec *filter) {
    size_t count = 0;
    for (struct topic_permission *permission = name_index_first(&auth->topic_permissions), *next;
         permission != NULL; permission = next) {
        next = name_index_next(&permission->entry);
        if (!is_selected(filter, &permission->spec))
            continue;
        broker_delete_definition(auth->broker, permission->id);
        permission_remove(auth, permission);
        count++;
    }
    return count;
}

void auth_each_topic_permission(struct auth *auth, const struct topic_permission_spec *filter,
                                topic_permission_visitor *visit, void *context) {
    struct topic_permission *permission;
    NAME_INDEX_FOREACH (permission, &auth->topic_permissions)
        if (is_selected(filter, &permission->spec))
            visit(context, &permission->spec);
}

void auth_open_topic_permission_cursor(struct auth *auth, struct name_cursor *cursor) {
    name_cursor_open(cursor, &auth->topic_permissions);
}

bool auth_visit_next_topic_permission(struct name_cursor *cursor,
                                      const struct topic_permission_spec *filter,
                                      topic_permission_visitor *visit, void *context) {
    const struct topic_permission *permission = name_cursor_take(cursor);
    if (permission != NULL && is_selected(filter, &permission->spec))
        visit(context, &permission->spec);
    return permission != NULL;
}

/* NULL if none restricts the user there. */
static const struct topic_permission *in_force(const struct access *access,
                                               struct amqp_bytes exchange_name) {
    struct auth *auth = access->auth;
    if (name_index_first(&auth->topic_permissions) == NULL)
        return NULL;
    const struct topic_permission *permission =
        find(auth, &(struct topic_permission_spec){access->user, access->vhost,
                                                   .exchange = exchange_name});
    if (permission == NULL)
        return NULL;
    struct vhost *vhost = topology_vhost_named(broker_topology(auth->broker), access->vhost);
    const struct exchange *exchange =
        vhost != NULL ? vhost_exchange_named(vhost, exchange_name) : NULL;
    return exchange != NULL && bytes_are(exchange_describe(exchange).spec.type, "topic")
               ? permission
               : NULL;
}

static bool check_key(const struct topic_permission *permission, bool writes, struct amqp_bytes key,
                      struct amqp_error *error) {
    const struct topic_permission_spec *spec = &permission->spec;
    return pattern_matches(writes ? permission->write : permission->read, key) ||
           amqp_fail(error, AMQP_ACCESS_REFUSED,
                     "%s access to topic '%.*s' in exchange '%.*s' in vhost '%.*s' refused for "
                     "user '%.*s'",
                     writes ? "write" : "read", BYTES_ARGS(key), BYTES_ARGS(spec->exchange),
                     BYTES_ARGS(spec->vhost), BYTES_ARGS(spec->user));
}

static bool check_copies(const struct topic_permission *permission, struct amqp_bytes headers,
                         const char *name, struct amqp_error *error) {
    struct amqp_value keys, key;
    if (!table_find(headers, name, &keys) || keys.type != 'A')
        return true;
    for (struct cursor cursor = cursor_over(keys.bytes); array_next(&cursor, &key);)
        if (!check_key(permission, true, key.bytes, error))
            return false;
    return true;
}

bool access_check_topic_publish(const struct access *access, struct amqp_bytes exchange,
                                struct amqp_bytes routing_key, struct amqp_bytes headers,
                                struct amqp_error *error) {
    const struct topic_permission *permission = in_force(access, exchange);
    return permission == NULL || (check_key(permission, true, routing_key, error) &&
                                  check_copies(permission, headers, "CC", error) &&
                                  check_copies(permission, headers, "BCC", error));
}

bool access_check_topic_binding(const struct access *access, struct amqp_bytes exchange,
                                struct amqp_bytes routing_key, struct amqp_error *error) {
    const struct topic_permission *permission = in_force(access, exchange);
    return permission == NULL || check_key(permission, false, routing_key, error);
}
