#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>

static void *checked(void *memory) {
    if (memory == NULL) {
        (void)fputs("out of memory\n", stderr);
        _Exit(EXIT_FAILURE);
    }
    return memory;
}

void *must_malloc(size_t size) {
    return checked(malloc(size > 0 ? size : 1));
}

void *must_calloc(size_t count, size_t size) {
    return checked(calloc(count > 0 ? count : 1, size > 0 ? size : 1));
}

void *must_realloc(void *memory, size_t size) {
    return checked(realloc(memory, size > 0 ? size : 1));
}
