/* A binary heap of pointers, lowest key first. A zeroed one is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct heap_item {
    uint64_t key;
    void *value;
};

struct heap {
    struct heap_item *items; /* `items[0]` has the lowest key */
    size_t count, capacity;
};

/* Tells a value its new index, so that it can be removed from there later. May be NULL. */
typedef void heap_tracker(void *value, size_t index);

void heap_push(struct heap *heap, uint64_t key, void *value, heap_tracker *track);
/* Returns the value that was at `index`. A large heap gives its memory back when it empties. */
void *heap_remove(struct heap *heap, size_t index, heap_tracker *track);
void heap_change_key(struct heap *heap, size_t index, uint64_t key, heap_tracker *track);
/* Leaves it empty. The values stay the caller's. */
void heap_free(struct heap *heap);
