/* Rates, as the change since a sample that is one to two periods old. It reads no clock: its owner
 * takes a round of samples every RATES_PERIOD_MS while anything moves. A round may take a while,
 * and rates can be read in the middle of one. */
#pragma once

#include <jansson.h>

#include "base/bytes.h"

enum { RATES_PERIOD_MS = 5000, SERIES_SIZE_MAX = 12 };

struct rates;

/* Values that are always sampled together. Those after the last have no name. */
struct series {
    uint64_t key;
    bool levels; /* they may fall; otherwise they count up from zero */
    struct {
        const char *name;
        uint64_t value;
    } values[SERIES_SIZE_MAX];
};

struct rates *rates_new(void);
void rates_free(struct rates *rates);

/* Begins a period after a time in which nothing moved, so that this time thins no rate. */
void rates_resume(struct rates *rates, uint64_t now_ms);
void rates_begin_round(struct rates *rates, uint64_t now_ms);
/* Returns whether the series has moved since the last round. */
bool rates_sample(struct rates *rates, const struct series *series, uint64_t now_ms);
/* Forgets the series that the round left out, looking at up to `count`. Call it until it is true.
 */
bool rates_end_round(struct rates *rates, size_t count);

/* Per second; 0 if the series has no value of that name. */
double rates_find(const struct rates *rates, const struct series *series, const char *name,
                  uint64_t now_ms);
/* Adds each value to NAME in `object`, and its rate to NAME_details.rate. */
void rates_add(const struct rates *rates, const struct series *series, uint64_t now_ms,
               json_t *object);
