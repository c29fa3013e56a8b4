#include "server/definitions/specs.h"

#include "base/memory.h"
#include "server/broker/topology/limits.h"

static const char *const permission_keys[ACCESS_KIND_COUNT] = {
    [ACCESS_CONFIGURE] = "configure",
    [ACCESS_WRITE] = "write",
    [ACCESS_READ] = "read",
};

static struct amqp_bytes text_or(struct amqp_bytes text, const char *otherwise) {
    return text.size > 0 ? text : bytes_of(otherwise);
}

static void read_vhost_metadata(struct fields *fields, struct vhost_spec *spec) {
    if (field_is_set(fields, "description"))
        spec->description = field_text(fields, "description");
    if (field_is_set(fields, "tags"))
        spec->tags = field_tags(fields, "tags");
    spec->protected_from_deletion =
        field_flag(fields, "protected_from_deletion", spec->protected_from_deletion);
    struct amqp_bytes type = field_text(fields, "default_queue_type");
    /* Some releases of RabbitMQ export the lack of a type as this word. */
    if (type.size > 0 && !bytes_are(type, "undefined"))
        spec->default_queue_type = type;
}

bool read_vhost(struct fields *fields, struct vhost_spec *spec) {
    struct fields metadata = *fields;
    metadata.object = json_object_get(fields->object, "metadata");
    read_vhost_metadata(&metadata, spec);
    fields->failed = metadata.failed;
    read_vhost_metadata(fields, spec);
    return !fields->failed;
}

bool read_user(struct fields *fields, struct user_spec *spec) {
    field_require(fields, "tags");
    spec->tags = field_tags(fields, "tags");
    spec->hashing_algorithm = field_text(fields, "hashing_algorithm");
    if (field_is_set(fields, "password")) {
        spec->form = PASSWORD_PLAIN;
        spec->password = field_text(fields, "password");
        if (field_text(fields, "password_hash").size > 0)
            field_refuse(fields, "password_hash", "left out when a password is given");
    } else if (field_is_set(fields, "password_hash")) {
        spec->form = PASSWORD_HASHED;
        spec->password = field_text(fields, "password_hash");
    }
    return !fields->failed;
}

bool read_permission(struct fields *fields, struct permission_spec *spec) {
    for (size_t kind = 0; kind < ACCESS_KIND_COUNT; kind++) {
        field_require(fields, permission_keys[kind]);
        spec->patterns[kind] = field_text(fields, permission_keys[kind]);
    }
    return !fields->failed;
}

bool read_user_limits(struct fields *fields, struct amqp_bytes *limits) {
    struct amqp_bytes given = field_table(fields, "limits");
    struct buffer merged = {0};
    struct amqp_field old;
    struct amqp_value other;
    for (struct cursor cursor = cursor_over(*limits); table_next(&cursor, &old);)
        if (!table_find_bytes(given, old.name, &other))
            table_put_field(&merged, old);
    put_bytes(&merged, given);
    *limits = pool_keep_buffer(fields->pool, merged);
    return !fields->failed && limits_check(*limits, USER_LIMIT_NAMES, fields->error);
}

bool read_topic_permission(struct fields *fields, struct topic_permission_spec *spec) {
    field_require(fields, "exchange");
    field_require(fields, "write");
    field_require(fields, "read");
    spec->exchange = field_name(fields, "exchange");
    spec->write = field_text(fields, "write");
    spec->read = field_text(fields, "read");
    return !fields->failed;
}

bool read_parameter(struct fields *fields, struct parameter_spec *spec) {
    spec->is_policy = bytes_are(spec->component, OPERATOR_POLICY_COMPONENT);
    if (!spec->is_policy && !bytes_are(spec->component, LIMITS_COMPONENT))
        return amqp_fail(fields->error, AMQP_PRECONDITION_FAILED, "wqd does not support '%.*s'",
                         BYTES_ARGS(spec->component));
    field_require(fields, "value");
    if (!spec->is_policy) {
        spec->limits = field_table(fields, "value");
        return !fields->failed && limits_check(spec->limits, VHOST_LIMIT_NAMES, fields->error);
    }
    struct fields value = *fields;
    value.object = json_object_get(fields->object, "value");
    spec->policy.kind = POLICY_OPERATOR;
    return read_policy(&value, &spec->policy) && policy_spec_check(&spec->policy, fields->error);
}

