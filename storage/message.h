/* A published message: unchanging once it is filled, and shared by count between queues, batches
 * and output. Only the event thread counts references; the writer reads what a batch holds. */
#pragma once

#include "base/bytes.h"

#define MESSAGE_NEVER_EXPIRES UINT64_MAX

enum { MESSAGE_ID_TEXT_SIZE = 24 };

struct pending_confirm;

struct message {
    uint64_t id;            /* boot number, then a counter; 0 until the broker accepts it */
    uint64_t body_id;       /* names the chunks of a large body, which copies share */
    uint64_t enqueued_at;   /* milliseconds since 1970 */
    uint64_t expiration_ms; /* the `expiration` property */
    struct amqp_bytes exchange;
    struct amqp_bytes routing_key;
    struct amqp_bytes properties; /* encoded, as received */
    struct amqp_bytes body;
    struct amqp_bytes hidden_keys;   /* the BCC array, kept for routing a dead letter */
    struct message *body_owner;      /* holds `body`, if this message does not */
    struct pending_confirm *confirm; /* the broker's: one that acks may yet send early */
    uint32_t references;
    uint8_t priority;
    bool persistent;
    bool has_died; /* its `x-death` is the broker's own */
    bool owns_body_buffer;
};

struct message_parts {
    struct amqp_bytes exchange, routing_key, properties, hidden_keys, body;
};

/* Copies the parts; the caller holds the one reference. A body with a size and no data is left for
 * the caller to fill through message_body_buffer. */
struct message *message_new(const struct message_parts *parts);
/* The same, but takes over `parts->body.data`, which came from malloc. */
struct message *message_adopt(const struct message_parts *parts);
/* A message with `source`'s body, ids and times, and the rest from `parts`. */
struct message *message_derive(struct message *source, const struct message_parts *parts);
struct message_parts message_parts_of(const struct message *message);

static inline uint8_t *message_body_buffer(struct message *message) {
    return (uint8_t *)message->body.data;
}

static inline struct message *message_retain(struct message *message) {
    message->references++;
    return message;
}

/* Accepts NULL. */
void message_release(struct message *message);

/* About how much memory the message takes. */
static inline size_t message_footprint(const struct message *message) {
    return sizeof *message + message->exchange.size + message->routing_key.size +
           message->properties.size + message->hidden_keys.size + message->body.size;
}

/* Ids are written "boot-counter", such as "3-1042". Returns `text`. */
char *message_id_format(uint64_t id, char text[MESSAGE_ID_TEXT_SIZE]);
bool message_id_parse(const char *text, uint64_t *id);
