#include "storage/message.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

static struct amqp_bytes lay_out(uint8_t **next, struct amqp_bytes part) {
    struct amqp_bytes laid = {*next, part.size};
    if (part.size > 0 && part.data != NULL)
        memcpy(*next, part.data, part.size);
    *next += part.size;
    return laid;
}

/* One allocation holds the message and its parts. */
static struct message *allocate(const struct message_parts *parts, struct amqp_bytes body) {
    struct message *message =
        must_malloc(sizeof *message + parts->exchange.size + parts->routing_key.size +
                    parts->properties.size + parts->hidden_keys.size + body.size);
    uint8_t *next = (uint8_t *)(message + 1);
    static const struct message blank = {.references = 1, .expiration_ms = MESSAGE_NEVER_EXPIRES};
    *message = blank;
    message->exchange = lay_out(&next, parts->exchange);
    message->routing_key = lay_out(&next, parts->routing_key);
    message->properties = lay_out(&next, parts->properties);
    message->hidden_keys = lay_out(&next, parts->hidden_keys);
    message->body = lay_out(&next, body);
    return message;
}

struct message *message_new(const struct message_parts *parts) {
    return allocate(parts, parts->body);
}

struct message *message_adopt(const struct message_parts *parts) {
    struct message *message = allocate(parts, (struct amqp_bytes){0});
    message->body = parts->body;
    message->owns_body_buffer = true;
    return message;
}

struct message *message_derive(struct message *source, const struct message_parts *parts) {
    struct message *message = allocate(parts, (struct amqp_bytes){0});
    message->body = source->body;
    message->body_owner = message_retain(source->body_owner != NULL ? source->body_owner : source);
    message->id = source->id;
    message->body_id = source->body_id;
    message->enqueued_at = source->enqueued_at;
    message->expiration_ms = source->expiration_ms;
    message->priority = source->priority;
    message->persistent = source->persistent;
    message->has_died = source->has_died;
    return message;
}

struct message_parts message_parts_of(const struct message *message) {
    return (struct message_parts){
        .exchange = message->exchange,
        .routing_key = message->routing_key,
        .properties = message->properties,
        .hidden_keys = message->hidden_keys,
        .body = message->body,
    };
}

void message_release(struct message *message) {
    while (message != NULL && --message->references == 0) {
        struct message *owner = message->body_owner;
        if (message->owns_body_buffer)
            bytes_free(message->body);
        free(message);
        message = owner;
    }
}

char *message_id_format(uint64_t id, char text[MESSAGE_ID_TEXT_SIZE]) {
    (void)snprintf(text, MESSAGE_ID_TEXT_SIZE, "%" PRIu32 "-%" PRIu32, (uint32_t)(id >> 32),
                   (uint32_t)id);
    return text;
}

static bool parse_half(const char **text, char terminator, uint64_t *half) {
    if (!isdigit((unsigned char)**text))
        return false;
    char *end = NULL;
    *half = strtoull(*text, &end, 10);
    *text = end + 1;
    return *end == terminator && *half <= UINT32_MAX;
}

bool message_id_parse(const char *text, uint64_t *id) {
    uint64_t boot = 0;
    uint64_t counter = 0;
    if (!parse_half(&text, '-', &boot) || !parse_half(&text, '\0', &counter) || boot == 0)
        return false;
    *id = boot << 32 | counter;
    return true;
}
