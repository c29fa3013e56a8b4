#include "base/bytes.h"

#include <stdlib.h>

#include "base/memory.h"

enum { BUFFER_CAPACITY_MIN = 128 };

struct amqp_bytes bytes_copy(struct amqp_bytes bytes) {
    uint8_t *copy = must_malloc(bytes.size + 1);
    if (bytes.size > 0)
        memcpy(copy, bytes.data, bytes.size);
    copy[bytes.size] = '\0';
    return (struct amqp_bytes){copy, bytes.size};
}

void bytes_free(struct amqp_bytes bytes) {
    free((void *)bytes.data);
}

void buffer_reserve(struct buffer *buffer, size_t size) {
    if (buffer->data != NULL && size <= buffer->capacity - buffer->size)
        return;
    size_t doubled = buffer->capacity == 0 ? BUFFER_CAPACITY_MIN : buffer->capacity * 2;
    size_t needed = buffer->size + size;
    buffer->capacity = needed > doubled ? needed : doubled;
    buffer->data = must_realloc(buffer->data, buffer->capacity);
}

void buffer_free(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}

bool word_is_among(struct amqp_bytes word, const char *words) {
    while (*words != '\0') {
        size_t size = strcspn(words, " ");
        if (bytes_equal(word, (struct amqp_bytes){(const uint8_t *)words, size}))
            return true;
        words += size + (words[size] == ' ');
    }
    return false;
}
