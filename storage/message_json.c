#include "storage/message_json.h"

#include "base/memory.h"
#include "protocol/properties.h"
#include "storage/group_key.h"

bool message_last_death(const struct message *message, struct death *death) {
    struct amqp_value deaths;
    struct amqp_value newest;
    if (!table_find(properties_headers(message->properties), "x-death", &deaths) ||
        deaths.type != 'A')
        return false;
    struct cursor entries = cursor_over(deaths.bytes);
    if (!array_next(&entries, &newest) || newest.type != 'F')
        return false;
    *death = (struct death){.reason = table_text(newest.bytes, "reason"),
                            .queue = table_text(newest.bytes, "queue"),
                            .count = table_integer(newest.bytes, "count")};
    return true;
}

const char *stored_message_reason(const struct stored_message *found) {
    if (found->terms.is_parked)
        return death_reason_name(found->terms.parked_for);
    if (found->state == MESSAGE_PARKED) /* Format 1 stored no reason. */
        return found->returns > 0 ? "delivery_limit" : "unknown";
    if (found->place.subqueue.number == SUBQUEUE_WAITING)
        return "queue_full";
    if (found->state == MESSAGE_DELAYED)
        return found->deliveries > 0 || found->returns > 0 ? "backoff" : "delay";
    return NULL;
}

struct last_holder stored_message_holder(const struct stored_message *found) {
    struct finish finish;
    if (found->state == MESSAGE_FINISHED && finish_decode(found->finish, &finish))
        return finish.holder;
    return (struct last_holder){found->held_by, found->held_since};
}

static json_t *holder_to_json(const struct stored_message *found) {
    struct last_holder last = stored_message_holder(found);
    if (last.encoded.size == 0)
        return json_null();
    struct holder holder = holder_decode(last.encoded);
    return json_pack("{so so so sI}", "consumer_tag", bytes_to_exact_json(holder.consumer_tag),
                     "peer", bytes_to_exact_json(holder.peer), "user",
                     bytes_to_exact_json(holder.user), "since", (json_int_t)last.since);
}

static void add_finish(json_t *object, struct amqp_bytes encoded) {
    struct finish finish;
    if (!finish_decode(encoded, &finish))
        return;
    json_t *went_to = json_array();
    for (struct cursor names = cursor_over(finish.went_to); names.left > 0 && !names.overrun;)
        json_array_append_new(went_to, bytes_to_exact_json(take_short_string(&names)));
    json_object_update_new(object,
                           json_pack("{sI ss so}", "finished_at", (json_int_t)finish.at, "outcome",
                                     finish_outcome_name(finish.outcome), "went_to", went_to));
}

static struct amqp_bytes cut_between_characters(struct amqp_bytes body, size_t size_max) {
    enum { CONTINUATION_MASK = 0xc0, CONTINUATION = 0x80, CONTINUATIONS_MAX = 3 };
    if (body.size <= size_max)
        return body;
    size_t size = size_max;
    while (size > 0 && size_max - size < CONTINUATIONS_MAX &&
           (body.data[size] & CONTINUATION_MASK) == CONTINUATION)
        size--;
    return (struct amqp_bytes){body.data, size};
}

static json_t *hidden_keys_to_json(struct amqp_bytes hidden_keys) {
    json_t *keys = NULL;
    struct amqp_value key;
    for (struct cursor rest = cursor_over(hidden_keys); array_next(&rest, &key);) {
        keys = keys != NULL ? keys : json_array();
        if (key.type == 'S')
            json_array_append_new(keys, bytes_to_exact_json(key.bytes));
    }
    return keys;
}

json_t *stored_message_to_json_cut(const struct stored_message *found, size_t payload_max) {
    const struct message *message = found->message;
    char id[MESSAGE_ID_TEXT_SIZE];
    json_t *header_types;
    json_t *properties = properties_to_exact_json(message->properties, &header_types);
    json_t *due_at = found->place.subqueue.number == SUBQUEUE_DELAYED
                         ? json_integer((json_int_t)found->place.due_at)
                         : NULL;
    // clang-format off
    json_t *object = json_pack("{ss ss ss? sI sb sI sI so so? so so so so* so* sI}",
        "id", message_id_format(message->id, id),
        "state", message_state_name(found->state),
        "reason", stored_message_reason(found),
        "enqueued_at", (json_int_t)message->enqueued_at,
        "redelivered", found->redelivered,
        "delivery_count", (json_int_t)found->deliveries,
        "return_count", (json_int_t)found->returns,
        "holder", holder_to_json(found),
        "due_at", due_at,
        "exchange", bytes_to_exact_json(message->exchange),
        "routing_key", bytes_to_exact_json(message->routing_key),
        "properties", properties,
        "header_types", header_types,
        "bcc", hidden_keys_to_json(message->hidden_keys),
        "payload_bytes", (json_int_t)message->body.size);
    // clang-format on
    if (!group_id_is_none(found->terms.group)) {
        struct group_key key = group_key_find(found->terms.group, message->properties);
        json_object_set_new(object, "group", bytes_to_exact_json(group_key_bytes(&key)));
    }
    if (found->state == MESSAGE_FINISHED)
        add_finish(object, found->finish);
    payload_to_json(object, cut_between_characters(message->body, payload_max), false);
    return object;
}

