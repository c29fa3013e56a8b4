#include "tools/wqperf/producer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/memory.h"
#include "protocol/frame.h"
#include "protocol/properties.h"
#include "protocol/table.h"
#include "tools/wqperf/stamp.h"

enum { BATCH_SIZE = 128 * 1024 };

static void aim_at(struct load *load, struct producer *producer, size_t queue) {
    const char *key = load->options->routing_key;
    producer->queue = queue;
    producer->publish_frame.size = 0;
    put_method(&producer->publish_frame, CLIENT_CHANNEL,
               &(struct amqp_method){.id = AMQP_BASIC_PUBLISH,
                                     .exchange = load->exchange,
                                     .routing_key = key ? bytes_of(key) : load->queues[queue],
                                     .mandatory = load->options->mandatory});
}

static void set_properties(struct load *load, uint64_t delay_ms, uint64_t sequence) {
    struct amqp_properties properties = {0};
    if (load->options->persistent) {
        properties.present = AMQP_DELIVERY_MODE;
        properties.delivery_mode = AMQP_PERSISTENT;
    }
    load->headers.size = 0;
    if (delay_ms > 0)
        table_put_integer(&load->headers, "x-delay", (int64_t)delay_ms);
    if (load->options->groups > 0)
        table_put_integer(&load->headers, GROUP_HEADER,
                          (int64_t)(sequence % load->options->groups));
    if (load->headers.size > 0) {
        properties.present |= AMQP_HEADERS;
        properties.headers = buffer_bytes(&load->headers);
    }
    load->properties.size = 0;
    properties_encode(&load->properties, &properties);
}

bool producer_start(struct load *load, struct producer *producer) {
    size_t index = (size_t)(producer - load->producers);
    producer->sender = (load->first_sender + (uint32_t)index) & STAMP_SENDER_MASK;
    producer->sent_at = must_calloc(load->options->confirm_window, sizeof *producer->sent_at);
    aim_at(load, producer, first_queue(load, index));
    set_properties(load, 0, 0);
    return load->options->confirm_window == 0 ||
           client_call(producer->client, &(struct amqp_method){.id = AMQP_CONFIRM_SELECT},
                       AMQP_CONFIRM_SELECT_OK, NULL);
}

void producer_free(struct producer *producer) {
    free(producer->sent_at);
    buffer_free(&producer->publish_frame);
    buffer_free(&producer->arrived);
}

bool producer_is_done(const struct load *load, const struct producer *producer) {
    uint64_t limit = load->options->producer_messages;
    return load->publishing_stopped || producer->sent == (limit > 0 ? limit : UINT32_MAX);
}

static void publish_one(struct load *load, struct producer *producer) {
    const struct options *options = load->options;
    struct stamp stamp = {producer->sender, (uint32_t)producer->sent, load->now};
    uint64_t delay_ms = 0;
    if (options->delay_max_ms > 0) {
        uint64_t spread = options->delay_max_ms - options->delay_min_ms + 1;
        delay_ms = options->delay_min_ms + XXH3_64bits(&stamp, sizeof stamp) % spread;
        stamp.due_us += delay_ms * 1000;
    }
    if (options->delay_max_ms > 0 || options->groups > 0)
        set_properties(load, delay_ms, load->tally.sent);
    stamp_write(load->body, options->size, &stamp);
    struct buffer *output = client_output(producer->client);
    put_bytes(output, buffer_bytes(&producer->publish_frame));
    put_content(output, CLIENT_CHANNEL, buffer_bytes(&load->properties),
                (struct amqp_bytes){load->body, options->size}, client_frame_max(producer->client));
    if (options->confirm_window > 0)
        producer->sent_at[producer->sent % options->confirm_window] = load->now;
    if (producer->sent % 8 == 0)
        put_u8(&producer->arrived, 0);
    producer->sent++;
    load->tally.sent++;
    if (load->queue_count > options->producers)
        aim_at(load, producer, next_queue(load, producer->queue, options->producers));
}

/* Paced producers are staggered, so that together they make an even stream. */
static uint64_t next_message_at(const struct load *load, const struct producer *producer) {
    const struct options *options = load->options;
    if (options->rate == 0)
        return 0;
    uint64_t stagger = (uint64_t)(producer - load->producers) * MICROSECONDS / options->producers;
    return load->started_at + (producer->sent * MICROSECONDS + stagger) / options->rate;
}

uint64_t producer_publish(struct load *load, struct producer *producer) {
    uint64_t window = load->options->confirm_window;
    const struct buffer *output = client_output(producer->client);
    while (!producer_is_done(load, producer) &&
           (window == 0 || producer->sent - producer->oldest_unconfirmed < window)) {
        uint64_t due_at = next_message_at(load, producer);
        if (due_at > load->now || output->size >= BATCH_SIZE)
            return due_at;
        publish_one(load, producer);
    }
    return UINT64_MAX;
}

static void settle(struct load *load, struct producer *producer, const struct amqp_method *method) {
    uint64_t window = load->options->confirm_window;
    uint64_t end = method->delivery_tag;
    if (window == 0 || end > producer->sent) {
        client_fail(producer->client, "a confirm came for message %" PRIu64 ", which was not sent",
                    end);
        return;
    }
    if (end <= producer->oldest_unconfirmed)
        return;
    for (uint64_t i = method->multiple ? producer->oldest_unconfirmed : end - 1; i < end; i++) {
        uint64_t *sent_at = &producer->sent_at[i % window];
        if (*sent_at == 0)
            continue;
        latencies_add(&load->confirm, load->now - *sent_at);
        *(method->id == AMQP_BASIC_ACK ? &load->tally.confirmed : &load->tally.nacked) += 1;
        *sent_at = 0;
    }
    while (producer->oldest_unconfirmed < producer->sent &&
           producer->sent_at[producer->oldest_unconfirmed % window] == 0)
        producer->oldest_unconfirmed++;
}

void producer_handle(struct load *load, struct producer *producer,
                     const struct incoming *incoming) {
    uint32_t id = incoming->method.id;
    if (id == AMQP_BASIC_ACK || id == AMQP_BASIC_NACK)
        settle(load, producer, &incoming->method);
    else if (id == AMQP_BASIC_RETURN)
        load->tally.returned++;
    else if (id == AMQP_CONNECTION_BLOCKED || id == AMQP_CONNECTION_UNBLOCKED)
        load->blocked = id == AMQP_CONNECTION_BLOCKED;
}