struct amqp_bytes read_global_parameter(struct fields *fields, struct amqp_bytes name,
                                        const char *value_key) {
    field_require(fields, value_key);
    json_t *wrapped =
        json_pack("{s{sO*}}", "parameter", "value", json_object_get(fields->object, value_key));
    struct fields wrapper = *fields;
    wrapper.object = wrapped;
    struct buffer parameter = {0};
    table_put_text(&parameter, "name", name);
    put_bytes(&parameter, field_table(&wrapper, "parameter"));
    fields->failed = wrapper.failed;
    json_decref(wrapped);
    return pool_keep_buffer(fields->pool, parameter);
}

bool read_policy(struct fields *fields, struct policy_spec *spec) {
    field_require(fields, "pattern");
    field_require(fields, "definition");
    spec->pattern = field_text(fields, "pattern");
    spec->definition = field_table(fields, "definition");
    spec->apply_to = field_text(fields, "apply-to");
    spec->priority = field_integer(fields, "priority", 0);
    return !fields->failed;
}

static void put_arguments_with_type(struct buffer *out, struct amqp_bytes arguments,
                                    struct amqp_bytes type) {
    struct amqp_value given;
    put_bytes(out, arguments);
    if (type.size > 0 && !table_find(arguments, "x-queue-type", &given))
        table_put_text(out, "x-queue-type", type);
}

bool read_queue(struct fields *fields, struct queue_spec *spec) {
    spec->durable = field_flag(fields, "durable", spec->durable);
    spec->auto_delete = field_flag(fields, "auto_delete", false);
    struct amqp_bytes given = field_table(fields, "arguments");
    struct buffer arguments = {0};
    put_arguments_with_type(&arguments, given, field_text(fields, "type"));
    spec->arguments = pool_keep_buffer(fields->pool, arguments);
    return !fields->failed;
}

bool read_exchange(struct fields *fields, struct exchange_spec *spec) {
    spec->type = text_or(field_name(fields, "type"), "direct");
    spec->durable = field_flag(fields, "durable", spec->durable);
    spec->auto_delete = field_flag(fields, "auto_delete", false);
    spec->internal = field_flag(fields, "internal", false);
    spec->arguments = field_table(fields, "arguments");
    return !fields->failed;
}

bool read_binding(struct fields *fields, struct binding_spec *spec) {
    spec->routing_key = field_name(fields, "routing_key");
    spec->arguments = field_table(fields, "arguments");
    return !fields->failed;
}

struct amqp_bytes declared_name(struct pool *pool, struct amqp_bytes name) {
    uint8_t space[NAME_SIZE_MAX];
    struct amqp_bytes plain = name_without_line_breaks(name, space);
    if (plain.size == name.size)
        return name;
    struct buffer copy = {0};
    put_bytes(&copy, plain);
    return pool_keep_buffer(pool, copy);
}

void write_vhost(struct buffer *table, const struct vhost_spec *spec) {
    struct buffer metadata = {0};
    table_put_text(&metadata, "description", spec->description);
    table_put_array(&metadata, "tags", spec->tags);
    table_put_text(&metadata, "default_queue_type", text_or(spec->default_queue_type, "classic"));
    if (spec->protected_from_deletion)
        table_put_flag(&metadata, "protected_from_deletion", true);
    table_put_text(table, "name", spec->name);
    put_bytes(table, buffer_bytes(&metadata));
    table_put_table(table, "metadata", buffer_bytes(&metadata));
    buffer_free(&metadata);
}

void write_user(struct buffer *table, const struct user *user) {
    table_put_text(table, "name", user->name);
    table_put_text(table, "password_hash", user->password_hash);
    table_put_text(table, "hashing_algorithm", bytes_of(user->hashing_algorithm));
    table_put_array(table, "tags", user->tags);
    table_put_table(table, "limits", user->limits);
}

