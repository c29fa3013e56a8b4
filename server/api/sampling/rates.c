#include "server/api/sampling/rates.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "server/api/sampling/records.h"

enum { SHORTEST_WINDOW_MS = 1000 };

struct pair {
    uint64_t older, newer;
};

/* Counters that are all zero need none. */
struct history {
    struct record record;
    struct pair at_ms;
    struct pair samples[];
};

struct rates {
    struct records histories;
    uint64_t resumed_ms, round_ms;
    uint64_t zero_ms; /* when the counters that have no history were last known to be zero */
};

struct rates *rates_new(void) {
    return must_calloc(1, sizeof(struct rates));
}

void rates_free(struct rates *rates) {
    records_free(&rates->histories);
    free(rates);
}

void rates_resume(struct rates *rates, uint64_t now_ms) {
    rates->resumed_ms = now_ms;
}

void rates_begin_round(struct rates *rates, uint64_t now_ms) {
    rates->round_ms = now_ms;
}

bool rates_end_round(struct rates *rates, size_t count) {
    rates->zero_ms = rates->round_ms;
    return records_sweep(&rates->histories, count);
}

static size_t size_of(const struct series *series) {
    size_t size = 0;
    while (size < SERIES_SIZE_MAX && series->values[size].name != NULL)
        size++;
    return size;
}

/* A level is unknown before its first sample. */
static struct history *add_history(struct rates *rates, const struct series *series,
                                   uint64_t now_ms) {
    size_t size = size_of(series);
    struct history *history =
        records_add(&rates->histories, series->key, sizeof *history + size * sizeof(struct pair));
    history->at_ms.newer = series->levels ? now_ms : rates->zero_ms;
    for (size_t i = 0; i < size && series->levels; i++)
        history->samples[i].newer = series->values[i].value;
    return history;
}

bool rates_sample(struct rates *rates, const struct series *series, uint64_t now_ms) {
    size_t size = size_of(series);
    bool needed = series->levels, moved = false;
    for (size_t i = 0; i < size; i++)
        needed = needed || series->values[i].value > 0;
    if (!needed)
        return false;
    struct history *history = records_find(&rates->histories, series->key);
    if (history == NULL)
        history = add_history(rates, series, now_ms);
    history->record.kept = true;
    history->at_ms = (struct pair){history->at_ms.newer, now_ms};
    for (size_t i = 0; i < size; i++) {
        history->samples[i] = (struct pair){history->samples[i].newer, series->values[i].value};
        moved = moved || history->samples[i].older != history->samples[i].newer;
    }
    return moved;
}

static double rate_of(const struct rates *rates, const struct history *history,
                      const struct series *series, size_t index, uint64_t now_ms) {
    uint64_t since_ms =
        max_u64(history != NULL ? history->at_ms.older : rates->zero_ms, rates->resumed_ms);
    uint64_t value = series->values[index].value;
    uint64_t before = history != NULL ? history->samples[index].older : series->levels ? value : 0;
    /* A vhost's sums fall when one of its queues goes. */
    double change = value < before && !series->levels ? 0 : (double)value - (double)before;
    return change * 1000 / (double)max_u64(now_ms - since_ms, SHORTEST_WINDOW_MS);
}

double rates_find(const struct rates *rates, const struct series *series, const char *name,
                  uint64_t now_ms) {
    for (size_t i = 0, size = size_of(series); i < size; i++) {
        if (strcmp(series->values[i].name, name) == 0)
            return rate_of(rates, records_find(&rates->histories, series->key), series, i, now_ms);
    }
    return 0;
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
    const struct history *history = records_find(&rates->histories, series->key);
    for (size_t i = 0, size = size_of(series); i < size; i++)
        add_value(object, series->values[i].name, series->values[i].value,
                  rate_of(rates, history, series, i, now_ms));
}
