#include "tools/wqctl/transfer/drain.h"

#include "base/clock.h"
#include "base/memory.h"
#include "protocol/packed.h"
#include "tools/common/terminal.h"
#include "tools/wqctl/interruption.h"

#define CONSUMER_TAG "wqctl"

enum {
    BATCH_COUNT_MAX = 1000,
    BATCH_BYTES_MAX = 2 * 1024 * 1024,
    GETS_AT_ONCE = 256,
    LINGER_MS = 5, /* for more to join a batch */
    SHORT_SILENCE_MS = 20,
    SILENCE_MS = 1000,
    STALL_MS = 3000,
    PATIENCE_MS = 30000,
};

/* One consumer from its start to its cancel, or one burst of gets. */
struct round {
    const struct drain *drain;
    struct client *client;
    struct buffer batch;
    size_t batch_count;
    uint64_t credit;   /* deliveries that can still come unless something is acked */
    uint64_t unacked;  /* of the stored ones */
    uint64_t safe_tag; /* of the last stored one */
    bool cancelling;
    bool failed;
};

static void take_delivery(struct round *round, const struct incoming *incoming) {
    /* An ack covers all earlier tags, so none may have been missed. */
    if (incoming->method.delivery_tag != ++round->drain->source->last_tag) {
        client_fail(round->client, "it delivered a message after the consumer's end");
        return;
    }
    put_packed_message(&round->batch, &(struct packed_message){
                                          incoming->method.exchange, incoming->method.routing_key,
                                          incoming->properties, incoming->body});
    round->batch_count++;
}

static void take(struct round *round, const struct incoming *incoming) {
    uint32_t id = incoming->method.id;
    bool is_delivery = id == AMQP_BASIC_DELIVER || id == AMQP_BASIC_GET_OK;
    if (is_delivery)
        take_delivery(round, incoming);
    if (round->credit > 0 && (is_delivery || id == AMQP_BASIC_GET_EMPTY))
        round->credit--;
    if (id == AMQP_BASIC_CANCEL_OK) {
        round->cancelling = false;
        round->credit = 0;
    }
}

static bool awaits_more(const struct round *round) {
    return (round->credit > 0 || round->cancelling) && !round->failed;
}

/* Returns false if nothing came for `silence_ms`. */
static bool fill_batch(struct round *round, int silence_ms) {
    while (awaits_more(round) && round->batch_count < BATCH_COUNT_MAX &&
           round->batch.size < BATCH_BYTES_MAX) {
        struct incoming incoming;
        if (client_next(round->client, &incoming))
            take(round, &incoming);
        else if (!client_exchange(round->client, round->batch_count > 0 ? LINGER_MS : silence_ms))
            return round->batch_count > 0;
    }
    return true;
}

static void store_batch(struct round *round) {
    const struct drain *drain = round->drain;
    struct sink *sink = drain->sink;
    round->failed |= client_error(round->client) != NULL;
    if (round->batch_count == 0 || round->failed)
        return;
    size_t stored = sink->store(sink, buffer_bytes(&round->batch), round->batch_count);
    sink->stored += stored;
    round->unacked += stored;
    round->safe_tag = drain->source->last_tag - (round->batch_count - stored);
    round->failed = stored < round->batch_count;
    round->batch.size = round->batch_count = 0;
    progress_show("moved", drain->progress_before + sink->stored, drain->progress_total);
}

static void ack_stored(struct round *round) {
    if (round->unacked > 0)
        client_ack(round->client, round->safe_tag, true);
    round->failed |= !client_flush(round->client);
    round->credit += round->unacked;
    round->unacked = 0;
}

/* For answers that must come. */
static void store_the_rest(struct round *round) {
    while (awaits_more(round)) {
        if (!fill_batch(round, PATIENCE_MS))
            client_fail(round->client, "no answer in %d s", PATIENCE_MS / 1000);
        store_batch(round);
    }
}

static void get_some(struct round *round, uint64_t count) {
    for (; round->credit < count; round->credit++)
        client_send(round->client, &(struct amqp_method){.id = AMQP_BASIC_GET,
                                                         .queue = bytes_of(round->drain->queue)});
    store_the_rest(round);
}

/* RabbitMQ requeues the deliveries that a cancel overtakes. So towards the end the acks are held
 * back, and the cancel goes only once the window is used up or the queue has fallen silent. */
static void consume_some(struct round *round, uint16_t window, uint64_t until) {
    const struct drain *drain = round->drain;
    struct amqp_method qos = {.id = AMQP_BASIC_QOS, .prefetch_count = window};
    struct amqp_method consume = {.id = AMQP_BASIC_CONSUME,
                                  .queue = bytes_of(drain->queue),
                                  .consumer_tag = bytes_of(CONSUMER_TAG)};
    round->failed = !client_call(round->client, &qos, AMQP_BASIC_QOS_OK, NULL) ||
                    !client_call(round->client, &consume, AMQP_BASIC_CONSUME_OK, NULL);
    round->credit = window;
    while (awaits_more(round) &&
           fill_batch(round, drain->cancels_cleanly ? SHORT_SILENCE_MS : SILENCE_MS)) {
        store_batch(round);
        if (!interrupted() && drain->sink->stored + window <= until)
            ack_stored(round);
    }
    if (round->failed)
        return;
    client_send(round->client, &(struct amqp_method){.id = AMQP_BASIC_CANCEL,
                                                     .consumer_tag = bytes_of(CONSUMER_TAG)});
    round->cancelling = true;
    store_the_rest(round);
}

static bool run_round(const struct drain *drain, uint64_t until) {
    struct round round = {.drain = drain, .client = drain->source->client};
    uint64_t window = min_u64(drain->window, until - drain->sink->stored);
    if (drain->by_get)
        get_some(&round, min_u64(window, GETS_AT_ONCE));
    else
        consume_some(&round, (uint16_t)window, until);
    ack_stored(&round);
    buffer_free(&round.batch);
    return !round.failed;
}

bool drain_queue(const struct drain *drain) {
    struct client *client = drain->source->client;
    struct sink *sink = drain->sink;
    uint64_t until = sink->stored + drain->wanted, moved_at = clock_monotonic_ms();
    bool going = true;
    for (uint32_t ready = 1; going && ready > 0 && sink->stored < until && !interrupted();) {
        uint64_t before = sink->stored;
        going = run_round(drain, until) && client_count(client, bytes_of(drain->queue), &ready);
        if (sink->stored > before)
            moved_at = clock_monotonic_ms();
        if (going && ready > 0 && clock_monotonic_ms() - moved_at >= STALL_MS) {
            complain("queue '%s' delivers nothing: another consumer is the active one, or it is "
                     "paused or held back",
                     drain->queue);
            return false;
        }
    }
    if (client_error(client) != NULL)
        complain("the source: %s", client_error(client));
    if (sink->in_doubt || (client_error(client) != NULL && sink->stored > until - drain->wanted))
        complain("nothing is lost, but up to %u messages may be in both brokers", drain->window);
    return going;
}
