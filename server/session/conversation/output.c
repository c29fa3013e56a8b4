#include "server/session/conversation/output.h"

#include <stdlib.h>

#include "base/memory.h"
#include "protocol/frame.h"

/* Below this, a copy costs less than a vector of its own. */
enum { SPLICED_BODY_MIN = 16 * 1024 };
/* Of all the buffers of a pool together. */
enum { POOL_CAPACITY_MAX = 4 << 20 };

/* One body frame's payload. */
struct splice {
    size_t at; /* it goes before this byte of the buffer */
    struct amqp_bytes bytes;
    struct message *message;
};

void output_put_content(struct output *output, uint16_t channel, struct message *message,
                        struct amqp_bytes properties, uint32_t frame_max) {
    if (message->body.size < SPLICED_BODY_MIN) {
        put_content(&output->bytes, channel, properties, message->body, frame_max);
        return;
    }
    put_content_header(&output->bytes, channel, message->body.size, properties);
    for (struct cursor rest = cursor_over(message->body); rest.left > 0;) {
        struct amqp_bytes payload = take_up_to(&rest, frame_max - AMQP_FRAME_OVERHEAD);
        put_frame_prefix(&output->bytes, AMQP_FRAME_BODY, channel, payload.size);
        output->splices = array_grow(output->splices, output->splice_count,
                                     &output->splice_capacity, sizeof *output->splices);
        output->splices[output->splice_count++] =
            (struct splice){output->bytes.size, payload, message_retain(message)};
        put_u8(&output->bytes, AMQP_FRAME_END);
    }
    output->spliced_size += message->body.size;
}

/* Where the buffer's bytes before that splice end. */
static size_t end_before(const struct output *output, size_t splice) {
    return splice < output->splice_count ? output->splices[splice].at : output->bytes.size;
}

size_t output_gather(const struct output *output, struct iovec *vectors, size_t count) {
    size_t used = 0, start = output->sent;
    for (size_t i = output->first_splice; i <= output->splice_count && used < count; i++) {
        size_t end = end_before(output, i);
        if (end > start)
            vectors[used++] = (struct iovec){output->bytes.data + start, end - start};
        start = end;
        if (i < output->splice_count && used < count) {
            struct amqp_bytes bytes = output->splices[i].bytes;
            vectors[used++] = (struct iovec){(void *)bytes.data, bytes.size};
        }
    }
    return used;
}

/* Moves what is unsent to the front. */
static void compact(struct output *output) {
    output->bytes.size -= output->sent;
    memmove(output->bytes.data, output->bytes.data + output->sent, output->bytes.size);
    output->splice_count -= output->first_splice;
    for (size_t i = 0; i < output->splice_count; i++) {
        output->splices[i] = output->splices[output->first_splice + i];
        output->splices[i].at -= output->sent;
    }
    output->sent = output->first_splice = 0;
}

void output_advance(struct output *output, size_t size) {
    while (size > 0) {
        size_t step = end_before(output, output->first_splice) - output->sent;
        if (step > 0) {
            step = step < size ? step : size;
            output->sent += step;
        } else {
            struct splice *splice = &output->splices[output->first_splice];
            step = splice->bytes.size < size ? splice->bytes.size : size;
            splice->bytes.data += step;
            splice->bytes.size -= step;
            output->spliced_size -= step;
            if (splice->bytes.size == 0) {
                message_release(splice->message);
                output->first_splice++;
            }
        }
        size -= step;
    }
    if (output->sent > output->bytes.size / 2)
        compact(output);
}

void output_free(struct output *output) {
    for (size_t i = output->first_splice; i < output->splice_count; i++)
        message_release(output->splices[i].message);
    free(output->splices);
    buffer_free(&output->bytes);
    *output = (struct output){0};
}

void output_acquire(struct output *output, struct output_pool *pool) {
    if (pool->count > 0)
        output->bytes = pool->buffers[--pool->count];
}

void output_release(struct output *output, struct output_pool *pool) {
    struct buffer *buffer = &output->bytes;
    size_t capacity = buffer->capacity;
    for (size_t i = 0; i < pool->count; i++)
        capacity += pool->buffers[i].capacity;
    if (buffer->data != NULL && pool->count < OUTPUT_POOL_SIZE && capacity <= POOL_CAPACITY_MAX) {
        pool->buffers[pool->count++] =
            (struct buffer){.data = buffer->data, .capacity = buffer->capacity};
        *buffer = (struct buffer){0};
    }
    output_free(output);
}

void output_pool_free(struct output_pool *pool) {
    while (pool->count > 0)
        buffer_free(&pool->buffers[--pool->count]);
}
