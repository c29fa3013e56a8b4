#include "base/pool.h"

#include <stdlib.h>

#include "base/memory.h"

void *pool_keep(struct pool *pool, void *block) {
    pool->blocks = array_grow(pool->blocks, pool->count, &pool->capacity, sizeof *pool->blocks);
    pool->blocks[pool->count++] = block;
    return block;
}

struct amqp_bytes pool_keep_buffer(struct pool *pool, struct buffer buffer) {
    return (struct amqp_bytes){pool_keep(pool, buffer.data), buffer.size};
}

void pool_free(struct pool *pool) {
    for (size_t i = 0; i < pool->count; i++)
        free(pool->blocks[i]);
    free(pool->blocks);
    *pool = (struct pool){0};
}
