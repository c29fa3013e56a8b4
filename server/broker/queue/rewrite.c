#include "server/broker/queue/rewrite.h"

#include <ctype.h>

#include "protocol/properties.h"
#include "protocol/table.h"

#define EXPIRATION_MAX UINT64_C(315360000000)

static bool parse_expiration(struct amqp_bytes text, uint64_t *expiration,
                             struct amqp_error *error) {
    bool has_sign = text.size > 0 && (text.data[0] == '-' || text.data[0] == '+');
    size_t end = has_sign;
    for (*expiration = 0; end < text.size && isdigit(text.data[end]); end++)
        if (*expiration <= EXPIRATION_MAX)
            *expiration = *expiration * 10 + (uint64_t)(text.data[end] - '0');
    if (end == has_sign)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED, "invalid expiration '%.*s': no_integer",
                         BYTES_ARGS(text));
    if (end < text.size)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                         "invalid expiration '%.*s': {leftover_string,\"%.*s\"}", BYTES_ARGS(text),
                         (int)(text.size - end), (const char *)text.data + end);
    bool is_negative = text.data[0] == '-' && *expiration > 0;
    return (!is_negative && *expiration <= EXPIRATION_MAX) ||
           amqp_fail(error, AMQP_PRECONDITION_FAILED, "invalid expiration '%.*s': {%s,%.*s}",
                     BYTES_ARGS(text), is_negative ? "value_negative" : "value_too_large",
                     BYTES_ARGS(text));
}

bool rewrite_inspect(struct message *message, struct amqp_bytes *headers,
                     struct amqp_bytes *hidden_keys, struct amqp_error *error) {
    struct amqp_properties properties;
    if (!properties_decode(message->properties, &properties))
        return amqp_fail(error, AMQP_FRAME_ERROR, "the message's properties are malformed");
    message->persistent = properties.delivery_mode == AMQP_PERSISTENT;
    message->priority = properties.priority;
    *headers = properties.headers;
    *hidden_keys = (struct amqp_bytes){0};
    struct amqp_field field;
    for (struct cursor fields = cursor_over(*headers);
         fields.left > 0 && table_next(&fields, &field);) {
        bool is_hidden = bytes_are(field.name, "BCC");
        if ((is_hidden || bytes_are(field.name, "CC")) && field.value.type != 'A')
            return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                             "invalid message: {unacceptable_type_in_header,\"%.*s\",%s}",
                             BYTES_ARGS(field.name), value_type_name(field.value));
        if (is_hidden)
            *hidden_keys = field.value.bytes;
    }
    return !(properties.present & AMQP_EXPIRATION) ||
           parse_expiration(properties.expiration, &message->expiration_ms, error);
}

/* Frees `headers`. */
static struct message *derive_with_headers(struct message *message, struct message_parts parts,
                                           struct buffer *headers) {
    struct buffer properties = {0};
    properties_put_with_headers(&properties, parts.properties, buffer_bytes(headers));
    parts.properties = buffer_bytes(&properties);
    struct message *derived = message_derive(message, &parts);
    buffer_free(&properties);
    buffer_free(headers);
    return derived;
}

struct message *rewrite_replayed(struct message *original) {
    char id[MESSAGE_ID_TEXT_SIZE];
    struct buffer headers = {0};
    table_put_without(&headers, properties_headers(original->properties), "x-replay-of");
    table_put_text(&headers, "x-replay-of", bytes_of(message_id_format(original->id, id)));
    return derive_with_headers(original, message_parts_of(original), &headers);
}

struct message *rewrite_without_bcc(struct message *message, struct amqp_bytes hidden_keys) {
    struct buffer headers = {0};
    table_put_without(&headers, properties_headers(message->properties), "BCC");
    struct message_parts parts = message_parts_of(message);
    parts.hidden_keys = hidden_keys;
    return derive_with_headers(message, parts, &headers);
}

