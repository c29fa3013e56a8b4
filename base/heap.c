#include "base/heap.h"

#include <stdlib.h>

#include "base/memory.h"

enum { CAPACITY_KEPT = 4096 };

static void place(struct heap *heap, size_t index, struct heap_item item, heap_tracker *track) {
    heap->items[index] = item;
    if (track != NULL)
        track(item.value, index);
}

/* Puts `item` into the hole at `index`, or as far above or below it as its key demands. */
static void sift(struct heap *heap, size_t index, struct heap_item item, heap_tracker *track) {
    const struct heap_item *items = heap->items;
    for (; index > 0 && items[(index - 1) / 2].key > item.key; index = (index - 1) / 2)
        place(heap, index, items[(index - 1) / 2], track);
    for (size_t child = 2 * index + 1; child < heap->count; index = child, child = 2 * child + 1) {
        child += child + 1 < heap->count && items[child + 1].key < items[child].key;
        if (items[child].key >= item.key)
            break;
        place(heap, index, items[child], track);
    }
    place(heap, index, item, track);
}

void heap_push(struct heap *heap, uint64_t key, void *value, heap_tracker *track) {
    heap->items = array_grow(heap->items, heap->count, &heap->capacity, sizeof *heap->items);
    sift(heap, heap->count++, (struct heap_item){key, value}, track);
}

void *heap_remove(struct heap *heap, size_t index, heap_tracker *track) {
    void *value = heap->items[index].value;
    if (index < --heap->count)
        sift(heap, index, heap->items[heap->count], track);
    if (heap->count == 0 && heap->capacity > CAPACITY_KEPT)
        heap_free(heap);
    return value;
}

void heap_change_key(struct heap *heap, size_t index, uint64_t key, heap_tracker *track) {
    sift(heap, index, (struct heap_item){key, heap->items[index].value}, track);
}

void heap_free(struct heap *heap) {
    free(heap->items);
    *heap = (struct heap){0};
}
