#include "tools/wqperf/queues.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "protocol/table.h"
#include "tools/common/terminal.h"
#include "tools/common/text.h"

enum { RECOUNT_MS = 50 };

static bool has_own_exchange(const struct options *options) {
    return options->exchange == NULL && options->delay_max_ms > 0;
}

static void choose_names(struct load *load) {
    const struct options *options = load->options;
    const char *pattern = options->queue_pattern;
    load->queue_count = pattern != NULL ? options->pattern_to - options->pattern_from + 1 : 1;
    load->queues = must_calloc(load->queue_count, sizeof *load->queues);
    for (size_t i = 0; i < load->queue_count; i++) {
        struct buffer name = {0};
        if (pattern != NULL)
            put_format(&name, "%.*s%" PRIu64 "%s", (int)(strstr(pattern, "%d") - pattern), pattern,
                       options->pattern_from + i, strstr(pattern, "%d") + strlen("%d"));
        else if (options->queue != NULL)
            put_format(&name, "%s", options->queue);
        else
            put_format(&name, "wqperf-%08" PRIx32, load->first_sender);
        load->queues[i] = buffer_bytes(&name);
    }
    if (options->exchange != NULL)
        load->exchange = bytes_of(options->exchange);
    else if (has_own_exchange(options))
        load->exchange = load->queues[0];
}

static bool declare_exchange(struct load *load) {
    bool delays = load->options->delay_max_ms > 0;
    struct buffer arguments = {0};
    if (delays)
        table_put_text(&arguments, "x-delayed-type", bytes_of("direct"));
    struct amqp_method declare = {.id = AMQP_EXCHANGE_DECLARE,
                                  .exchange = load->exchange,
                                  .type = bytes_of(delays ? "x-delayed-message" : "direct"),
                                  .passive = bytes_start_with(load->exchange, bytes_of("amq.")),
                                  .durable = true,
                                  .arguments = buffer_bytes(&arguments)};
    bool declared = client_call(load->control, &declare, AMQP_EXCHANGE_DECLARE_OK, NULL);
    buffer_free(&arguments);
    return declared;
}

static bool declare_queue(struct load *load, struct amqp_bytes name) {
    const struct options *options = load->options;
    struct amqp_method declare = {.id = AMQP_QUEUE_DECLARE,
                                  .queue = name,
                                  .passive = options->predeclared,
                                  .durable = true,
                                  .arguments = buffer_bytes(&options->queue_arguments)};
    struct amqp_method bind = {.id = AMQP_QUEUE_BIND,
                               .queue = name,
                               .exchange = load->exchange,
                               .routing_key =
                                   options->routing_key ? bytes_of(options->routing_key) : name};
    struct amqp_method reply;
    if (name.size == 0 || name.size > UINT8_MAX)
        return client_fail(load->control, "a queue's name must have 1 to 255 bytes");
    if (!client_call(load->control, &declare, AMQP_QUEUE_DECLARE_OK, &reply))
        return false;
    load->backlog += reply.message_count;
    return options->predeclared || load->exchange.size == 0 ||
           client_call(load->control, &bind, AMQP_QUEUE_BIND_OK, NULL);
}

bool queues_prepare(struct load *load) {
    choose_names(load);
    bool going = load->exchange.size == 0 || load->options->predeclared || declare_exchange(load);
    for (size_t i = 0; going && i < load->queue_count; i++) {
        progress_show("Declaring queues:", i, load->queue_count);
        going = declare_queue(load, load->queues[i]);
    }
    progress_clear();
    return going;
}

static uint64_t count_missing(struct load *load) {
    uint64_t missing = load_outstanding(load);
    uint32_t ready;
    for (size_t i = 0; missing > 0 && i < load->queue_count; i++) {
        if (!client_count(load->control, load->queues[i], &ready))
            return 0;
        missing -= ready < missing ? ready : missing;
    }
    return missing;
}

void queues_count_lost(struct load *load) {
    const struct options *options = load->options;
    if (options->delay_max_ms > 0 && (options->consumers == 0 || options->consumer_messages > 0))
        return; /* AMQP cannot count what an exchange still holds */
    /* A broker's counts may lag behind its confirms and requeues. */
    uint64_t give_up_at = clock_monotonic_us() + options->stall_seconds * MICROSECONDS;
    while ((load->lost = count_missing(load)) > 0 && clock_monotonic_us() < give_up_at)
        poll(NULL, 0, RECOUNT_MS);
}

void queues_finish(struct load *load) {
    bool deleting = load->options->delete_queues;
    struct amqp_method exchange = {.id = AMQP_EXCHANGE_DELETE, .exchange = load->exchange};
    if (deleting && has_own_exchange(load->options))
        client_call(load->control, &exchange, AMQP_EXCHANGE_DELETE_OK, NULL);
    for (size_t i = 0; i < load->queue_count; i++) {
        struct amqp_method queue = {.id = AMQP_QUEUE_DELETE, .queue = load->queues[i]};
        deleting = deleting && client_call(load->control, &queue, AMQP_QUEUE_DELETE_OK, NULL);
        bytes_free(load->queues[i]);
    }
    free(load->queues);
}
