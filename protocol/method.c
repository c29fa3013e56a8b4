#include "protocol/method.h"

#include <assert.h>

#include "base/memory.h"
#include "protocol/frame.h"

enum encoding { END, BIT, OCTET, SHORT, LONG, LONG_LONG, SHORT_STRING, LONG_STRING };

struct field {
    uint8_t encoding; /* enum encoding */
    uint8_t offset;   /* in struct amqp_method */
};

static_assert(sizeof(struct amqp_method) <= UINT8_MAX, "an offset must fit its field");

#define FIELD(encoding, name)                                                                      \
    { encoding, offsetof(struct amqp_method, name) }
#define FLAG(name) FIELD(BIT, name)
#define U8(name) FIELD(OCTET, name)
#define U16(name) FIELD(SHORT, name)
#define U32(name) FIELD(LONG, name)
#define U64(name) FIELD(LONG_LONG, name)
#define TEXT(name) FIELD(SHORT_STRING, name)
#define BLOB(name) FIELD(LONG_STRING, name)

/* The methods of every message come first, and have code of their own made from their rows. */
enum { PUBLISH_ROW, ACK_ROW, DELIVER_ROW };
enum { FIELDS_MAX = 10 };

static const struct layout {
    uint32_t id;
    const char *name;
    struct field fields[FIELDS_MAX]; /* in wire order, up to an END */
} layouts[] = {
    {AMQP_BASIC_PUBLISH,
     "basic.publish",
     {U16(ticket), TEXT(exchange), TEXT(routing_key), FLAG(mandatory), FLAG(immediate)}},
    {AMQP_BASIC_ACK, "basic.ack", {U64(delivery_tag), FLAG(multiple)}},
    {AMQP_BASIC_DELIVER,
     "basic.deliver",
     {TEXT(consumer_tag), U64(delivery_tag), FLAG(redelivered), TEXT(exchange), TEXT(routing_key)}},
    {AMQP_BASIC_NACK, "basic.nack", {U64(delivery_tag), FLAG(multiple), FLAG(requeue)}},
    {AMQP_BASIC_REJECT, "basic.reject", {U64(delivery_tag), FLAG(requeue)}},
    {AMQP_BASIC_GET, "basic.get", {U16(ticket), TEXT(queue), FLAG(no_ack)}},
    {AMQP_BASIC_GET_OK,
     "basic.get_ok",
     {U64(delivery_tag), FLAG(redelivered), TEXT(exchange), TEXT(routing_key), U32(message_count)}},
    {AMQP_BASIC_GET_EMPTY, "basic.get_empty", {TEXT(reserved)}},
    {AMQP_BASIC_QOS, "basic.qos", {U32(prefetch_size), U16(prefetch_count), FLAG(global)}},
    {AMQP_BASIC_QOS_OK, "basic.qos_ok", {{0}}},
    {AMQP_BASIC_CONSUME,
     "basic.consume",
     {U16(ticket), TEXT(queue), TEXT(consumer_tag), FLAG(no_local), FLAG(no_ack), FLAG(exclusive),
      FLAG(no_wait), BLOB(arguments)}},
    {AMQP_BASIC_CONSUME_OK, "basic.consume_ok", {TEXT(consumer_tag)}},
    {AMQP_BASIC_CANCEL, "basic.cancel", {TEXT(consumer_tag), FLAG(no_wait)}},
    {AMQP_BASIC_CANCEL_OK, "basic.cancel_ok", {TEXT(consumer_tag)}},
    {AMQP_BASIC_RETURN,
     "basic.return",
     {U16(reply_code), TEXT(reply_text), TEXT(exchange), TEXT(routing_key)}},
    {AMQP_BASIC_RECOVER_ASYNC, "basic.recover_async", {FLAG(requeue)}},
    {AMQP_BASIC_RECOVER, "basic.recover", {FLAG(requeue)}},
    {AMQP_BASIC_RECOVER_OK, "basic.recover_ok", {{0}}},
    {AMQP_CONNECTION_START,
     "connection.start",
     {U8(version_major), U8(version_minor), BLOB(peer_properties), BLOB(mechanism), BLOB(locale)}},
    {AMQP_CONNECTION_START_OK,
     "connection.start_ok",
     {BLOB(peer_properties), TEXT(mechanism), BLOB(response), TEXT(locale)}},
    {AMQP_CONNECTION_SECURE, "connection.secure", {BLOB(response)}},
    {AMQP_CONNECTION_SECURE_OK, "connection.secure_ok", {BLOB(response)}},
    {AMQP_CONNECTION_TUNE, "connection.tune", {U16(channel_max), U32(frame_max), U16(heartbeat)}},
    {AMQP_CONNECTION_TUNE_OK,
     "connection.tune_ok",
     {U16(channel_max), U32(frame_max), U16(heartbeat)}},
    {AMQP_CONNECTION_OPEN, "connection.open", {TEXT(vhost), TEXT(reserved), FLAG(reserved_bit)}},
    {AMQP_CONNECTION_OPEN_OK, "connection.open_ok", {TEXT(reserved)}},
    {AMQP_CONNECTION_CLOSE,
     "connection.close",
     {U16(reply_code), TEXT(reply_text), U32(failed_method)}},
    {AMQP_CONNECTION_CLOSE_OK, "connection.close_ok", {{0}}},
    {AMQP_CONNECTION_BLOCKED, "connection.blocked", {TEXT(reply_text)}},
    {AMQP_CONNECTION_UNBLOCKED, "connection.unblocked", {{0}}},
    {AMQP_CONNECTION_UPDATE_SECRET, "connection.update_secret", {BLOB(response), TEXT(reply_text)}},
    {AMQP_CONNECTION_UPDATE_SECRET_OK, "connection.update_secret_ok", {{0}}},
    {AMQP_CHANNEL_OPEN, "channel.open", {TEXT(reserved)}},
    {AMQP_CHANNEL_OPEN_OK, "channel.open_ok", {BLOB(reserved)}},
    {AMQP_CHANNEL_FLOW, "channel.flow", {FLAG(active)}},
    {AMQP_CHANNEL_FLOW_OK, "channel.flow_ok", {FLAG(active)}},
    {AMQP_CHANNEL_CLOSE, "channel.close", {U16(reply_code), TEXT(reply_text), U32(failed_method)}},
    {AMQP_CHANNEL_CLOSE_OK, "channel.close_ok", {{0}}},
    {AMQP_ACCESS_REQUEST, "access.request", {TEXT(reserved), FLAG(reserved_bit)}},
    {AMQP_ACCESS_REQUEST_OK, "access.request_ok", {U16(ticket)}},
    {AMQP_EXCHANGE_DECLARE,
     "exchange.declare",
     {U16(ticket), TEXT(exchange), TEXT(type), FLAG(passive), FLAG(durable), FLAG(auto_delete),
      FLAG(internal), FLAG(no_wait), BLOB(arguments)}},
    {AMQP_EXCHANGE_DECLARE_OK, "exchange.declare_ok", {{0}}},
    {AMQP_EXCHANGE_DELETE,
     "exchange.delete",
     {U16(ticket), TEXT(exchange), FLAG(if_unused), FLAG(no_wait)}},
    {AMQP_EXCHANGE_DELETE_OK, "exchange.delete_ok", {{0}}},
    {AMQP_EXCHANGE_BIND,
     "exchange.bind",
     {U16(ticket), TEXT(destination), TEXT(exchange), TEXT(routing_key), FLAG(no_wait),
      BLOB(arguments)}},
    {AMQP_EXCHANGE_BIND_OK, "exchange.bind_ok", {{0}}},
    {AMQP_EXCHANGE_UNBIND,
     "exchange.unbind",
     {U16(ticket), TEXT(destination), TEXT(exchange), TEXT(routing_key), FLAG(no_wait),
      BLOB(arguments)}},
    {AMQP_EXCHANGE_UNBIND_OK, "exchange.unbind_ok", {{0}}},
    {AMQP_QUEUE_DECLARE,
     "queue.declare",
     {U16(ticket), TEXT(queue), FLAG(passive), FLAG(durable), FLAG(exclusive), FLAG(auto_delete),
      FLAG(no_wait), BLOB(arguments)}},
    {AMQP_QUEUE_DECLARE_OK,
     "queue.declare_ok",
     {TEXT(queue), U32(message_count), U32(consumer_count)}},
    {AMQP_QUEUE_BIND,
     "queue.bind",
     {U16(ticket), TEXT(queue), TEXT(exchange), TEXT(routing_key), FLAG(no_wait), BLOB(arguments)}},
    {AMQP_QUEUE_BIND_OK, "queue.bind_ok", {{0}}},
    {AMQP_QUEUE_PURGE, "queue.purge", {U16(ticket), TEXT(queue), FLAG(no_wait)}},
    {AMQP_QUEUE_PURGE_OK, "queue.purge_ok", {U32(message_count)}},
    {AMQP_QUEUE_DELETE,
     "queue.delete",
     {U16(ticket), TEXT(queue), FLAG(if_unused), FLAG(if_empty), FLAG(no_wait)}},
    {AMQP_QUEUE_DELETE_OK, "queue.delete_ok", {U32(message_count)}},
    {AMQP_QUEUE_UNBIND,
     "queue.unbind",
     {U16(ticket), TEXT(queue), TEXT(exchange), TEXT(routing_key), BLOB(arguments)}},
    {AMQP_QUEUE_UNBIND_OK, "queue.unbind_ok", {{0}}},
    {AMQP_CONFIRM_SELECT, "confirm.select", {FLAG(no_wait)}},
    {AMQP_CONFIRM_SELECT_OK, "confirm.select_ok", {{0}}},
    {AMQP_TX_SELECT, "tx.select", {{0}}},
    {AMQP_TX_SELECT_OK, "tx.select_ok", {{0}}},
    {AMQP_TX_COMMIT, "tx.commit", {{0}}},
    {AMQP_TX_COMMIT_OK, "tx.commit_ok", {{0}}},
    {AMQP_TX_ROLLBACK, "tx.rollback", {{0}}},
    {AMQP_TX_ROLLBACK_OK, "tx.rollback_ok", {{0}}},
};