json_t *stored_message_to_json(const struct stored_message *found) {
    return stored_message_to_json_cut(found, SIZE_MAX);
}

json_t *message_json_with_owner(json_t *object, struct amqp_bytes vhost, struct amqp_bytes name,
                                bool is_exchange) {
    json_t *whole =
        json_pack("{so so}", "vhost", bytes_to_exact_json(vhost),
                  is_exchange ? "delaying_exchange" : "queue", bytes_to_exact_json(name));
    json_object_update_new(whole, object);
    return whole;
}

static bool name_from_json(struct buffer *out, const json_t *object, const char *key,
                           struct amqp_error *error) {
    const json_t *name = json_object_get(object, key);
    return name == NULL || (bytes_from_exact_json(out, name) && out->size <= UINT8_MAX) ||
           amqp_fail(error, AMQP_PRECONDITION_FAILED, "'%s' must be a string of at most 255 bytes",
                     key);
}

static bool hidden_keys_from_json(struct buffer *out, const json_t *keys,
                                  struct amqp_error *error) {
    bool valid = keys == NULL || json_is_array(keys);
    struct buffer key = {0};
    for (size_t i = 0; valid && i < json_array_size(keys); i++) {
        key.size = 0;
        valid = bytes_from_exact_json(&key, json_array_get(keys, i));
        put_value(out, (struct amqp_value){'S', buffer_bytes(&key)});
    }
    buffer_free(&key);
    return valid || amqp_fail(error, AMQP_PRECONDITION_FAILED, "'bcc' must be a list of strings");
}

struct message *message_from_json(const json_t *object, struct amqp_error *error) {
    if (!json_is_object(object)) {
        amqp_fail(error, AMQP_PRECONDITION_FAILED, "a message must be a JSON object");
        return NULL;
    }
    struct buffer exchange = {0}, routing_key = {0}, properties = {0}, keys = {0}, body = {0};
    struct message *message = NULL;
    if (name_from_json(&exchange, object, "exchange", error) &&
        name_from_json(&routing_key, object, "routing_key", error) &&
        properties_from_exact_json(&properties, json_object_get(object, "properties"),
                                   json_object_get(object, "header_types"), error) &&
        hidden_keys_from_json(&keys, json_object_get(object, "bcc"), error) &&
        payload_from_json(&body, object, error))
        message = message_new(&(struct message_parts){.exchange = buffer_bytes(&exchange),
                                                      .routing_key = buffer_bytes(&routing_key),
                                                      .properties = buffer_bytes(&properties),
                                                      .hidden_keys = buffer_bytes(&keys),
                                                      .body = buffer_bytes(&body)});
    buffer_free(&exchange);
    buffer_free(&routing_key);
    buffer_free(&properties);
    buffer_free(&keys);
    buffer_free(&body);
    return message;
}

static const char *const definition_lists[] = {
    [DEFINITION_VHOST] = "vhosts",
    [DEFINITION_USER] = "users",
    [DEFINITION_PERMISSION] = "permissions",
    [DEFINITION_POLICY] = "policies",
    [DEFINITION_EXCHANGE] = "exchanges",
    [DEFINITION_QUEUE] = "queues",
    [DEFINITION_BINDING] = "bindings",
    [DEFINITION_OPERATOR_POLICY] = "parameters",
    [DEFINITION_TOPIC_PERMISSION] = "topic_permissions",
    [DEFINITION_GLOBAL_PARAMETER] = "global_parameters",
};

json_t *definitions_json_new(void) {
    json_t *file = json_pack("{ss ss}", "product_name", "wqd", "product_version", WQD_VERSION);
    for (size_t kind = DEFINITION_VHOST; kind < ARRAY_COUNT(definition_lists); kind++)
        json_object_set_new(file, definition_lists[kind], json_array());
    return file;
}

void definitions_json_add(json_t *file, const struct definition *definition) {
    if (definition->kind < DEFINITION_VHOST || definition->kind >= DEFINITION_KIND_END)
        return;
    json_t *entry = table_to_json(definition->fields);
    json_object_del(entry, "paused");
    json_object_del(entry, "paused_groups");
    if (definition->kind == DEFINITION_OPERATOR_POLICY) {
        json_t *value = entry;
        entry = json_pack("{ss sO* sO* so}", "component", "operator_policy", "vhost",
                          json_object_get(value, "vhost"), "name", json_object_get(value, "name"),
                          "value", value);
        json_object_del(value, "vhost");
        json_object_del(value, "name");
    }
    if (definition->kind == DEFINITION_VHOST) {
        json_t *limits = json_object_get(entry, "limits");
        if (limits != NULL)
            json_array_append_new(json_object_get(file, "parameters"),
                                  json_pack("{ss sO* ss sO}", "component", "vhost-limits", "vhost",
                                            json_object_get(entry, "name"), "name", "limits",
                                            "value", limits));
        json_object_del(entry, "limits");
        /* RabbitMQ reads a vhost's settings from here. */
        json_t *metadata = json_copy(entry);
        json_object_del(metadata, "name");
        json_object_set_new(entry, "metadata", metadata);
    }
    json_array_append_new(json_object_get(file, definition_lists[definition->kind]), entry);
}
