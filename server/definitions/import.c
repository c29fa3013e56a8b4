#include "server/definitions/import.h"

#include <stdarg.h>
#include <stdio.h>
#include <uthash.h>

#include "base/memory.h"
#include "server/definitions/specs.h"

enum { WARNINGS_MAX = 100 };

struct import {
    const struct import_options *options;
    struct topology *topology;
    struct auth *auth;
    struct amqp_error error;
    json_t *warnings;
    bool applying;
    struct pool pool;
    struct planned *planned; /* what the check has seen and the broker lacks */
    struct topology_counts more;
    uint64_t more_users, more_permissions;
};

struct planned {
    UT_hash_handle hh;
    struct vhost_spec vhost;
    struct exchange_spec exchange;
};

struct entry {
    struct fields fields;
    struct amqp_bytes vhost_name, name;
    struct vhost *vhost; /* NULL while it is only planned */
};

#define refuse(import, ...) amqp_fail(&(import)->error, AMQP_PRECONDITION_FAILED, __VA_ARGS__)

__attribute__((format(printf, 2, 3))) static bool warn(struct import *import, const char *format,
                                                       ...) {
    if (!import->applying || json_array_size(import->warnings) == WARNINGS_MAX)
        return true;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    log_warning("definitions: %s", text);
    json_array_append_new(import->warnings, bytes_to_json(bytes_of(text)));
    return true;
}

/* The plan */

static struct buffer key_of(enum definition_kind kind, struct amqp_bytes vhost,
                            struct amqp_bytes name) {
    struct buffer key = {0};
    put_u8(&key, (uint8_t)kind);
    put_short_string(&key, vhost);
    put_bytes(&key, name);
    return key;
}

static struct planned *find_planned(const struct import *import, enum definition_kind kind,
                                    struct amqp_bytes vhost, struct amqp_bytes name) {
    struct buffer key = key_of(kind, vhost, name);
    struct planned *planned;
    HASH_FIND(hh, import->planned, key.data, key.size, planned);
    buffer_free(&key);
    return planned;
}

/* Finds or adds it. Only a new one counts in `*more`, and only if the broker lacks it too. */
static struct planned *plan(struct import *import, enum definition_kind kind,
                            const struct entry *entry, bool exists, uint64_t *more) {
    struct planned *planned = find_planned(import, kind, entry->vhost_name, entry->name);
    if (planned != NULL)
        return planned;
    *more += !exists;
    struct amqp_bytes key =
        pool_keep_buffer(&import->pool, key_of(kind, entry->vhost_name, entry->name));
    planned = pool_keep(&import->pool, must_calloc(1, sizeof *planned));
    HASH_ADD_KEYPTR(hh, import->planned, key.data, key.size, planned);
    return planned;
}

/* As the entries so far leave it; NULL if there is none. */
static const struct vhost_spec *vhost_to_be(const struct import *import, struct amqp_bytes name) {
    const struct planned *planned =
        find_planned(import, DEFINITION_VHOST, (struct amqp_bytes){0}, name);
    const struct vhost *vhost = topology_vhost_named(import->topology, name);
    return planned != NULL ? &planned->vhost : vhost != NULL ? vhost_spec(vhost) : NULL;
}

/* The same. */
static bool exchange_to_be(struct import *import, const struct entry *entry, struct amqp_bytes name,
                           struct exchange_spec *spec) {
    const struct exchange *exchange =
        entry->vhost != NULL ? vhost_exchange_named(entry->vhost, name) : NULL;
    const struct planned *planned =
        find_planned(import, DEFINITION_EXCHANGE, entry->vhost_name, name);
    if (exchange != NULL)
        *spec = exchange_describe(exchange).spec;
    else if (exchange_built_in(name) != NULL)
        *spec = *exchange_built_in(name);
    else if (planned != NULL)
        *spec = planned->exchange;
    else
        return refuse(import, "there is no exchange '%.*s'", BYTES_ARGS(name));
    return true;
}

/* The entries */

