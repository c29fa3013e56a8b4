/* Collections of entries. A zeroed one is empty. */
#pragma once

#include "base/heap.h"
#include "server/broker/engine/entry.h"

/* In the order of their coming. */
struct entry_ring {
    struct entry **items;
    size_t first, count;
    size_t capacity; /* a power of two */
};

static inline struct entry *ring_at(const struct entry_ring *ring, size_t index) {
    return ring->items[(ring->first + index) & (ring->capacity - 1)];
}

void ring_push(struct entry_ring *ring, struct entry *entry);
struct entry *ring_pop_first(struct entry_ring *ring);
struct entry *ring_pop_last(struct entry_ring *ring);
/* Frees the entries too. */
void ring_free(struct entry_ring *ring);

/* A heap of entries is ordered by sequence number. */
static inline struct entry *entry_heap_at(const struct heap *heap, size_t index) {
    return heap->items[index].value;
}

void entry_heap_push(struct heap *heap, struct entry *entry);
struct entry *entry_heap_pop(struct heap *heap);
/* Takes out and frees those that have ended. */
void entry_heap_sweep(struct heap *heap);
/* Frees the entries too. */
void entry_heap_free(struct heap *heap);

struct holding {
    uint64_t tag, since;
    struct entry *entry; /* NULL once it is settled */
    struct consumer *consumer;
};

/* A channel's unacked deliveries, by tag. Settled ones leave gaps until their room is needed. */
struct ledger {
    struct holding *items;
    size_t first, end, capacity;
    size_t count;
};

/* Tags must grow. This alone moves the other holdings. */
void ledger_add(struct ledger *ledger, struct holding holding);
/* The index of the first holding, settled or not, whose tag is at least `tag`; or `end`. */
size_t ledger_seek(const struct ledger *ledger, uint64_t tag);
/* NULL unless it is unacked. */
struct holding *ledger_find(const struct ledger *ledger, uint64_t tag);
void ledger_remove(struct ledger *ledger, struct holding *holding);
/* Gives back the memory of a large ledger that is empty now. */
void ledger_trim(struct ledger *ledger);
