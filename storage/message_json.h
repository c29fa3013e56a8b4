/* Stored messages and definitions as JSON, the same for wqdump and for the HTTP API. Every json_t
 * returned is a new reference. Safe on any thread. docs/wqdump.md describes the objects. */
#pragma once

#include "protocol/json.h"
#include "storage/finish.h"
#include "storage/message.h"
#include "storage/types.h"

/* Why a message left a queue, from the newest entry of its x-death header. Borrows from it. */
struct death {
    struct amqp_bytes reason, queue;
    int64_t count;
};

/* False if it is no dead letter. */
bool message_last_death(const struct message *message, struct death *death);
/* Why a message waits: "delivery_limit" if parked, "backoff" or "delay" if delayed, or NULL. */
const char *stored_message_reason(const struct stored_message *found);

/* Who holds it, or held it when it finished. */
struct last_holder stored_message_holder(const struct stored_message *found);

/* id, state, reason, enqueued_at, redelivered, delivery_count, return_count, holder (consumer_tag,
 * peer, user, since), due_at, exchange, routing_key, properties, payload_bytes, payload and
 * payload_encoding, in the exact form of protocol/json.h; header_types and bcc where needed,
 * and finished_at, outcome and went_to if it is finished. Times
 * are milliseconds since 1970, and what does not apply is null. `found->message` is not NULL. */
json_t *stored_message_to_json(const struct stored_message *found);
/* The same for a preview: the payload is cut to at most `payload_max` bytes, between characters. */
json_t *stored_message_to_json_cut(const struct stored_message *found, size_t payload_max);

/* Takes over such an object, and puts `vhost` and `queue` or `delaying_exchange` in front. */
json_t *message_json_with_owner(json_t *object, struct amqp_bytes vhost, struct amqp_bytes name,
                                bool is_exchange);

/* Reads such an object, of which only `payload` is required. The caller holds the one reference.
 * The message is as message_new makes it, with no id or time. NULL, with a 406, if it is wrong. */
struct message *message_from_json(const json_t *object, struct amqp_error *error);

/* A RabbitMQ definitions file with nothing in it yet. */
json_t *definitions_json_new(void);
/* Appends a stored definition to its list in `file`. */
void definitions_json_add(json_t *file, const struct definition *definition);