static bool check_no_limits(struct import *import, const struct entry *entry) {
    const json_t *limits = json_object_get(entry->fields.object, "limits");
    return json_object_size(limits) + json_array_size(limits) == 0 ||
           refuse(import, "wqd has no limits for a single user or vhost");
}

static bool take_user(struct import *import, struct entry *entry) {
    struct user_spec spec = {.name = entry->name};
    if (!read_user(&entry->fields, &spec) || !check_no_limits(import, entry))
        return false;
    const struct user *old = auth_user_named(import->auth, spec.name);
    if (!import->applying) {
        plan(import, DEFINITION_USER, entry, old != NULL, &import->more_users);
        return user_spec_check(&spec, &import->error);
    }
    if (import->options->password_changed != NULL && old != NULL && spec.form != PASSWORD_KEPT &&
        !bytes_equal(spec.password, old->password_hash))
        import->options->password_changed(import->options->context, spec.name);
    return editor_put_user(&import->options->editor, &spec, &import->error);
}

static bool take_vhost(struct import *import, struct entry *entry) {
    const struct vhost_spec *old = vhost_to_be(import, entry->name);
    struct vhost_spec spec = old != NULL ? *old : (struct vhost_spec){.name = entry->name};
    if (!read_vhost(&entry->fields, &spec) || !check_no_limits(import, entry))
        return false;
    if (!import->applying) {
        import->more_permissions += old == NULL;
        plan(import, DEFINITION_VHOST, entry, old != NULL, &import->more.vhosts)->vhost = spec;
        return vhost_spec_check(&spec, &import->error);
    }
    return editor_put_vhost(&import->options->editor, &spec, &import->error);
}

static bool take_permission(struct import *import, struct entry *entry) {
    struct permission_spec spec = {.user = entry->name, .vhost = entry->vhost_name};
    if (!read_permission(&entry->fields, &spec))
        return false;
    if (import->applying)
        return editor_put_permission(&import->options->editor, &spec, &import->error);
    if (auth_user_named(import->auth, spec.user) == NULL &&
        find_planned(import, DEFINITION_USER, (struct amqp_bytes){0}, spec.user) == NULL)
        return refuse(import, "there is no such user");
    plan(import, DEFINITION_PERMISSION, entry,
         auth_permission(import->auth, spec.user, spec.vhost) != NULL, &import->more_permissions);
    return permission_spec_check(&spec, &import->error);
}

static bool is_cluster_key(struct amqp_bytes key) {
    return bytes_start_with(key, bytes_of("ha-")) || bytes_are(key, "queue-master-locator") ||
           bytes_are(key, "queue-leader-locator") || bytes_are(key, "target-group-size") ||
           bytes_are(key, "initial-cluster-size");
}

static bool take_policy(struct import *import, struct entry *entry) {
    struct policy_spec spec = {.name = entry->name};
    if (!read_policy(&entry->fields, &spec))
        return false;
    if (!import->applying) {
        bool exists = entry->vhost != NULL && vhost_policy_named(entry->vhost, spec.name) != NULL;
        plan(import, DEFINITION_POLICY, entry, exists, &import->more.policies);
        return policy_spec_check(&spec, &import->error);
    }
    struct amqp_field key;
    for (struct cursor keys = cursor_over(spec.definition); table_next(&keys, &key);) {
        if (is_cluster_key(key.name))
            warn(import, "skipped '%.*s' of policy '%.*s' in vhost '%.*s': it concerns a cluster",
                 BYTES_ARGS(key.name), BYTES_ARGS(spec.name), BYTES_ARGS(entry->vhost_name));
    }
    return editor_put_policy(&import->options->editor, entry->vhost, &spec, &import->error);
}

/* Declaring what exists changes nothing, and fails if the two differ. */
static bool keep_existing(struct import *import) {
    return warn(import, "kept as it is: %s", import->error.text);
}

