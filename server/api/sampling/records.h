/* What is remembered about things from one round of samples to the next. Nobody says when a thing
 * has gone, so a record lasts only while each round keeps it. A zeroed set is empty. */
#pragma once

#include "base/name_index.h"

/* The first member of whatever is remembered. */
struct record {
    struct name_entry entry;
    uint64_t key;
    bool kept;
};

struct records {
    struct name_index index;
    struct name_cursor sweep;
    bool sweeping;
};

/* Zeroed, and of `size` bytes in all. */
void *records_add(struct records *records, uint64_t key, size_t size);
/* NULL if there is none. */
void *records_find(const struct records *records, uint64_t key);
/* Ends a round: looks at up to `count` records, and frees those that were not kept. Call it until
 * it returns true. */
bool records_sweep(struct records *records, size_t count);
void records_free(struct records *records);
