#include "server/peer/greeting.h"

/* Raise it only for a change that an older node could not skip. */
enum { PROTOCOL_VERSION = 1 };

void greeting_encode(struct buffer *out, const struct node_list *nodes,
                     const struct greeting *greeting) {
    put_u8(out, PROTOCOL_VERSION);
    for (size_t i = 0; i < NODE_COUNT; i++)
        put_long_string(out, bytes_of(nodes->addresses[i].name));
    put_u8(out, (uint8_t)greeting->purpose);
    put_u8(out, (uint8_t)greeting->from);
    put_u8(out, (uint8_t)greeting->to);
    put_long_string(out, greeting->details);
}

const char *greeting_decode(struct amqp_bytes bytes, const struct node_list *nodes,
                            struct greeting *greeting) {
    struct cursor cursor = cursor_over(bytes);
    if (take_u8(&cursor) != PROTOCOL_VERSION)
        return "its version of wqd cannot work with this one";
    for (size_t i = 0; i < NODE_COUNT; i++)
        if (!bytes_are(take_long_string(&cursor), nodes->addresses[i].name))
            return "its --cluster is not the same as this node's";
    greeting->purpose = take_u8(&cursor);
    greeting->from = take_u8(&cursor);
    greeting->to = take_u8(&cursor);
    greeting->details = take_long_string(&cursor);
    if (cursor.overrun || greeting->purpose >= PURPOSE_COUNT || greeting->from >= NODE_COUNT)
        return "its greeting is malformed";
    if (greeting->from == nodes->self)
        return "its --node is the same as this node's";
    return greeting->to != nodes->self ? "it took this node for another" : NULL;
}