static bool take_queue(struct import *import, struct entry *entry) {
    entry->name = declared_name(&import->pool, entry->name);
    struct queue_spec spec = {.name = entry->name,
                              .durable = true,
                              .server_named = bytes_start_with(entry->name, bytes_of("amq."))};
    if (!read_queue(&entry->fields, &spec))
        return false;
    bool exists = entry->vhost != NULL && vhost_queue_named(entry->vhost, spec.name) != NULL;
    if (import->applying)
        return vhost_declare_queue(entry->vhost, &spec, NULL, &import->error) != NULL ||
               (exists && keep_existing(import));
    if (exists)
        return true;
    plan(import, DEFINITION_QUEUE, entry, false, &import->more.queues);
    return queue_spec_check(vhost_to_be(import, entry->vhost_name), &spec, &import->error);
}

static bool take_exchange(struct import *import, struct entry *entry) {
    entry->name = declared_name(&import->pool, entry->name);
    struct exchange_spec spec = {.name = entry->name, .durable = true}, old;
    if (!read_exchange(&entry->fields, &spec))
        return false;
    if (exchange_built_in(spec.name) != NULL)
        return true;
    bool exists = exchange_to_be(import, entry, spec.name, &old);
    if (import->applying)
        return vhost_declare_exchange(entry->vhost, &spec, &import->error) ||
               (exists && keep_existing(import));
    if (!exists)
        plan(import, DEFINITION_EXCHANGE, entry, false, &import->more.exchanges)->exchange = spec;
    return exchange_spec_check(entry->vhost_name, &spec, &import->error);
}

static bool check_destination(struct import *import, const struct entry *entry,
                              const struct binding_spec *spec) {
    struct exchange_spec exchange;
    if (spec->to_exchange)
        return exchange_to_be(import, entry, spec->destination, &exchange);
    if (find_planned(import, DEFINITION_QUEUE, entry->vhost_name, spec->destination) != NULL)
        return true;
    if (entry->vhost == NULL)
        return refuse(import, "there is no queue '%.*s'", BYTES_ARGS(spec->destination));
    return vhost_find_queue(entry->vhost, spec->destination, NULL, &import->error) != NULL;
}

static bool take_binding(struct import *import, struct entry *entry) {
    struct fields *fields = &entry->fields;
    field_require(fields, "destination");
    struct amqp_bytes type = field_text(fields, "destination_type");
    struct binding_spec spec = {
        .source = declared_name(&import->pool, entry->name),
        .destination = declared_name(&import->pool, field_name(fields, "destination")),
        .to_exchange = bytes_are(type, "exchange"),
    };
    if (!spec.to_exchange && !bytes_are(type, "queue"))
        field_refuse(fields, "destination_type", "queue or exchange");
    if (!read_binding(fields, &spec))
        return false;
    /* Every queue has this one already. */
    if (spec.source.size == 0 && !spec.to_exchange &&
        bytes_equal(spec.routing_key, spec.destination))
        return true;
    if (import->applying)
        return vhost_bind(entry->vhost, &spec, NULL, &import->error);
    struct exchange_spec source;
    if (!exchange_to_be(import, entry, spec.source, &source) ||
        !check_destination(import, entry, &spec))
        return false;
    import->more.bindings += entry->vhost == NULL || !vhost_has_binding(entry->vhost, &spec);
    return binding_spec_check(&source, &spec, &import->error);
}

static bool skip_global_parameter(struct import *import, struct entry *entry) {
    return warn(import, "skipped global parameter '%.*s': it concerns a cluster or a plugin",
                BYTES_ARGS(entry->name));
}

static bool refuse_parameter(struct import *import, struct entry *entry) {
    struct amqp_bytes component = field_text(&entry->fields, "component");
    return refuse(import, "wqd does not support '%.*s'", BYTES_ARGS(component));
}

static bool refuse_topic_permission(struct import *import, struct entry *entry) {
    (void)entry;
    return refuse(import, "wqd does not support topic permissions");
}

/* The file */