static const struct layout *find_layout(uint32_t id) {
    for (size_t i = 0; i < ARRAY_COUNT(layouts); i++) {
        if (layouts[i].id == id)
            return &layouts[i];
    }
    return NULL;
}

const char *method_name(uint32_t id) {
    const struct layout *layout = find_layout(id);
    return layout != NULL ? layout->name : "unknown";
}

/* Inlined and unrolled, so that for a constant layout only its own loads and stores remain. Flags
 * that follow each other share an octet, the first in its lowest bit. */
static ALWAYS_INLINE void take_fields(struct cursor *cursor, const struct layout *layout,
                                      struct amqp_method *method) {
    unsigned bits = 0;
#pragma GCC unroll FIELDS_MAX
    for (size_t i = 0; i < FIELDS_MAX; i++) {
        void *value = (char *)method + layout->fields[i].offset;
        switch (layout->fields[i].encoding) {
        case BIT:
            bits = i > 0 && layout->fields[i - 1].encoding == BIT ? bits >> 1 : take_u8(cursor);
            *(bool *)value = (bits & 1) != 0;
            break;
        case OCTET:
            *(uint8_t *)value = take_u8(cursor);
            break;
        case SHORT:
            *(uint16_t *)value = take_u16(cursor);
            break;
        case LONG:
            *(uint32_t *)value = take_u32(cursor);
            break;
        case LONG_LONG:
            *(uint64_t *)value = take_u64(cursor);
            break;
        case SHORT_STRING:
            *(struct amqp_bytes *)value = take_short_string(cursor);
            break;
        case LONG_STRING:
            *(struct amqp_bytes *)value = take_long_string(cursor);
            break;
        default:
            return;
        }
    }
}

