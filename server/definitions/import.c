#include "server/definitions/import.h"

#include <stdlib.h>
#include <uthash.h>

#include "base/memory.h"
#include "server/definitions/sift.h"
#include "server/definitions/specs.h"

struct import {
    const struct import_options *options;
    struct topology *topology;
    struct auth *auth;
    struct amqp_error error;
    struct report *report;
    const json_t *file;
    enum list list; /* with `index`, the next entry */
    size_t index;
    bool applying, has_a_list;
    struct pool pool;
    struct planned *planned; /* what the check has seen and the broker lacks */
    struct topology_counts more;
    uint64_t more_users, more_permissions;
};

struct planned {
    UT_hash_handle hh;
    struct vhost_spec vhost;
    struct exchange_spec exchange;
    uint64_t new_queues; /* of a vhost */
};

struct entry {
    struct fields fields;
    struct amqp_bytes vhost_name, name;
    struct vhost *vhost; /* NULL while it is only planned */
};

#define refuse(import, ...) amqp_fail(&(import)->error, AMQP_PRECONDITION_FAILED, __VA_ARGS__)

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

/* The spec may point into a vhost, which can change before the next step. */
static void plan_vhost(struct import *import, struct planned *planned, struct vhost_spec spec) {
    struct amqp_bytes *texts[] = {&spec.name, &spec.description, &spec.tags,
                                  &spec.default_queue_type, &spec.limits};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++) {
        struct buffer copy = {0};
        put_bytes(&copy, *texts[i]);
        *texts[i] = pool_keep_buffer(&import->pool, copy);
    }
    planned->vhost = spec;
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

static bool take_user(struct import *import, struct entry *entry) {
    struct user_spec spec = {.name = entry->name};
    const struct user *old = auth_user_named(import->auth, spec.name);
    struct amqp_bytes limits = old != NULL ? old->limits : (struct amqp_bytes){0};
    if (!import->applying)
        plan(import, DEFINITION_USER, entry, old != NULL, &import->more_users);
    if (!read_user(&entry->fields, &spec) || !read_user_limits(&entry->fields, &limits))
        return false;
    if (!import->applying)
        return user_spec_check(&spec, &import->error);
    if (import->options->password_changed != NULL && old != NULL && spec.form != PASSWORD_KEPT &&
        !bytes_equal(spec.password, old->password_hash))
        import->options->password_changed(import->options->context, spec.name);
    return editor_put_user(&import->options->editor, &spec, &import->error) &&
           editor_set_user_limits(&import->options->editor,
                                  auth_user_named(import->auth, spec.name), limits, &import->error);
}

static bool take_vhost(struct import *import, struct entry *entry) {
    const struct vhost_spec *old = vhost_to_be(import, entry->name);
    struct vhost_spec spec = old != NULL ? *old : (struct vhost_spec){.name = entry->name};
    if (!read_vhost(&entry->fields, &spec))
        return false;
    if (!import->applying) {
        import->more_permissions += old == NULL;
        plan_vhost(import, plan(import, DEFINITION_VHOST, entry, old != NULL, &import->more.vhosts),
                   spec);
        return vhost_spec_check(&spec, &import->error);
    }
    return editor_put_vhost(&import->options->editor, &spec, &import->error);
}

static bool check_user(struct import *import, struct amqp_bytes name) {
    return auth_user_named(import->auth, name) != NULL ||
           find_planned(import, DEFINITION_USER, (struct amqp_bytes){0}, name) != NULL ||
           refuse(import, "there is no such user");
}

static bool take_permission(struct import *import, struct entry *entry) {
    struct permission_spec spec = {.user = entry->name, .vhost = entry->vhost_name};
    if (!read_permission(&entry->fields, &spec))
        return false;
    if (import->applying)
        return editor_put_permission(&import->options->editor, &spec, &import->error);
    plan(import, DEFINITION_PERMISSION, entry,
         auth_permission(import->auth, spec.user, spec.vhost) != NULL, &import->more_permissions);
    return check_user(import, spec.user) && permission_spec_check(&spec, &import->error);
}

static bool take_topic_permission(struct import *import, struct entry *entry) {
    struct topic_permission_spec spec = {.user = entry->name, .vhost = entry->vhost_name};
    if (!read_topic_permission(&entry->fields, &spec))
        return false;
    if (import->applying)
        return editor_put_topic_permission(&import->options->editor, &spec, &import->error);
    import->more_permissions += auth_topic_permission(import->auth, &spec) == NULL;
    return check_user(import, spec.user) && topic_permission_spec_check(&spec, &import->error);
}

