/* A message's basic properties. Their encoding is the content header from its flags onward. */
#pragma once

#include "protocol/table.h"

enum amqp_property {
    AMQP_CONTENT_TYPE = 1 << 15,
    AMQP_CONTENT_ENCODING = 1 << 14,
    AMQP_HEADERS = 1 << 13,
    AMQP_DELIVERY_MODE = 1 << 12,
    AMQP_PRIORITY = 1 << 11,
    AMQP_CORRELATION_ID = 1 << 10,
    AMQP_REPLY_TO = 1 << 9,
    AMQP_EXPIRATION = 1 << 8,
    AMQP_MESSAGE_ID = 1 << 7,
    AMQP_TIMESTAMP = 1 << 6,
    AMQP_TYPE = 1 << 5,
    AMQP_USER_ID = 1 << 4,
    AMQP_APP_ID = 1 << 3,
    AMQP_CLUSTER_ID = 1 << 2,
};

enum { AMQP_PERSISTENT = 2 };

/* Points into the encoded bytes. An absent property is zero. */
struct amqp_properties {
    uint16_t present; /* enum amqp_property */
    uint8_t delivery_mode;
    uint8_t priority;
    uint64_t timestamp;
    struct amqp_bytes content_type, content_encoding, headers, correlation_id, reply_to, expiration,
        message_id, type, user_id, app_id, cluster_id;
};

/* False if the bytes are too few or too many. Does not look inside `headers`. */
bool properties_decode(struct amqp_bytes encoded, struct amqp_properties *properties);
void properties_encode(struct buffer *out, const struct amqp_properties *properties);
/* The flag of the property that has this name in struct amqp_properties, or 0. */
unsigned property_named(struct amqp_bytes name);
/* That property as a table would hold it, pointing into `encoded`. False if it is absent. */
bool properties_find(struct amqp_bytes encoded, struct amqp_bytes name, struct amqp_value *value);
bool properties_have(struct amqp_bytes encoded, enum amqp_property flag);
/* Just the headers table; empty if there is none. */
struct amqp_bytes properties_headers(struct amqp_bytes encoded);
/* Appends `encoded` with `headers` in place of its own. */
void properties_put_with_headers(struct buffer *out, struct amqp_bytes encoded,
                                 struct amqp_bytes headers);
