#include "server/api/rates.h"

#include <event2/event.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <uthash.h>

#include "base/memory.h"

enum {
    WINDOW_MS = 5000,
    SHORTEST_WINDOW_MS = 1000,
    SWEEP_EVERY_S = 600,
};

struct history {
    uint64_t key;
    UT_hash_handle hh;
    int64_t older_ms, newer_ms;
    bool guessed; /* the older sample was never taken: it stands for the start */
    bool asked;   /* since the last sweep */
    struct {
        uint64_t older, newer;
    } samples[];
};

struct rates {
    struct history *histories;
    struct event *sweeper; /* pending only while there are histories */
};

static void plan_sweep(struct rates *rates) {
    if (rates->histories != NULL && !evtimer_pending(rates->sweeper, NULL))
        evtimer_add(rates->sweeper, &(struct timeval){.tv_sec = SWEEP_EVERY_S});
}

static void forget_unasked(struct rates *rates) {
    struct history *next = rates->histories;
    HASH_CLEAR(hh, rates->histories);
    while (next != NULL) {
        struct history *history = next;
        next = history->hh.next;
        if (history->asked) {
            history->asked = false;
            HASH_ADD(hh, rates->histories, key, sizeof history->key, history);
        } else {
            free(history);
        }
    }
}

static void sweep(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    (void)what;
    forget_unasked(context);
    plan_sweep(context);
}

struct rates *rates_new(struct event_base *base) {
    struct rates *rates = must_calloc(1, sizeof *rates);
    rates->sweeper = evtimer_new(base, sweep, rates);
    return rates;
}

void rates_free(struct rates *rates) {
    while (rates->histories != NULL)
        forget_unasked(rates);
    event_free(rates->sweeper);
    free(rates);
}

static struct history *history_of(struct rates *rates, const struct series *series,
                                  const struct statistic *stats, size_t count) {
    struct history *history;
    HASH_FIND(hh, rates->histories, &series->key, sizeof series->key, history);
    if (history != NULL)
        return history;
    history = must_calloc(1, sizeof *history + count * sizeof history->samples[0]);
    history->key = series->key;
    history->newer_ms = (int64_t)series->now_ms;
    history->older_ms = history->newer_ms - (int64_t)series->age_ms;
    history->guessed = true;
    for (size_t i = 0; i < count; i++) {
        history->samples[i].older = series->levels ? stats[i].value : 0;
        history->samples[i].newer = stats[i].value;
    }
    HASH_ADD(hh, rates->histories, key, sizeof history->key, history);
    plan_sweep(rates);
    return history;
}

static void take_sample(struct history *history, int64_t now_ms, const struct statistic *stats,
                        size_t count) {
    history->older_ms = history->newer_ms;
    history->newer_ms = now_ms;
    history->guessed = false;
    for (size_t i = 0; i < count; i++) {
        history->samples[i].older = history->samples[i].newer;
        history->samples[i].newer = stats[i].value;
    }
}

void rates_put(struct rates *rates, const struct series *series, const struct statistic *stats,
               size_t count, json_t *object) {
    struct history *history = history_of(rates, series, stats, count);
    int64_t now_ms = (int64_t)series->now_ms;
    history->asked = true;
    if (now_ms - history->newer_ms >= (history->guessed ? SHORTEST_WINDOW_MS : WINDOW_MS))
        take_sample(history, now_ms, stats, count);

    double seconds = fmax((double)(now_ms - history->older_ms), SHORTEST_WINDOW_MS) / 1000;
    for (size_t i = 0; i < count; i++) {
        double change = (double)stats[i].value - (double)history->samples[i].older;
        /* A vhost's sums fall when one of its queues goes. */
        if (change < 0 && !series->levels)
            change = 0;
        json_t *details = json_object();
        json_object_set_new_nocheck(details, "rate",
                                    json_real(round(change / seconds * 1e3) / 1e3));
        char key[64];
        snprintf(key, sizeof key, "%s_details", stats[i].name);
        json_object_set_new_nocheck(object, stats[i].name,
                                    json_integer((json_int_t)stats[i].value));
        json_object_set_new_nocheck(object, key, details);
    }
}