/* A signed integer keeps its type, which typed clients look at; any other delay becomes a long. */
static void put_negated_delay(struct buffer *headers, struct amqp_field field) {
    int64_t delay = 0;
    double real = 0;
    struct amqp_bytes text;
    uint8_t negated[sizeof delay];
    if (value_to_integer(field.value, &delay) && strchr("bsIl", field.value.type) != NULL) {
        set_number(negated, 0 - (uint64_t)delay, field.value.bytes.size);
        field.value.bytes.data = negated;
        table_put_field(headers, field);
        return;
    }
    if (value_to_text(field.value, &text)) {
        for (size_t i = 0; i < text.size && delay < INT64_MAX / 10; i++)
            if (isdigit(text.data[i]))
                delay = delay * 10 + (text.data[i] - '0');
    } else if (delay == 0 && value_to_double(field.value, &real) && real > 0 && real < 0x1p62) {
        delay = (int64_t)real;
    }
    table_put_integer(headers, "x-delay", delay > 0 ? -delay : delay);
}

struct message *rewrite_due(struct message *message) {
    struct buffer headers = {0};
    struct amqp_field field;
    for (struct cursor fields = cursor_over(properties_headers(message->properties));
         table_next(&fields, &field);) {
        if (bytes_are(field.name, "x-delay"))
            put_negated_delay(&headers, field);
        else
            table_put_field(&headers, field);
    }
    return derive_with_headers(message, message_parts_of(message), &headers);
}

void rewrite_delivery_count(struct buffer *out, const struct message *message, uint16_t returns) {
    struct buffer headers = {0};
    table_put_without(&headers, properties_headers(message->properties), "x-delivery-count");
    table_put_integer(&headers, "x-delivery-count", returns);
    properties_put_with_headers(out, message->properties, buffer_bytes(&headers));
    buffer_free(&headers);
}

static struct amqp_bytes array_in(struct amqp_bytes table, const char *name) {
    struct amqp_value value;
    return table_find(table, name, &value) && value.type == 'A' ? value.bytes
                                                                : (struct amqp_bytes){0};
}

/* The tables of `x-death`, the latest first. */
static struct cursor deaths_of(const struct message *message) {
    return cursor_over(array_in(properties_headers(message->properties), "x-death"));
}

static bool next_death(struct cursor *deaths, struct amqp_bytes *death) {
    struct amqp_value value;
    while (array_next(deaths, &value)) {
        *death = value.bytes;
        if (value.type == 'F')
            return true;
    }
    return false;
}

static void put_new_death(struct buffer *fields, const struct message *message,
                          const struct amqp_properties *properties, const struct death *death) {
    struct buffer keys = {0};
    struct amqp_value key = {'S', message->routing_key};
    put_value(&keys, key);
    for (struct cursor copies = cursor_over(array_in(properties->headers, "CC"));
         array_next(&copies, &key);)
        if (key.type == 'S')
            put_value(&keys, key);
    if (properties->present & AMQP_EXPIRATION)
        table_put_text(fields, "original-expiration", properties->expiration);
    table_put_integer(fields, "count", 1);
    table_put_text(fields, "reason", bytes_of(death_reason_name(death->reason)));
    table_put_text(fields, "queue", death->queue);
    table_put_timestamp(fields, "time", death->at / 1000);
    table_put_text(fields, "exchange", message->exchange);
    table_put_array(fields, "routing-keys", buffer_bytes(&keys));
    buffer_free(&keys);
}

static void put_repeated_death(struct buffer *fields, struct amqp_bytes earlier) {
    struct amqp_field field;
    int64_t count;
    for (struct cursor cursor = cursor_over(earlier); table_next(&cursor, &field);) {
        if (bytes_are(field.name, "count") && value_to_integer(field.value, &count))
            table_put_integer(fields, "count", count + (count < INT64_MAX));
        else
            table_put_field(fields, field);
    }
}

/* One table stands for all deaths in a queue for one reason. As in RabbitMQ, a history that a
 * publisher supplied is not carried on. */
