#include "tools/wqperf/consumer.h"

#include <stdio.h>

#include "tools/common/text.h"
#include "tools/wqperf/stamp.h"

static void send_tagged(struct consumer *consumer, struct amqp_method method, size_t number) {
    char tag[TEXT_SHORT_SIZE];
    snprintf(tag, sizeof tag, "wqperf-%zu", number);
    method.consumer_tag = bytes_of(tag);
    put_method(client_output(consumer->client), CLIENT_CHANNEL, &method);
}

bool consumer_start(struct load *load, struct consumer *consumer) {
    const struct options *options = load->options;
    struct amqp_method qos = {.id = AMQP_BASIC_QOS, .prefetch_count = (uint16_t)options->prefetch};
    if (options->prefetch > 0 && !client_call(consumer->client, &qos, AMQP_BASIC_QOS_OK, NULL))
        return false;
    size_t first = first_queue(load, (size_t)(consumer - load->consumers));
    for (size_t queue = first; queue < load->queue_count; queue += options->consumers)
        send_tagged(consumer,
                    (struct amqp_method){.id = AMQP_BASIC_CONSUME,
                                         .queue = load->queues[queue],
                                         .no_ack = options->auto_ack},
                    consumer->subscriptions++);
    return true;
}

void consumer_ack(struct consumer *consumer) {
    if (consumer->unacked > 0)
        client_ack(consumer->client, consumer->last_tag, consumer->unacked > 1);
    consumer->unacked = 0;
}

void consumer_cancel(struct consumer *consumer) {
    for (size_t i = 0; !consumer->cancelled && i < consumer->subscriptions; i++)
        send_tagged(consumer, (struct amqp_method){.id = AMQP_BASIC_CANCEL}, i);
    consumer->cancelled = true;
}

/* A message of an earlier run is only checked for damage. */
static void note_arrival(struct load *load, const struct stamp *stamp) {
    uint32_t index = (stamp->sender - load->first_sender) & STAMP_SENDER_MASK;
    if (index >= load->options->producers || stamp->sequence >= load->producers[index].sent)
        return;
    uint8_t *bits = &load->producers[index].arrived.data[stamp->sequence / 8];
    uint8_t bit = (uint8_t)(1 << stamp->sequence % 8);
    if (*bits & bit) {
        load->tally.duplicates++;
        return;
    }
    *bits |= bit;
    int64_t age = stamp_age_us(stamp, load->now);
    load->tally.early += age < 0;
    latencies_add(&load->delivery, age > 0 ? (uint64_t)age : 0);
    latencies_add(&load->recent_delivery, age > 0 ? (uint64_t)age : 0);
}

static void take_delivery(struct load *load, struct consumer *consumer,
                          const struct incoming *incoming) {
    const struct options *options = load->options;
    struct stamp stamp;
    if (consumer->cancelled && !options->auto_ack)
        return; /* it goes back to the queue */
    if (!stamp_read(incoming->body, &stamp)) {
        /* It may be someone's real work, so it is not acked and nothing more is taken. */
        load->tally.damaged++;
        consumer_cancel(consumer);
        return;
    }
    note_arrival(load, &stamp);
    load->tally.received++;
    consumer->last_tag = incoming->method.delivery_tag;
    if (!options->auto_ack && ++consumer->unacked >= options->ack_every)
        consumer_ack(consumer);
    if (++consumer->received == options->consumer_messages)
        consumer_cancel(consumer);
}

void consumer_handle(struct load *load, struct consumer *consumer,
                     const struct incoming *incoming) {
    if (incoming->method.id == AMQP_BASIC_DELIVER)
        take_delivery(load, consumer, incoming);
    else if (incoming->method.id == AMQP_BASIC_CANCEL_OK)
        consumer->subscriptions--;
    else if (incoming->method.id == AMQP_BASIC_CANCEL)
        client_fail(consumer->client, "the broker cancelled a consumer; was its queue deleted?");
}
