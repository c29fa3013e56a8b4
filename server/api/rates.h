/* Rates from samples that are taken only when somebody asks. docs/monitoring.md has the rule. */
#pragma once

#include <jansson.h>

#include "base/bytes.h"

struct event_base;
struct rates;

struct statistic {
    const char *name;
    uint64_t value;
};

/* Stats that are always asked for together. */
struct series {
    uint64_t key;
    bool levels;     /* they may fall; otherwise they count up from zero */
    uint64_t age_ms; /* how long they have been counting */
    uint64_t now_ms; /* on a steady clock */
};

struct rates *rates_new(struct event_base *base);
void rates_free(struct rates *rates);
/* Sets NAME and NAME_details.rate in `object` for each statistic. */
void rates_put(struct rates *rates, const struct series *series, const struct statistic *stats,
               size_t count, json_t *object);
