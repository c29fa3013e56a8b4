#include "protocol/properties.h"

/* Flag, field and encoding, in wire order. */
#define EACH_PROPERTY(X)                                                                           \
    X(AMQP_CONTENT_TYPE, content_type, short_string)                                               \
    X(AMQP_CONTENT_ENCODING, content_encoding, short_string)                                       \
    X(AMQP_HEADERS, headers, long_string)                                                          \
    X(AMQP_DELIVERY_MODE, delivery_mode, u8)                                                       \
    X(AMQP_PRIORITY, priority, u8)                                                                 \
    X(AMQP_CORRELATION_ID, correlation_id, short_string)                                           \
    X(AMQP_REPLY_TO, reply_to, short_string)                                                       \
    X(AMQP_EXPIRATION, expiration, short_string)                                                   \
    X(AMQP_MESSAGE_ID, message_id, short_string)                                                   \
    X(AMQP_TIMESTAMP, timestamp, u64)                                                              \
    X(AMQP_TYPE, type, short_string)                                                               \
    X(AMQP_USER_ID, user_id, short_string)                                                         \
    X(AMQP_APP_ID, app_id, short_string)                                                           \
    X(AMQP_CLUSTER_ID, cluster_id, short_string)

bool properties_decode(struct amqp_bytes encoded, struct amqp_properties *properties) {
    struct cursor cursor = cursor_over(encoded);
    uint16_t present = take_u16(&cursor);
    properties->present = present;
#define TAKE(flag, field, encoding)                                                                \
    properties->field = (present & (flag)) != 0 ? take_##encoding(&cursor) : none.field;
    static const struct amqp_properties none;
    EACH_PROPERTY(TAKE)
    /* The lowest bit announces further flags, which the basic class does not have. */
    return cursor_done(&cursor) && (present & 1) == 0;
}

void properties_encode(struct buffer *out, const struct amqp_properties *properties) {
    put_u16(out, properties->present);
#define PUT(flag, field, encoding)                                                                 \
    if ((properties->present & (flag)) != 0)                                                       \
        put_##encoding(out, properties->field);
    EACH_PROPERTY(PUT)
}

unsigned property_named(struct amqp_bytes name) {
#define NAMED(flag, field, encoding)                                                               \
    if (bytes_are(name, #field))                                                                   \
        return flag;
    EACH_PROPERTY(NAMED)
    return 0;
}

static struct amqp_value take_property(struct cursor *cursor, unsigned flag) {
    if (flag == AMQP_HEADERS)
        return (struct amqp_value){'F', take_long_string(cursor)};
    if (flag == AMQP_DELIVERY_MODE || flag == AMQP_PRIORITY)
        return (struct amqp_value){'B', take_bytes(cursor, sizeof(uint8_t))};
    if (flag == AMQP_TIMESTAMP)
        return (struct amqp_value){'T', take_bytes(cursor, sizeof(uint64_t))};
    return (struct amqp_value){'S', take_short_string(cursor)};
}

bool properties_find(struct amqp_bytes encoded, struct amqp_bytes name, struct amqp_value *value) {
    struct cursor cursor = cursor_over(encoded);
    unsigned present = take_u16(&cursor);
    unsigned wanted = property_named(name) & present;
    for (unsigned flag = AMQP_CONTENT_TYPE; wanted != 0 && flag >= wanted; flag >>= 1)
        if ((present & flag) != 0)
            *value = take_property(&cursor, flag);
    return wanted != 0;
}

bool properties_have(struct amqp_bytes encoded, enum amqp_property flag) {
    struct cursor cursor = cursor_over(encoded);
    return (take_u16(&cursor) & flag) != 0;
}

struct amqp_bytes properties_headers(struct amqp_bytes encoded) {
    struct cursor cursor = cursor_over(encoded);
    uint16_t present = take_u16(&cursor);
    if ((present & AMQP_HEADERS) == 0)
        return (struct amqp_bytes){0};
    if ((present & AMQP_CONTENT_TYPE) != 0)
        take_short_string(&cursor);
    if ((present & AMQP_CONTENT_ENCODING) != 0)
        take_short_string(&cursor);
    return take_long_string(&cursor);
}

void properties_put_with_headers(struct buffer *out, struct amqp_bytes encoded,
                                 struct amqp_bytes headers) {
    struct amqp_properties properties;
    properties_decode(encoded, &properties);
    properties.present |= AMQP_HEADERS;
    properties.headers = headers;
    properties_encode(out, &properties);
}
