/* One run of wqperf: its connections and what they have counted. All on one thread. */
#pragma once

#include <signal.h>

#include "tools/common/client.h"
#include "tools/wqperf/histogram.h"
#include "tools/wqperf/options.h"

enum { MICROSECONDS = 1000 * 1000 };

struct tally {
    uint64_t sent, confirmed, nacked, returned;
    uint64_t received; /* duplicates included */
    uint64_t duplicates, damaged, early;
};

struct producer {
    struct client *client;
    uint32_t sender;
    uint64_t sent;
    uint64_t oldest_unconfirmed;
    uint64_t *sent_at; /* a ring as long as the confirm window; 0 once confirmed */
    size_t queue;      /* where its next message goes */
    struct buffer publish_frame;
    struct buffer arrived; /* a bit for each message that it sent */
};

struct consumer {
    struct client *client;
    uint64_t received;
    uint64_t last_tag, unacked;
    size_t subscriptions; /* those that the broker has not yet confirmed cancelled */
    bool cancelled;
};

struct load {
    const struct options *options;
    struct client *control; /* declares, counts and deletes */
    struct amqp_bytes *queues;
    size_t queue_count;
    struct amqp_bytes exchange;
    struct producer *producers;
    struct consumer *consumers;
    uint32_t first_sender;
    uint8_t *body;
    struct buffer properties, headers;

    /* Microseconds on the monotonic clock. */
    uint64_t now, started_at;
    bool publishing_stopped, blocked;

    uint64_t backlog; /* what the queues held at the start */
    uint64_t lost;
    struct tally tally;
    struct tally measured; /* the tally when the time was up, which gives the rates */
    uint64_t measured_us;
    struct latencies delivery, recent_delivery, confirm;
};

/* Workers and queues are paired in turn until each has a partner. These give worker `index` its
 * queues: the first, and the one after `queue`, which wraps round to the first. */
static inline size_t first_queue(const struct load *load, size_t index) {
    return index % load->queue_count;
}

static inline size_t next_queue(const struct load *load, size_t queue, size_t worker_count) {
    size_t next = queue + worker_count;
    return next < load->queue_count ? next : queue % worker_count;
}

/* Messages that should be in the queues or on their way to a consumer. */
static inline uint64_t load_outstanding(const struct load *load) {
    const struct tally *tally = &load->tally;
    uint64_t in = load->backlog + tally->sent + tally->duplicates;
    uint64_t out = tally->received + tally->nacked + tally->returned;
    return in > out ? in - out : 0;
}

static inline uint64_t load_unconfirmed(const struct load *load) {
    const struct tally *tally = &load->tally;
    return load->options->confirm_window > 0 ? tally->sent - tally->confirmed - tally->nacked : 0;
}

/* Runs until a limit is reached or `*interrupted`, then waits for what is still on its way. */
void load_run(struct load *load, const volatile sig_atomic_t *interrupted);
