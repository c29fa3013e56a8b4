#include <stdlib.h>

#include "base/memory.h"
#include "protocol/frame.h"
#include "protocol/packed.h"
#include "protocol/properties.h"
#include "protocol/table.h"
#include "tools/common/terminal.h"
#include "tools/wqctl/interruption.h"
#include "tools/wqctl/transfer/sink.h"

enum { PATIENCE_MS = 30000, BLOCKED_POLL_MS = 200 };

enum verdict { UNCONFIRMED, ACCEPTED, REFUSED };

struct confirms {
    uint64_t first_tag;
    size_t count, awaited;
    uint8_t *verdicts;
    bool blocked, returned;
};

/* The original exchange would route the message to other queues too, and so would a CC header.
 * Both are kept under other names. */
static bool readdress(const struct sink *sink, const struct packed_message *message,
                      struct buffer *properties) {
    struct amqp_bytes headers = properties_headers(message->properties);
    struct amqp_value copies;
    bool has_copies = table_find(headers, "CC", &copies);
    bool is_direct = message->exchange.size == 0 && bytes_are(message->routing_key, sink->queue);
    if (is_direct && !has_copies)
        return false;
    struct buffer table = {0};
    table_put_without(&table, headers, "CC");
    if (has_copies)
        table_put_field(&table, (struct amqp_field){bytes_of("x-original-cc"), copies});
    if (!is_direct && !table_find(headers, "x-original-exchange", &copies))
        table_put_text(&table, "x-original-exchange", message->exchange);
    if (!is_direct && !table_find(headers, "x-original-routing-key", &copies))
        table_put_text(&table, "x-original-routing-key", message->routing_key);
    properties->size = 0;
    properties_put_with_headers(properties, message->properties, buffer_bytes(&table));
    buffer_free(&table);
    return true;
}

/* A broker that refuses a publish closes the channel, and the confirms before it are lost. */
static bool would_be_taken(const struct sink *sink, const struct packed_message *message) {
    struct amqp_properties properties;
    properties_decode(message->properties, &properties);
    if (sink->user != NULL && (properties.present & AMQP_USER_ID) != 0 &&
        !bytes_are(properties.user_id, sink->user)) {
        complain("a message has the user_id '%.*s'; give '%s' the tag impersonator at the target",
                 BYTES_ARGS(properties.user_id), sink->user);
        return false;
    }
    if (message->body.size > sink->room_bytes)
        complain("the target's queue is at its limit of bytes");
    return message->body.size <= sink->room_bytes;
}

/* Returns how many went into the output. */
static size_t publish(struct sink *sink, struct amqp_bytes messages) {
    struct amqp_method method = {
        .id = AMQP_BASIC_PUBLISH, .routing_key = bytes_of(sink->queue), .mandatory = true};
    struct buffer *out = client_output(sink->client), changed = {0};
    struct packed_message message;
    size_t count = 0;
    for (struct cursor rest = cursor_over(messages);
         take_packed_message(&rest, &message) && would_be_taken(sink, &message); count++) {
        if (readdress(sink, &message, &changed)) {
            message.properties = buffer_bytes(&changed);
            sink->readdressed++;
        }
        sink->room_bytes -= message.body.size;
        put_method(out, CLIENT_CHANNEL, &method);
        put_content(out, CLIENT_CHANNEL, message.properties, message.body,
                    client_frame_max(sink->client));
    }
    buffer_free(&changed);
    return count;
}

static void note_verdict(struct confirms *confirms, const struct amqp_method *method) {
    uint64_t last = method->delivery_tag - confirms->first_tag;
    if (last >= confirms->count)
        return;
    /* A returned message is acked too, and nothing says which it was. */
    bool accepted = method->id == AMQP_BASIC_ACK && !confirms->returned;
    for (size_t i = method->multiple ? 0 : last; i <= last; i++) {
        if (confirms->verdicts[i] == UNCONFIRMED) {
            confirms->verdicts[i] = accepted ? ACCEPTED : REFUSED;
            confirms->awaited--;
        }
    }
}

static void note_method(struct confirms *confirms, const struct amqp_method *method) {
    if (method->id == AMQP_BASIC_ACK || method->id == AMQP_BASIC_NACK)
        note_verdict(confirms, method);
    confirms->returned |= method->id == AMQP_BASIC_RETURN;
    if (method->id == AMQP_CONNECTION_BLOCKED)
        complain("waiting, as the target blocks publishers: %.*s", BYTES_ARGS(method->reply_text));
    if (method->id == AMQP_CONNECTION_BLOCKED || method->id == AMQP_CONNECTION_UNBLOCKED)
        confirms->blocked = method->id == AMQP_CONNECTION_BLOCKED;
}

static void await_confirms(struct client *client, struct confirms *confirms) {
    while (confirms->awaited > 0 && client_error(client) == NULL) {
        struct incoming incoming;
        if (client_next(client, &incoming))
            note_method(confirms, &incoming.method);
        else if (client_exchange(client, confirms->blocked ? BLOCKED_POLL_MS : PATIENCE_MS))
            continue;
        else if (!confirms->blocked || interrupted())
            client_fail(client, "it has not confirmed the last messages");
    }
}

size_t store_by_publishing(struct sink *sink, struct amqp_bytes messages, size_t count) {
    struct confirms confirms = {.first_tag = *sink->published + 1,
                                .verdicts = must_calloc(count + 1, 1)};
    confirms.count = confirms.awaited = publish(sink, messages);
    *sink->published += confirms.count;
    await_confirms(sink->client, &confirms);

    size_t accepted = 0;
    while (confirms.verdicts[accepted] == ACCEPTED)
        accepted++;
    sink->in_doubt = accepted < confirms.count;
    if (client_error(sink->client) != NULL)
        complain("the target: %s", client_error(sink->client));
    else if (sink->in_doubt)
        complain(confirms.returned ? "the target's queue is gone" : "the target refused a message");
    free(confirms.verdicts);
    return accepted;
}
