/* Blocks that are freed together. A zeroed pool is empty. */
#pragma once

#include "base/bytes.h"

struct pool {
    void **blocks;
    size_t count, capacity;
};

/* Takes over `block`, which came from malloc, and returns it. */
void *pool_keep(struct pool *pool, void *block);
struct amqp_bytes pool_keep_buffer(struct pool *pool, struct buffer buffer);
void pool_free(struct pool *pool);
