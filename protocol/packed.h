/* Messages one after another, in a form that costs nothing to write and to read: the exchange and
 * the routing key as short strings, then the encoded properties and the body as long strings. */
#pragma once

#include "base/bytes.h"

struct packed_message {
    struct amqp_bytes exchange, routing_key, properties, body;
};

static inline void put_packed_message(struct buffer *out, const struct packed_message *message) {
    put_short_string(out, message->exchange);
    put_short_string(out, message->routing_key);
    put_long_string(out, message->properties);
    put_long_string(out, message->body);
}

/* False if the bytes end inside it. The properties are not checked. */
static inline bool take_packed_message(struct cursor *cursor, struct packed_message *message) {
    message->exchange = take_short_string(cursor);
    message->routing_key = take_short_string(cursor);
    message->properties = take_long_string(cursor);
    message->body = take_long_string(cursor);
    return !cursor->overrun;
}
