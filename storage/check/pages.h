/* Reads a snapshot page by page, without LMDB, which trusts its file and crashes on a damaged one.
 * This checks every number before it uses it. Internal to storage/check/. */
#pragma once

#include "storage/check/snapshot.h"

/* The keys from `low` up to `high`. An empty one sets no bound. */
struct key_range {
    struct key low, high;
};

struct page_fault {
    const char *text;
    const struct key_range *keys; /* those that it concerns, or NULL */
    bool hides_items;             /* or could crash a reader */
};

struct page_visitor {
    void (*item)(void *context, struct item item);
    /* If given, the pages that the tree no longer leads to are searched for the keys that faults
     * hide. Such an item is `doubtful`, and may be out of date, if the free list is damaged too. */
    void (*stray_item)(void *context, struct item item, bool doubtful);
    void (*fault)(void *context, const struct page_fault *fault);
    void (*progress)(void *context, uint64_t done, uint64_t total);
    void *context;
};

/* Visits the items in the order of their pages, and every fault. Returns false if a fault hides
 * items. */
bool pages_walk(const struct snapshot *snapshot, const struct page_visitor *visitor);
