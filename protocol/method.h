/* The methods of AMQP 0-9-1 with RabbitMQ's extensions, in both directions. */
#pragma once

#include "base/bytes.h"
#include "protocol/error.h"

#define AMQP_METHOD(class_id, method_id) ((class_id) << 16 | (method_id))

enum amqp_class { AMQP_CLASS_CONNECTION = 10, AMQP_CLASS_BASIC = 60 };

enum amqp_method_id {
    AMQP_CONNECTION_START = AMQP_METHOD(10, 10),
    AMQP_CONNECTION_START_OK = AMQP_METHOD(10, 11),
    AMQP_CONNECTION_SECURE = AMQP_METHOD(10, 20),
    AMQP_CONNECTION_SECURE_OK = AMQP_METHOD(10, 21),
    AMQP_CONNECTION_TUNE = AMQP_METHOD(10, 30),
    AMQP_CONNECTION_TUNE_OK = AMQP_METHOD(10, 31),
    AMQP_CONNECTION_OPEN = AMQP_METHOD(10, 40),
    AMQP_CONNECTION_OPEN_OK = AMQP_METHOD(10, 41),
    AMQP_CONNECTION_CLOSE = AMQP_METHOD(10, 50),
    AMQP_CONNECTION_CLOSE_OK = AMQP_METHOD(10, 51),
    AMQP_CONNECTION_BLOCKED = AMQP_METHOD(10, 60),
    AMQP_CONNECTION_UNBLOCKED = AMQP_METHOD(10, 61),
    AMQP_CONNECTION_UPDATE_SECRET = AMQP_METHOD(10, 70),
    AMQP_CONNECTION_UPDATE_SECRET_OK = AMQP_METHOD(10, 71),
    AMQP_CHANNEL_OPEN = AMQP_METHOD(20, 10),
    AMQP_CHANNEL_OPEN_OK = AMQP_METHOD(20, 11),
    AMQP_CHANNEL_FLOW = AMQP_METHOD(20, 20),
    AMQP_CHANNEL_FLOW_OK = AMQP_METHOD(20, 21),
    AMQP_CHANNEL_CLOSE = AMQP_METHOD(20, 40),
    AMQP_CHANNEL_CLOSE_OK = AMQP_METHOD(20, 41),
    AMQP_ACCESS_REQUEST = AMQP_METHOD(30, 10),
    AMQP_ACCESS_REQUEST_OK = AMQP_METHOD(30, 11),
    AMQP_EXCHANGE_DECLARE = AMQP_METHOD(40, 10),
    AMQP_EXCHANGE_DECLARE_OK = AMQP_METHOD(40, 11),
    AMQP_EXCHANGE_DELETE = AMQP_METHOD(40, 20),
    AMQP_EXCHANGE_DELETE_OK = AMQP_METHOD(40, 21),
    AMQP_EXCHANGE_BIND = AMQP_METHOD(40, 30),
    AMQP_EXCHANGE_BIND_OK = AMQP_METHOD(40, 31),
    AMQP_EXCHANGE_UNBIND = AMQP_METHOD(40, 40),
    AMQP_EXCHANGE_UNBIND_OK = AMQP_METHOD(40, 51),
    AMQP_QUEUE_DECLARE = AMQP_METHOD(50, 10),
    AMQP_QUEUE_DECLARE_OK = AMQP_METHOD(50, 11),
    AMQP_QUEUE_BIND = AMQP_METHOD(50, 20),
    AMQP_QUEUE_BIND_OK = AMQP_METHOD(50, 21),
    AMQP_QUEUE_PURGE = AMQP_METHOD(50, 30),
    AMQP_QUEUE_PURGE_OK = AMQP_METHOD(50, 31),
    AMQP_QUEUE_DELETE = AMQP_METHOD(50, 40),
    AMQP_QUEUE_DELETE_OK = AMQP_METHOD(50, 41),
    AMQP_QUEUE_UNBIND = AMQP_METHOD(50, 50),
    AMQP_QUEUE_UNBIND_OK = AMQP_METHOD(50, 51),
    AMQP_BASIC_QOS = AMQP_METHOD(60, 10),
    AMQP_BASIC_QOS_OK = AMQP_METHOD(60, 11),
    AMQP_BASIC_CONSUME = AMQP_METHOD(60, 20),
    AMQP_BASIC_CONSUME_OK = AMQP_METHOD(60, 21),
    AMQP_BASIC_CANCEL = AMQP_METHOD(60, 30),
    AMQP_BASIC_CANCEL_OK = AMQP_METHOD(60, 31),
    AMQP_BASIC_PUBLISH = AMQP_METHOD(60, 40),
    AMQP_BASIC_RETURN = AMQP_METHOD(60, 50),
    AMQP_BASIC_DELIVER = AMQP_METHOD(60, 60),
    AMQP_BASIC_GET = AMQP_METHOD(60, 70),
    AMQP_BASIC_GET_OK = AMQP_METHOD(60, 71),
    AMQP_BASIC_GET_EMPTY = AMQP_METHOD(60, 72),
    AMQP_BASIC_ACK = AMQP_METHOD(60, 80),
    AMQP_BASIC_REJECT = AMQP_METHOD(60, 90),
    AMQP_BASIC_RECOVER_ASYNC = AMQP_METHOD(60, 100),
    AMQP_BASIC_RECOVER = AMQP_METHOD(60, 110),
    AMQP_BASIC_RECOVER_OK = AMQP_METHOD(60, 111),
    AMQP_BASIC_NACK = AMQP_METHOD(60, 120),
    AMQP_CONFIRM_SELECT = AMQP_METHOD(85, 10),
    AMQP_CONFIRM_SELECT_OK = AMQP_METHOD(85, 11),
    AMQP_TX_SELECT = AMQP_METHOD(90, 10),
    AMQP_TX_SELECT_OK = AMQP_METHOD(90, 11),
    AMQP_TX_COMMIT = AMQP_METHOD(90, 20),
    AMQP_TX_COMMIT_OK = AMQP_METHOD(90, 21),
    AMQP_TX_ROLLBACK = AMQP_METHOD(90, 30),
    AMQP_TX_ROLLBACK_OK = AMQP_METHOD(90, 31),
};

