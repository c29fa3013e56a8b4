/* A channel's unacked deliveries, by tag. A zeroed table is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct unacked {
    uint64_t tag;
    uint64_t since : 62;         /* on the steady clock */
    uint64_t in_transaction : 1; /* it has a disposition that is not committed */
    uint64_t is_returning : 1;   /* it waits for its turn to be requeued */
    struct entry *entry;         /* NULL once it is settled */
    struct consumer *consumer;
};

/* Whether the client may still settle it. */
static inline bool unacked_is_open(const struct unacked *unacked) {
    return unacked->entry != NULL && !unacked->in_transaction && !unacked->is_returning;
}

/* Settled deliveries leave gaps until their room is needed. */
struct unacked_table {
    struct unacked *items;
    size_t first, end, capacity;
    size_t count;
};

/* Tags must grow. This alone moves the other items. */
void unacked_table_add(struct unacked_table *table, struct unacked unacked);
/* The index of the first item, settled or not, whose tag is at least `tag`; or `end`. */
size_t unacked_table_seek(const struct unacked_table *table, uint64_t tag);
/* NULL unless it is unacked. */
struct unacked *unacked_table_find(const struct unacked_table *table, uint64_t tag);
void unacked_table_remove(struct unacked_table *table, struct unacked *unacked);
/* Gives back the memory of a large table that is empty now. */
void unacked_table_trim(struct unacked_table *table);
