#include "server/api/rates.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <uthash.h>

#include "base/memory.h"

enum { SHORTEST_WINDOW_MS = 1000 };

/* Counters that are all zero need none. */
struct history {
    uint64_t key;
    UT_hash_handle hh;
    uint64_t round;    /* of the newer sample */
    uint64_t first_ms; /* for levels, which are unknown before their first sample */
    struct {
        uint64_t older, newer;
    } samples[];
};

struct rates {
    struct history *histories;
    uint64_t round, older_ms, newer_ms;
    size_t sampled_count; /* in this round */
};

struct rates *rates_new(void) {
    return must_calloc(1, sizeof(struct rates));
}

static void forget_before(struct rates *rates, uint64_t round) {
    struct history *next = rates->histories;
    HASH_CLEAR(hh, rates->histories);
    while (next != NULL) {
        struct history *history = next;
        next = history->hh.next;
        if (history->round >= round)
            HASH_ADD(hh, rates->histories, key, sizeof history->key, history);
        else
            free(history);
    }
}

void rates_free(struct rates *rates) {
    forget_before(rates, UINT64_MAX);
    free(rates);
}

void rates_resume(struct rates *rates, uint64_t now_ms) {
    rates->older_ms = rates->newer_ms = now_ms;
}

void rates_tick(struct rates *rates, uint64_t now_ms) {
    if (rates->sampled_count < HASH_COUNT(rates->histories))
        forget_before(rates, rates->round);
    rates->sampled_count = 0;
    rates->round++;
    rates->older_ms = rates->newer_ms;
    rates->newer_ms = now_ms;
}

static struct history *find_history(const struct rates *rates, uint64_t key) {
    struct history *history;
    HASH_FIND(hh, rates->histories, &key, sizeof key, history);
    return history;
}

static size_t size_of(const struct series *series) {
    size_t size = 0;
    while (size < SERIES_SIZE_MAX && series->values[size].name != NULL)
        size++;
    return size;
}

static struct history *add_history(struct rates *rates, const struct series *series, size_t size) {
    struct history *history = must_calloc(1, sizeof *history + size * sizeof history->samples[0]);
    history->key = series->key;
    history->first_ms = series->levels ? rates->newer_ms : 0;
    for (size_t i = 0; i < size && series->levels; i++)
        history->samples[i].newer = series->values[i].value;
    HASH_ADD(hh, rates->histories, key, sizeof history->key, history);
    return history;
}

bool rates_sample(struct rates *rates, const struct series *series) {
    size_t size = size_of(series);
    bool needed = series->levels, moved = false;
    for (size_t i = 0; i < size; i++)
        needed = needed || series->values[i].value > 0;
    if (!needed)
        return false;
    struct history *history = find_history(rates, series->key);
    if (history == NULL)
        history = add_history(rates, series, size);
    history->round = rates->round;
    rates->sampled_count++;
    for (size_t i = 0; i < size; i++) {
        history->samples[i].older = history->samples[i].newer;
        history->samples[i].newer = series->values[i].value;
        moved = moved || history->samples[i].older != history->samples[i].newer;
    }
    return moved;
}

static void add_value(json_t *object, const char *name, uint64_t value, double rate) {
    char key[64];
    snprintf(key, sizeof key, "%s_details", name);
    value += (uint64_t)json_integer_value(json_object_get(object, name));
    rate += json_real_value(json_object_get(json_object_get(object, key), "rate"));
    json_t *details = json_object();
    json_object_set_new_nocheck(details, "rate", json_real(round(rate * 1e3) / 1e3));
    json_object_set_new_nocheck(object, name, json_integer((json_int_t)value));
    json_object_set_new_nocheck(object, key, details);
}

void rates_add(const struct rates *rates, const struct series *series, uint64_t now_ms,
               json_t *object) {
    const struct history *history = find_history(rates, series->key);
    if (history != NULL && history->round != rates->round)
        history = NULL;
    uint64_t since_ms =
        history != NULL ? max_u64(rates->older_ms, history->first_ms) : rates->newer_ms;
    double seconds = (double)max_u64(now_ms - since_ms, SHORTEST_WINDOW_MS) / 1000;
    for (size_t i = 0, size = size_of(series); i < size; i++) {
        uint64_t value = series->values[i].value;
        uint64_t before = history != NULL ? history->samples[i].older : series->levels ? value : 0;
        /* A vhost's sums fall when one of its queues goes. */
        double change = value < before && !series->levels ? 0 : (double)value - (double)before;
        add_value(object, series->values[i].name, value, change / seconds);
    }
}