/* Any method. It has the fields that its row in method.c lists; the others are zero. */
struct amqp_method {
    uint32_t id; /* enum amqp_method_id */
    bool passive, durable, exclusive, auto_delete, internal, no_wait, if_unused, if_empty,
        mandatory, immediate, multiple, requeue, redelivered, no_ack, no_local, global, active,
        reserved_bit;
    uint8_t version_major, version_minor;
    uint16_t ticket, reply_code, prefetch_count, channel_max, heartbeat;
    uint32_t failed_method; /* the id that a close blames, or 0 */
    uint32_t prefetch_size, frame_max, message_count, consumer_count;
    uint64_t delivery_tag;
    struct amqp_bytes exchange; /* also the source of an exchange binding */
    struct amqp_bytes routing_key, consumer_tag;
    struct amqp_bytes reply_text; /* also the reason of blocked and update-secret */
    /* No method has two fields of one union. */
    union {
        struct amqp_bytes queue, destination, type, vhost;
        struct amqp_bytes response; /* also a challenge, and a new secret */
    };
    union { /* tables, without their length and unchecked */
        struct amqp_bytes arguments, peer_properties;
    };
    struct amqp_bytes mechanism; /* in connection.start, a list */
    union {
        struct amqp_bytes locale, reserved;
    };
};

/* Decodes a method frame's payload, which the strings point into. Sets `id` even on failure. */
bool method_decode(struct amqp_bytes payload, struct amqp_method *method, struct amqp_error *error);
/* Appends the whole frame. */
void put_method(struct buffer *out, uint16_t channel, const struct amqp_method *method);
/* Such as "queue.declare", or "unknown". */
const char *method_name(uint32_t id);

static inline uint16_t method_class(uint32_t id) {
    return (uint16_t)(id >> 16);
}
