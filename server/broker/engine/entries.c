#include "server/broker/engine/entries.h"

#include <stdlib.h>

#include "base/memory.h"

/* A collection with room for more than this gives its memory back when it empties. */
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

struct entry *entry_heap_pop(struct heap *heap) {
    return heap_remove(heap, 0, NULL);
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

static void close_gaps(struct ledger *ledger) {
    size_t kept = 0;
    for (size_t i = ledger->first; i < ledger->end; i++)
        if (ledger->items[i].entry != NULL)
            ledger->items[kept++] = ledger->items[i];
    ledger->first = 0;
    ledger->end = kept;
}

void ledger_add(struct ledger *ledger, struct holding holding) {
    if (ledger->end == ledger->capacity && ledger->count <= ledger->capacity / 2)
        close_gaps(ledger);
    ledger->items =
        array_grow(ledger->items, ledger->end, &ledger->capacity, sizeof *ledger->items);
    ledger->items[ledger->end++] = holding;
    ledger->count++;
}

size_t ledger_seek(const struct ledger *ledger, uint64_t tag) {
    size_t low = ledger->first;
    size_t high = ledger->end;
    if (low == high || tag <= ledger->items[low].tag)
        return low;
    /* Where no gap has been closed, a tag tells its own index. */
    uint64_t distance = tag - ledger->items[low].tag;
    if (distance < high - low && ledger->items[low + distance].tag == tag)
        return low + distance;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ledger->items[middle].tag < tag)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct holding *ledger_find(const struct ledger *ledger, uint64_t tag) {
    size_t at = ledger_seek(ledger, tag);
    bool found =
        at < ledger->end && ledger->items[at].tag == tag && ledger->items[at].entry != NULL;
    return found ? &ledger->items[at] : NULL;
}

void ledger_remove(struct ledger *ledger, struct holding *holding) {
    holding->entry = NULL;
    ledger->count--;
    while (ledger->first < ledger->end && ledger->items[ledger->first].entry == NULL)
        ledger->first++;
}

void ledger_trim(struct ledger *ledger) {
    if (ledger->count > 0 || ledger->capacity <= CAPACITY_KEPT)
        return;
    free(ledger->items);
    *ledger = (struct ledger){0};
}
