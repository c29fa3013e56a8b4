/* Allocation that cannot fail. Everything a client can grow has a limit, so running out of memory
 * means that the machine has; the process then ends with one line, which the store survives. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ARRAY_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

static inline uint64_t min_u64(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

void *must_malloc(size_t size) __attribute__((returns_nonnull, malloc));
void *must_calloc(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
void *must_realloc(void *memory, size_t size) __attribute__((returns_nonnull));

/* Returns `items`, or a larger copy, with room for one more than `count`. */
static inline void *array_grow(void *items, size_t count, size_t *capacity, size_t item_size) {
    if (count < *capacity)
        return items;
    *capacity = *capacity == 0 ? 4 : *capacity * 2;
    return must_realloc(items, *capacity * item_size);
}
