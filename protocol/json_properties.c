/* Basic properties to and from JSON. */
#include "protocol/json.h"

#include "base/memory.h"
#include "protocol/properties.h"

enum property_kind { PROPERTY_TEXT, PROPERTY_OCTET, PROPERTY_TIMESTAMP, PROPERTY_TABLE };

struct property {
    const char *name;
    enum amqp_property flag;
    enum property_kind kind;
    size_t offset;
};

#define PROPERTY(member, flag, kind)                                                               \
    { #member, flag, kind, offsetof(struct amqp_properties, member) }

static const struct property known[] = {
    PROPERTY(content_type, AMQP_CONTENT_TYPE, PROPERTY_TEXT),
    PROPERTY(content_encoding, AMQP_CONTENT_ENCODING, PROPERTY_TEXT),
    PROPERTY(headers, AMQP_HEADERS, PROPERTY_TABLE),
    PROPERTY(delivery_mode, AMQP_DELIVERY_MODE, PROPERTY_OCTET),
    PROPERTY(priority, AMQP_PRIORITY, PROPERTY_OCTET),
    PROPERTY(correlation_id, AMQP_CORRELATION_ID, PROPERTY_TEXT),
    PROPERTY(reply_to, AMQP_REPLY_TO, PROPERTY_TEXT),
    PROPERTY(expiration, AMQP_EXPIRATION, PROPERTY_TEXT),
    PROPERTY(message_id, AMQP_MESSAGE_ID, PROPERTY_TEXT),
    PROPERTY(timestamp, AMQP_TIMESTAMP, PROPERTY_TIMESTAMP),
    PROPERTY(type, AMQP_TYPE, PROPERTY_TEXT),
    PROPERTY(user_id, AMQP_USER_ID, PROPERTY_TEXT),
    PROPERTY(app_id, AMQP_APP_ID, PROPERTY_TEXT),
    PROPERTY(cluster_id, AMQP_CLUSTER_ID, PROPERTY_TEXT),
};

static json_t *write_timestamp(uint64_t seconds, bool exact) {
    uint8_t bytes[sizeof seconds];
    set_number(bytes, seconds, sizeof bytes);
    struct amqp_value value = {'T', {bytes, sizeof bytes}};
    json_t *type = NULL;
    json_t *json = exact ? value_to_exact_json(value, &type) : value_to_json(value);
    json_decref(type);
    return json;
}

/* `header_types` is NULL for the plain form. */
static json_t *write_property(enum property_kind kind, const void *member, json_t **header_types) {
    const struct amqp_bytes *bytes = member;
    switch (kind) {
    case PROPERTY_TEXT:
        return header_types ? bytes_to_exact_json(*bytes) : bytes_to_json(*bytes);
    case PROPERTY_TABLE:
        return header_types ? table_to_exact_json(*bytes, header_types) : table_to_json(*bytes);
    case PROPERTY_OCTET:
        return json_integer(*(const uint8_t *)member);
    default:
        return write_timestamp(*(const uint64_t *)member, header_types != NULL);
    }
}

json_t *properties_to_exact_json(struct amqp_bytes encoded, json_t **header_types) {
    json_t *object = json_object();
    struct amqp_properties properties;
    if (header_types != NULL)
        *header_types = NULL;
    if (!properties_decode(encoded, &properties))
        return object;
    for (const struct property *each = known; each < known + ARRAY_COUNT(known); each++)
        if (properties.present & each->flag)
            json_object_set_new(
                object, each->name,
                write_property(each->kind, (char *)&properties + each->offset, header_types));
    return object;
}

json_t *properties_to_json(struct amqp_bytes encoded) {
    return properties_to_exact_json(encoded, NULL);
}

struct reading {
    struct amqp_properties properties;
    struct buffer bytes[ARRAY_COUNT(known)]; /* what `properties` points into */
    const json_t *header_types;
    bool exact;
};

static bool read_property(struct reading *reading, const struct property *property,
                          const json_t *json, struct amqp_error *error) {
    static const char *const expected[] = {
        [PROPERTY_TEXT] = "a string of at most 255 bytes",
        [PROPERTY_OCTET] = "a number from 0 to 255",
        [PROPERTY_TIMESTAMP] = "a whole number of seconds",
        [PROPERTY_TABLE] = "an object",
    };
    void *member = (char *)&reading->properties + property->offset;
    struct buffer *bytes = &reading->bytes[property - known];
    uint64_t number = 0;
    bool valid = false;
    reading->properties.present |= (uint16_t)property->flag;
    if (property->kind == PROPERTY_OCTET) {
        valid = uint64_from_json(json, &number) && number <= UINT8_MAX;
        *(uint8_t *)member = (uint8_t)number;
    } else if (property->kind == PROPERTY_TIMESTAMP) {
        valid = uint64_from_json(json, member);
    } else if (property->kind == PROPERTY_TABLE && json_is_object(json)) {
        valid = reading->exact ? table_from_exact_json(bytes, json, reading->header_types, error)
                               : headers_from_json(bytes, json, error);
        *(struct amqp_bytes *)member = buffer_bytes(bytes);
        return valid;
    } else if (property->kind == PROPERTY_TEXT && json_is_string(json)) {
        if (!reading->exact)
            put_bytes(bytes, bytes_of_json(json));
        valid = (!reading->exact || bytes_from_exact_json(bytes, json)) && bytes->size <= UINT8_MAX;
        *(struct amqp_bytes *)member = buffer_bytes(bytes);
    }
    return valid || amqp_fail(error, AMQP_PRECONDITION_FAILED, "the property '%s' must be %s",
                              property->name, expected[property->kind]);
}

static bool read_each(struct reading *reading, const json_t *object, struct amqp_error *error) {
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value) {
        size_t i = 0;
        while (i < ARRAY_COUNT(known) && strcmp(known[i].name, key) != 0)
            i++;
        if (i == ARRAY_COUNT(known) && reading->exact)
            return amqp_fail(error, AMQP_PRECONDITION_FAILED, "there is no property '%s'", key);
        if (i < ARRAY_COUNT(known) && !json_is_null(value) &&
            !read_property(reading, &known[i], value, error))
            return false;
    }
    return true;
}

static bool read_properties(struct buffer *out, const json_t *object, struct reading *reading,
                            struct amqp_error *error) {
    /* RabbitMQ writes no properties as [], which scripts send back. */
    bool is_empty = object == NULL || json_is_null(object) ||
                    (json_is_array(object) && json_array_size(object) == 0);
    if (!is_empty && !json_is_object(object))
        return amqp_fail(error, AMQP_PRECONDITION_FAILED, "'properties' must be an object");
    bool valid = read_each(reading, object, error);
    if (valid)
        properties_encode(out, &reading->properties);
    for (size_t i = 0; i < ARRAY_COUNT(known); i++)
        buffer_free(&reading->bytes[i]);
    return valid;
}

bool properties_from_json(struct buffer *out, const json_t *object, struct amqp_error *error) {
    return read_properties(out, object, &(struct reading){.exact = false}, error);
}

bool properties_from_exact_json(struct buffer *out, const json_t *object,
                                const json_t *header_types, struct amqp_error *error) {
    struct reading reading = {.exact = true, .header_types = header_types};
    return read_properties(out, object, &reading, error);
}