static void put_deaths(struct buffer *headers, const struct message *message,
                       const struct amqp_properties *properties, const struct death *death) {
    struct buffer latest = {0};
    struct buffer others = {0};
    struct amqp_bytes earlier;
    for (struct cursor deaths = deaths_of(message);
         message->has_died && next_death(&deaths, &earlier);) {
        if (latest.size == 0 && bytes_equal(table_text(earlier, "queue"), death->queue) &&
            bytes_are(table_text(earlier, "reason"), death_reason_name(death->reason)))
            put_repeated_death(&latest, earlier);
        else
            put_value(&others, (struct amqp_value){'F', earlier});
    }
    if (latest.size == 0)
        put_new_death(&latest, message, properties, death);
    struct buffer all = {0};
    put_value(&all, (struct amqp_value){'F', buffer_bytes(&latest)});
    put_bytes(&all, buffer_bytes(&others));
    table_put_array(headers, "x-death", buffer_bytes(&all));
    buffer_free(&all);
    buffer_free(&others);
    buffer_free(&latest);
}

static bool is_rewritten_at_death(struct amqp_bytes name, const struct message *message) {
    return bytes_are(name, "x-death") || bytes_start_with(name, bytes_of("x-last-death-")) ||
           (!message->has_died && bytes_start_with(name, bytes_of("x-first-death-")));
}

struct message *rewrite_dead(struct message *message, const struct death *death) {
    struct amqp_properties properties;
    properties_decode(message->properties, &properties);
    struct buffer headers = {0};
    struct amqp_field field;
    for (struct cursor fields = cursor_over(properties.headers); table_next(&fields, &field);)
        if (!is_rewritten_at_death(field.name, message))
            table_put_field(&headers, field);
    put_deaths(&headers, message, &properties, death);
    struct amqp_bytes reason = bytes_of(death_reason_name(death->reason));
    if (!message->has_died) {
        table_put_text(&headers, "x-first-death-exchange", message->exchange);
        table_put_text(&headers, "x-first-death-queue", death->queue);
        table_put_text(&headers, "x-first-death-reason", reason);
    }
    table_put_text(&headers, "x-last-death-exchange", message->exchange);
    table_put_text(&headers, "x-last-death-queue", death->queue);
    table_put_text(&headers, "x-last-death-reason", reason);

    struct buffer lasting = {0};
    properties.present &= (uint16_t)~AMQP_EXPIRATION;
    properties_encode(&lasting, &properties);
    struct message_parts parts = {
        .exchange = death->exchange,
        .routing_key = death->routing_key,
        .properties = buffer_bytes(&lasting),
        .hidden_keys = death->keeps_hidden_keys ? message->hidden_keys : (struct amqp_bytes){0},
    };
    struct message *letter = derive_with_headers(message, parts, &headers);
    buffer_free(&lasting);
    letter->expiration_ms = MESSAGE_NEVER_EXPIRES;
    letter->has_died = true;
    return letter;
}

bool rewrite_is_cycle(const struct message *letter, struct amqp_bytes queue) {
    struct amqp_bytes death;
    for (struct cursor deaths = deaths_of(letter); next_death(&deaths, &death);) {
        if (bytes_are(table_text(death, "reason"), death_reason_name(DEATH_REJECTED)))
            return false;
        if (bytes_equal(table_text(death, "queue"), queue))
            return true;
    }
    return false;
}

static struct amqp_bytes last_death(const struct message *message) {
    struct cursor deaths = deaths_of(message);
    struct amqp_bytes death;
    return next_death(&deaths, &death) ? death : (struct amqp_bytes){0};
}

struct amqp_bytes rewrite_last_queue(const struct message *message) {
    return table_text(last_death(message), "queue");
}

struct message *rewrite_revived(struct message *letter) {
    struct amqp_bytes death = last_death(letter);
    struct amqp_bytes exchange = table_text(death, "exchange");
    struct message_parts parts = message_parts_of(letter);
    struct cursor keys = cursor_over(array_in(death, "routing-keys"));
    struct amqp_value key;
    if (array_next(&keys, &key) && key.type == 'S' && key.bytes.size <= UINT8_MAX &&
        exchange.size <= UINT8_MAX) {
        parts.exchange = exchange;
        parts.routing_key = key.bytes;
    }
    return message_derive(letter, &parts);
}
