/* The loop that drives every connection. */
#include "tools/wqperf/load.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/memory.h"
#include "tools/common/terminal.h"
#include "tools/wqperf/consumer.h"
#include "tools/wqperf/producer.h"
#include "tools/wqperf/report.h"

enum { SLEEP_MAX_US = 100 * 1000 };

struct loop {
    struct load *load;
    struct pollfd *sockets; /* the producers', then the consumers' */
    size_t socket_count;
    uint64_t heard_at; /* when anything last came, or was sent */
    bool failed;
    struct progress_report progress;
};

static void read_clock(struct load *load) {
    load->now = clock_monotonic_us();
}

static struct client *client_at(const struct load *load, size_t index) {
    size_t producers = load->options->producers;
    return index < producers ? load->producers[index].client
                             : load->consumers[index - producers].client;
}

/* Publishes and writes. Returns when there will be more to publish. */
static uint64_t speak(struct loop *loop) {
    struct load *load = loop->load;
    uint64_t wake_at = load->now + SLEEP_MAX_US;
    for (size_t i = 0; i < loop->socket_count; i++) {
        struct client *client = client_at(load, i);
        const struct buffer *output = client_output(client);
        uint64_t more_at = UINT64_MAX;
        if (i < load->options->producers) {
            uint64_t sent = load->tally.sent;
            read_clock(load);
            more_at = producer_publish(load, &load->producers[i]);
            loop->heard_at = load->tally.sent > sent ? load->now : loop->heard_at;
        }
        loop->failed |= !client_write(client);
        if (output->size == 0 && more_at < wake_at)
            wake_at = more_at;
        loop->sockets[i].events = output->size > 0 ? POLLIN | POLLOUT : POLLIN;
    }
    return wake_at;
}

static void listen_to(struct loop *loop, size_t index) {
    struct load *load = loop->load;
    struct client *client = client_at(load, index);
    struct incoming incoming;
    client_read(client);
    read_clock(load);
    loop->heard_at = load->now;
    if (index < load->options->producers) {
        while (client_next(client, &incoming))
            producer_handle(load, &load->producers[index], &incoming);
    } else {
        struct consumer *consumer = &load->consumers[index - load->options->producers];
        while (client_next(client, &incoming))
            consumer_handle(load, consumer, &incoming);
        consumer_ack(consumer);
    }
    loop->failed |= !client_write(client);
}

static void turn(struct loop *loop) {
    struct load *load = loop->load;
    uint64_t wake_at = speak(loop);
    read_clock(load);
    uint64_t sleep_us = wake_at > load->now ? wake_at - load->now : 0;
    struct timespec sleep = {.tv_nsec = (long)sleep_us * 1000};
    int ready = ppoll(loop->sockets, loop->socket_count, &sleep, NULL);
    for (size_t i = 0; ready > 0 && i < loop->socket_count; i++)
        if (loop->sockets[i].revents & ~POLLOUT)
            listen_to(loop, i);
    read_clock(load);
    report_progress(load, &loop->progress);
}

static bool publishing_is_over(const struct load *load) {
    for (size_t i = 0; i < load->options->producers; i++)
        if (!producer_is_done(load, &load->producers[i]) ||
            client_output(load->producers[i].client)->size > 0)
            return false;
    return true;
}

static bool has_subscriptions(const struct load *load) {
    for (size_t i = 0; i < load->options->consumers; i++)
        if (load->consumers[i].subscriptions > 0)
            return true;
    return false;
}

static bool all_has_arrived(const struct load *load) {
    const struct options *options = load->options;
    /* With no producer and no backlog, it consumes for another run until a limit of its own. */
    bool awaits_others = options->producers == 0 && !load->publishing_stopped &&
                         (options->consumer_messages > 0 || load->backlog == 0);
    return load_unconfirmed(load) == 0 &&
           (!has_subscriptions(load) || (load_outstanding(load) == 0 && !awaits_others));
}

static bool has_stalled(const struct loop *loop) {
    const struct options *options = loop->load->options;
    return loop->load->now - loop->heard_at >
           options->stall_seconds * MICROSECONDS + options->delay_max_ms * 1000;
}

static bool should_stop(const struct loop *loop) {
    const struct load *load = loop->load;
    const struct options *options = load->options;
    if (options->seconds > 0 && load->now - load->started_at >= options->seconds * MICROSECONDS)
        return true;
    if (load->tally.damaged > 0 ||
        (options->consumers > 0 && !has_subscriptions(load) && options->producer_messages == 0))
        return true;
    bool waits_for_nothing = options->producers == 0 && load->backlog == 0 &&
                             (options->consumer_messages == 0 || load->tally.received == 0);
    return (publishing_is_over(load) && all_has_arrived(load)) ||
           (has_stalled(loop) && !waits_for_nothing);
}

/* A run with no producers leaves what it had no time for. */
static void wait_for_the_rest(struct loop *loop) {
    struct load *load = loop->load;
    load->publishing_stopped = true;
    while (!loop->failed && load->options->producers > 0 && load->tally.damaged == 0 &&
           !(publishing_is_over(load) && all_has_arrived(load)) && !has_stalled(loop))
        turn(loop);
    if (!publishing_is_over(load) || (load_unconfirmed(load) > 0 && load->tally.damaged == 0))
        for (size_t i = 0; !loop->failed && i < load->options->producers; i++)
            client_fail(load->producers[i].client, load->blocked
                                                       ? "the broker keeps publishers blocked"
                                                       : "the broker stopped taking messages");
    for (size_t i = 0; i < load->options->consumers; i++)
        consumer_cancel(&load->consumers[i]);
    loop->heard_at = load->now;
    while (!loop->failed && has_subscriptions(load) && !has_stalled(loop))
        turn(loop);
}

void load_run(struct load *load, const volatile sig_atomic_t *interrupted) {
    struct loop loop = {.load = load,
                        .socket_count = load->options->producers + load->options->consumers};
    loop.sockets = must_calloc(loop.socket_count, sizeof *loop.sockets);
    for (size_t i = 0; i < loop.socket_count; i++)
        loop.sockets[i].fd = client_fd(client_at(load, i));
    prctl(PR_SET_TIMERSLACK, 1000); /* nanoseconds, for even pacing */
    read_clock(load);
    load->started_at = loop.heard_at = loop.progress.at = load->now;
    while (!loop.failed && !*interrupted && !should_stop(&loop))
        turn(&loop);
    load->measured = load->tally;
    load->measured_us = load->now - load->started_at;
    wait_for_the_rest(&loop);
    free(loop.sockets);
}