static bool take_policy(struct import *import, struct entry *entry) {
    struct policy_spec spec = {.name = entry->name};
    if (!read_policy(&entry->fields, &spec))
        return false;
    if (!import->applying) {
        bool exists = entry->vhost != NULL &&
                      vhost_policy_named(entry->vhost, POLICY_ORDINARY, spec.name) != NULL;
        plan(import, DEFINITION_POLICY, entry, exists, &import->more.policies);
        return policy_spec_check(&spec, &import->error);
    }
    return editor_put_policy(&import->options->editor, entry->vhost, &spec, &import->error);
}

/* Declaring what exists changes nothing, and fails if the two differ. */
static bool keep_existing(struct import *import) {
    report_warning(import->report, NULL, "kept as it is: %s", import->error.text);
    return true;
}

static bool check_queue_limit(struct import *import, const struct entry *entry) {
    if (entry->vhost == NULL)
        return true;
    struct entry of_vhost = {.name = entry->vhost_name};
    struct vhost_spec spec = *vhost_to_be(import, entry->vhost_name);
    struct planned *vhost = plan(import, DEFINITION_VHOST, &of_vhost, true, &import->more.vhosts);
    if (vhost->vhost.name.size == 0)
        plan_vhost(import, vhost, spec);
    return vhost_has_room(entry->vhost, ++vhost->new_queues, entry->name, &import->error);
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
    bool is_repeat = find_planned(import, DEFINITION_QUEUE, entry->vhost_name, spec.name) != NULL;
    plan(import, DEFINITION_QUEUE, entry, false, &import->more.queues);
    return queue_spec_check(vhost_to_be(import, entry->vhost_name), &spec, &import->error) &&
           (is_repeat || check_queue_limit(import, entry));
}

static bool take_exchange(struct import *import, struct entry *entry) {
    entry->name = declared_name(&import->pool, entry->name);
    struct exchange_spec spec = {.name = entry->name, .durable = true}, old;
    if (!read_exchange(&entry->fields, &spec))
        return false;
    if (spec.name.size == 0)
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
    if (import->applying)
        return vhost_bind(entry->vhost, &spec, NULL, &import->error);
    struct exchange_spec source;
    if (!exchange_to_be(import, entry, spec.source, &source) ||
        !check_destination(import, entry, &spec))
        return false;
    import->more.bindings += entry->vhost == NULL || !vhost_has_binding(entry->vhost, &spec);
    return binding_spec_check(&source, &spec, &import->error);
}

static bool take_global_parameter(struct import *import, struct entry *entry) {
    struct amqp_bytes parameter = read_global_parameter(&entry->fields, entry->name, "value");
    if (entry->fields.failed)
        return false;
    if (import->applying)
        return editor_put_global_parameter(&import->options->editor, parameter, &import->error);
    plan(import, DEFINITION_GLOBAL_PARAMETER, entry,
         topology_parameter_named(import->topology, entry->name).size > 0,
         &import->more.parameters);
    return parameter_check(parameter, &import->error);
}

static bool take_parameter(struct import *import, struct entry *entry) {
    field_require(&entry->fields, "component");
    struct parameter_spec spec = {.component = field_text(&entry->fields, "component"),
                                  .policy.name = entry->name};
    if (entry->fields.failed || !read_parameter(&entry->fields, &spec))
        return false;
    if (import->applying)
        return editor_put_parameter(&import->options->editor, entry->vhost, &spec, &import->error);
    bool exists = entry->vhost != NULL &&
                  vhost_policy_named(entry->vhost, POLICY_OPERATOR, entry->name) != NULL;
    if (spec.is_policy)
        plan(import, DEFINITION_OPERATOR_POLICY, entry, exists, &import->more.policies);
    return true;
}

/* The file */

