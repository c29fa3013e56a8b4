#include <stdlib.h>

#include "server/broker/backlog/internal.h"

/* A ring with room for more than this gives its memory back when it empties. */
enum { CAPACITY_KEPT = 4096 };

void ring_push(struct entry_ring *ring, struct entry *entry) {
    if (ring->count == ring->capacity) {
        ring->items =
            array_grow((void *)ring->items, ring->count, &ring->capacity, sizeof(struct entry *));
        memcpy((void *)(ring->items + ring->count), (void *)ring->items,
               ring->first * sizeof(struct entry *));
    }
    ring->items[(ring->first + ring->count++) & (ring->capacity - 1)] = entry;
}

static void ring_shorten(struct entry_ring *ring) {
    if (--ring->count == 0 && ring->capacity > CAPACITY_KEPT)
        ring_free(ring);
}

struct entry *ring_pop_first(struct entry_ring *ring) {
    struct entry *entry = ring_at(ring, 0);
    ring->first = (ring->first + 1) & (ring->capacity - 1);
    ring_shorten(ring);
    return entry;
}

struct entry *ring_pop_last(struct entry_ring *ring) {
    struct entry *entry = ring_at(ring, ring->count - 1);
    ring_shorten(ring);
    return entry;
}

void ring_free(struct entry_ring *ring) {
    for (size_t i = 0; i < ring->count; i++)
        entry_free(ring_at(ring, i));
    free((void *)ring->items);
    *ring = (struct entry_ring){0};
}

void entry_heap_push(struct heap *heap, struct entry *entry) {
    heap_push(heap, entry->sequence, entry, NULL);
}

void entry_heap_trim(struct heap *heap) {
    while (heap->count > 0 && entry_is(entry_heap_at(heap, 0), ENTRY_ENDED))
        entry_free(heap_remove(heap, 0, NULL));
}

struct entry *entry_heap_pop(struct heap *heap) {
    struct entry *first = heap_remove(heap, 0, NULL);
    entry_heap_trim(heap);
    return first;
}

void entry_heap_sweep(struct heap *heap) {
    size_t count = heap->count;
    heap->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct entry *entry = entry_heap_at(heap, i);
        if (entry_is(entry, ENTRY_ENDED))
            entry_free(entry);
        else
            entry_heap_push(heap, entry);
    }
}

void entry_heap_free(struct heap *heap) {
    for (size_t i = 0; i < heap->count; i++)
        entry_free(entry_heap_at(heap, i));
    heap_free(heap);
}