/* In the order of loading: what an entry refers to comes before it. */
static const struct list {
    const char *key, *noun, *name_key;
    bool (*take)(struct import *import, struct entry *entry);
    bool in_vhost;   /* an entry lies in a vhost */
    bool whole_only; /* it has no place in the file of one vhost */
} lists[] = {
    {"users", "user", "name", take_user, .whole_only = true},
    {"vhosts", "vhost", "name", take_vhost, .whole_only = true},
    {"permissions", "permission of", "user", take_permission, true, true},
    {"topic_permissions", "topic permission of", "user", refuse_topic_permission, true, true},
    {"global_parameters", "global parameter", "name", skip_global_parameter, .whole_only = true},
    {"parameters", "parameter", "name", refuse_parameter, .in_vhost = true},
    {"policies", "policy", "name", take_policy, .in_vhost = true},
    {"queues", "queue", "name", take_queue, .in_vhost = true},
    {"exchanges", "exchange", "name", take_exchange, .in_vhost = true},
    {"bindings", "binding from", "source", take_binding, .in_vhost = true},
};

static bool is_for_one_vhost(const struct import *import) {
    return import->options->vhost.size > 0;
}

static bool take_entry(struct import *import, const struct list *list, struct entry *entry) {
    if (!json_is_object(entry->fields.object))
        return refuse(import, "it must be an object");
    field_require(&entry->fields, list->name_key);
    entry->name = field_name(&entry->fields, list->name_key);
    if (list->in_vhost && is_for_one_vhost(import)) {
        entry->vhost_name = import->options->vhost;
    } else if (list->in_vhost) {
        field_require(&entry->fields, "vhost");
        entry->vhost_name = field_name(&entry->fields, "vhost");
    }
    if (entry->fields.failed)
        return false;
    if (list->in_vhost && vhost_to_be(import, entry->vhost_name) == NULL)
        return refuse(import, "there is no such vhost");
    entry->vhost = topology_vhost_named(import->topology, entry->vhost_name);
    return list->take(import, entry);
}

static bool name_the_entry(struct import *import, const struct list *list, size_t index,
                           const struct entry *entry) {
    struct amqp_error cause = import->error;
    char place[NAME_SIZE_MAX + 16] = "";
    if (entry->vhost_name.size > 0)
        snprintf(place, sizeof place, " in vhost '%.*s'", BYTES_ARGS(entry->vhost_name));
    return refuse(import, "%s[%zu], %s '%.*s'%s: %s", list->key, index, list->noun,
                  BYTES_ARGS(entry->name), place, cause.text);
}

static bool take_list(struct import *import, const struct list *list, const json_t *entries) {
    if (!json_is_array(entries) && !json_is_null(entries))
        return refuse(import, "'%s' must be a list", list->key);
    if (list->whole_only && is_for_one_vhost(import))
        return json_array_size(entries) == 0 ||
               warn(import, "skipped '%s': only one vhost is being loaded", list->key);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        struct entry entry = {.fields = {.object = json_array_get(entries, i),
                                         .pool = &import->pool,
                                         .depth_max = import->options->depth_max,
                                         .error = &import->error}};
        if (!take_entry(import, list, &entry))
            return name_the_entry(import, list, i, &entry);
    }
    return true;
}

static bool take_file(struct import *import, const json_t *file) {
    bool has_a_list = false;
    for (const struct list *list = lists; list < lists + ARRAY_COUNT(lists); list++) {
        const json_t *entries = json_object_get(file, list->key);
        has_a_list = has_a_list || entries != NULL;
        if (entries != NULL && !take_list(import, list, entries))
            return false;
    }
    return has_a_list || json_object_size(file) == 0 ||
           refuse(import, "it has no list of definitions, such as 'queues' or 'users'");
}

static bool check_and_apply(struct import *import, const json_t *file) {
    bool sound =
        take_file(import, file) &&
        topology_has_room(import->topology, import->more, &import->error) &&
        auth_has_room(import->auth, import->more_users, import->more_permissions, &import->error);
    HASH_CLEAR(hh, import->planned);
    pool_free(&import->pool);
    import->applying = true;
    bool loaded = sound && (import->options->check_only || take_file(import, file));
    pool_free(&import->pool);
    return loaded;
}

bool definitions_import(const struct import_options *options, const json_t *file, json_t *warnings,
                        struct amqp_error *error) {
    struct import import = {.options = options,
                            .topology = options->editor.topology,
                            .auth = options->editor.auth,
                            .warnings = warnings};
    bool loaded = check_and_apply(&import, file);
    *error = import.error;
    return loaded;
}