static bool take_entry(struct import *import, enum list list, struct entry *entry) {
    static bool (*const takers[LIST_COUNT])(struct import *, struct entry *) = {
        [LIST_USERS] = take_user,
        [LIST_VHOSTS] = take_vhost,
        [LIST_PERMISSIONS] = take_permission,
        [LIST_TOPIC_PERMISSIONS] = take_topic_permission,
        [LIST_GLOBAL_PARAMETERS] = take_global_parameter,
        [LIST_POLICIES] = take_policy,
        [LIST_QUEUES] = take_queue,
        [LIST_EXCHANGES] = take_exchange,
        [LIST_BINDINGS] = take_binding,
        [LIST_PARAMETERS] = take_parameter,
    };
    const struct list_form *form = &list_forms[list];
    field_require(&entry->fields, form->name_key);
    entry->name = field_name(&entry->fields, form->name_key);
    if (form->in_vhost && import->options->vhost.size > 0) {
        entry->vhost_name = import->options->vhost;
    } else if (form->in_vhost) {
        field_require(&entry->fields, "vhost");
        entry->vhost_name = field_name(&entry->fields, "vhost");
    }
    if (entry->fields.failed)
        return false;
    if (form->in_vhost && vhost_to_be(import, entry->vhost_name) == NULL)
        return refuse(import, "there is no such vhost");
    entry->vhost = topology_vhost_named(import->topology, entry->vhost_name);
    return takers[list](import, entry);
}

static void take_one(struct import *import, json_t *object) {
    struct entry entry = {.fields = {.object = object,
                                     .pool = &import->pool,
                                     .depth_max = import->options->depth_max,
                                     .error = &import->error}};
    if (!json_is_null(object) && !take_entry(import, import->list, &entry))
        report_fault(import->report,
                     &(struct place_in_file){import->list, import->index, object, entry.vhost_name},
                     "%s", import->error.text);
}

/* Returns false at the end of the file. */
static bool take_next(struct import *import) {
    for (; import->list < LIST_COUNT; import->list++, import->index = 0) {
        const char *key = list_forms[import->list].key;
        const json_t *entries = json_object_get(import->file, key);
        import->has_a_list = import->has_a_list || entries != NULL;
        if (entries != NULL && !json_is_array(entries) && !json_is_null(entries))
            report_fault(import->report, NULL, "'%s' must be a list", key);
        if (import->index < json_array_size(entries)) {
            take_one(import, json_array_get(entries, import->index));
            import->index++;
            return true;
        }
    }
    return false;
}

static void log_report(const struct report *report) {
    for (size_t i = 0; i < json_array_size(report->warnings); i++)
        log_warning("definitions: %s", json_string_value(json_array_get(report->warnings, i)));
    for (size_t i = 0; i < json_array_size(report->unsupported); i++)
        log_warning("definitions: skipped %s", report_text(json_array_get(report->unsupported, i)));
}

static enum import_progress end_check(struct import *import) {
    struct report *report = import->report;
    if (!import->has_a_list && json_object_size(import->file) > 0)
        report_fault(report, NULL, "it has no list of definitions, such as 'queues' or 'users'");
    if (!topology_has_room(import->topology, import->more, &import->error) ||
        !auth_has_room(import->auth, import->more_users, import->more_permissions, &import->error))
        report_fault(report, NULL, "%s", import->error.text);
    if (json_array_size(report->faults) > 0 ||
        (!import->options->skip_unsupported && json_array_size(report->unsupported) > 0))
        return IMPORT_FAILED;
    if (import->options->check_only)
        return IMPORT_DONE;
    HASH_CLEAR(hh, import->planned);
    import->applying = true;
    import->list = 0;
    return IMPORT_APPLYING;
}

struct import *import_new(const struct import_options *options, const json_t *file,
                          struct report *report) {
    struct import *import = must_malloc(sizeof *import);
    *import = (struct import){.options = options,
                              .topology = options->editor.topology,
                              .auth = options->editor.auth,
                              .report = report,
                              .file = file};
    return import;
}

enum import_progress import_step(struct import *import) {
    if (take_next(import))
        return import->applying ? IMPORT_APPLYING : IMPORT_CHECKING;
    if (!import->applying)
        return end_check(import);
    log_report(import->report);
    return json_array_size(import->report->faults) == 0 ? IMPORT_DONE : IMPORT_FAILED;
}

void import_free(struct import *import) {
    if (import == NULL)
        return;
    HASH_CLEAR(hh, import->planned);
    pool_free(&import->pool);
    free(import);
}

bool definitions_import(const struct import_options *options, json_t *file, struct report *report) {
    definitions_sift(file, options->vhost, options->check_only, report);
    struct import *import = import_new(options, file, report);
    enum import_progress progress = IMPORT_CHECKING;
    while (progress == IMPORT_CHECKING || progress == IMPORT_APPLYING)
        progress = import_step(import);
    import_free(import);
    return progress == IMPORT_DONE;
}