void write_permission(struct buffer *table, const struct permission_spec *spec) {
    table_put_text(table, "user", spec->user);
    for (size_t kind = 0; kind < ACCESS_KIND_COUNT; kind++)
        table_put_text(table, permission_keys[kind], spec->patterns[kind]);
}

void write_topic_permission(struct buffer *table, const struct topic_permission_spec *spec) {
    table_put_text(table, "user", spec->user);
    table_put_text(table, "exchange", spec->exchange);
    table_put_text(table, "write", spec->write);
    table_put_text(table, "read", spec->read);
}

struct parameter_walk {
    parameter_visitor *visit;
    void *context;
};

static void visit_parameter(const struct parameter_walk *walk, const char *component,
                            struct amqp_bytes name, struct amqp_bytes value) {
    struct buffer table = {0};
    table_put_text(&table, "component", bytes_of(component));
    table_put_text(&table, "name", name);
    table_put_table(&table, "value", value);
    walk->visit(walk->context, buffer_bytes(&table));
    buffer_free(&table);
}

static void visit_operator_policy(void *walk, const struct policy_spec *policy) {
    struct buffer named = {0}, value = {0};
    write_policy(&named, policy);
    table_put_without(&value, buffer_bytes(&named), "name");
    visit_parameter(walk, OPERATOR_POLICY_COMPONENT, policy->name, buffer_bytes(&value));
    buffer_free(&named);
    buffer_free(&value);
}

void write_each_parameter(struct vhost *vhost, parameter_visitor *visit, void *context) {
    struct parameter_walk walk = {visit, context};
    vhost_each_policy(vhost, POLICY_OPERATOR, visit_operator_policy, &walk);
    if (vhost_spec(vhost)->limits.size > 0)
        visit_parameter(&walk, LIMITS_COMPONENT, bytes_of("limits"), vhost_spec(vhost)->limits);
}

void write_policy(struct buffer *table, const struct policy_spec *spec) {
    table_put_text(table, "name", spec->name);
    table_put_text(table, "pattern", spec->pattern);
    table_put_text(table, "apply-to", text_or(spec->apply_to, "all"));
    table_put_table(table, "definition", spec->definition);
    table_put_integer(table, "priority", spec->priority);
}

void write_queue(struct buffer *table, const struct queue_description *queue) {
    struct buffer arguments = {0};
    put_arguments_with_type(&arguments, queue->spec.arguments, bytes_of(queue->type));
    table_put_text(table, "name", queue->spec.name);
    table_put_flag(table, "durable", queue->spec.durable);
    table_put_flag(table, "auto_delete", queue->spec.auto_delete);
    table_put_table(table, "arguments", buffer_bytes(&arguments));
    buffer_free(&arguments);
}

void write_exchange(struct buffer *table, const struct exchange_spec *spec) {
    table_put_text(table, "name", spec->name);
    table_put_text(table, "type", spec->type);
    table_put_flag(table, "durable", spec->durable);
    table_put_flag(table, "auto_delete", spec->auto_delete);
    table_put_flag(table, "internal", spec->internal);
    table_put_table(table, "arguments", spec->arguments);
}

void write_binding(struct buffer *table, const struct binding_spec *spec) {
    table_put_text(table, "source", spec->source);
    table_put_text(table, "destination", spec->destination);
    table_put_text(table, "destination_type", bytes_of(spec->to_exchange ? "exchange" : "queue"));
    table_put_text(table, "routing_key", spec->routing_key);
    table_put_table(table, "arguments", spec->arguments);
}

void write_policy_name(struct buffer *table, const char *key, const struct policy_spec *policy) {
    if (policy != NULL)
        table_put_text(table, key, policy->name);
    else
        table_put_null(table, key);
}

void write_applied_policies(struct buffer *table, const struct queue_description *queue) {
    struct buffer definition = {0};
    policies_merge(&definition, queue->policy, queue->operator_policy);
    write_policy_name(table, "policy", queue->policy);
    write_policy_name(table, "operator_policy", queue->operator_policy);
    table_put_table(table, "effective_policy_definition", buffer_bytes(&definition));
    buffer_free(&definition);
}
