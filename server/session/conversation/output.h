/* A connection's unsent bytes. Frames are encoded straight into `bytes`; large bodies stay in their
 * messages and are spliced in when they are sent. */
#pragma once

#include <sys/uio.h>

#include "storage/message.h"

/* A zeroed one is empty. */
struct output {
    struct buffer bytes;
    size_t sent; /* of `bytes` */
    struct splice *splices;
    size_t first_splice, splice_count, splice_capacity;
    size_t spliced_size; /* unsent */
};

static inline size_t output_size(const struct output *output) {
    return output->bytes.size - output->sent + output->spliced_size;
}

/* Appends a content header with `properties`, and the body of `message`, which it may retain. */
void output_put_content(struct output *output, uint16_t channel, struct message *message,
                        struct amqp_bytes properties, uint32_t frame_max);
/* Returns how many of the `count` vectors it filled. */
size_t output_gather(const struct output *output, struct iovec *vectors, size_t count);
/* Forgets the first `size` bytes. */
void output_advance(struct output *output, size_t size);
void output_free(struct output *output);

enum { OUTPUT_POOL_SIZE = 8 };

/* Emptied buffers, so that busy connections share a few and idle ones have none. A zeroed one is
 * empty. */
struct output_pool {
    struct buffer buffers[OUTPUT_POOL_SIZE];
    size_t count;
};

/* Gives an output that has no buffer one from the pool, if there is any. */
void output_acquire(struct output *output, struct output_pool *pool);
/* Like output_free, but the pool may keep the buffer. */
void output_release(struct output *output, struct output_pool *pool);
void output_pool_free(struct output_pool *pool);