static ALWAYS_INLINE void put_fields(struct buffer *out, const struct layout *layout,
                                     const struct amqp_method *method) {
    unsigned bit = 0;
#pragma GCC unroll FIELDS_MAX
    for (size_t i = 0; i < FIELDS_MAX; i++) {
        const void *value = (const char *)method + layout->fields[i].offset;
        switch (layout->fields[i].encoding) {
        case BIT:
            bit = i > 0 && layout->fields[i - 1].encoding == BIT ? bit + 1 : 0;
            if (bit == 0)
                put_u8(out, *(const bool *)value);
            else
                out->data[out->size - 1] |= (uint8_t)(*(const bool *)value << bit);
            break;
        case OCTET:
            put_u8(out, *(const uint8_t *)value);
            break;
        case SHORT:
            put_u16(out, *(const uint16_t *)value);
            break;
        case LONG:
            put_u32(out, *(const uint32_t *)value);
            break;
        case LONG_LONG:
            put_u64(out, *(const uint64_t *)value);
            break;
        case SHORT_STRING:
            put_short_string(out, *(const struct amqp_bytes *)value);
            break;
        case LONG_STRING:
            put_long_string(out, *(const struct amqp_bytes *)value);
            break;
        default:
            return;
        }
    }
}

bool method_decode(struct amqp_bytes payload, struct amqp_method *method,
                   struct amqp_error *error) {
    static const struct amqp_method blank;
    struct cursor cursor = cursor_over(payload);
    uint32_t id = take_u32(&cursor);
    *method = blank;
    method->id = id;
    if (cursor.overrun)
        return amqp_fail(error, AMQP_FRAME_ERROR, "a method frame is too short to name a method");
    const struct layout *layout = find_layout(id);
    if (layout == NULL)
        return amqp_fail(error, AMQP_NOT_IMPLEMENTED, "unknown method %u of class %u",
                         id & UINT16_MAX, method_class(id));
    if (layout == &layouts[PUBLISH_ROW])
        take_fields(&cursor, &layouts[PUBLISH_ROW], method);
    else if (layout == &layouts[ACK_ROW])
        take_fields(&cursor, &layouts[ACK_ROW], method);
    else
        take_fields(&cursor, layout, method);
    if (!cursor_done(&cursor))
        return amqp_fail(error, AMQP_FRAME_ERROR, "'%s' has the wrong length", layout->name);
    return true;
}

void put_method(struct buffer *out, uint16_t channel, const struct amqp_method *method) {
    const struct layout *layout = find_layout(method->id);
    assert(layout != NULL);
    size_t start = frame_begin(out, AMQP_FRAME_METHOD, channel);
    put_u32(out, method->id);
    if (layout == &layouts[DELIVER_ROW])
        put_fields(out, &layouts[DELIVER_ROW], method);
    else
        put_fields(out, layout, method);
    frame_end(out, start);
}
