/* Borrowed bytes, a cursor to read them and a buffer to write them. Numbers are big-endian. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Not owned, and not terminated. `data` may be NULL when `size` is 0. */
struct amqp_bytes {
    const uint8_t *data;
    size_t size;
};

/* The arguments of a "%.*s". */
#define BYTES_ARGS(bytes) (int)(bytes).size, (bytes).size > 0 ? (const char *)(bytes).data : ""

static inline struct amqp_bytes bytes_of(const char *text) {
    return (struct amqp_bytes){(const uint8_t *)text, strlen(text)};
}

static inline bool bytes_equal(struct amqp_bytes a, struct amqp_bytes b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* In the order of a dictionary, as memcmp answers. */
static inline int bytes_compare(struct amqp_bytes a, struct amqp_bytes b) {
    size_t shared = a.size < b.size ? a.size : b.size;
    int order = shared > 0 ? memcmp(a.data, b.data, shared) : 0;
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

static inline bool bytes_are(struct amqp_bytes bytes, const char *text) {
    return bytes_equal(bytes, bytes_of(text));
}

/* `words` are separated by spaces. */
bool word_is_among(struct amqp_bytes word, const char *words);

static inline bool bytes_start_with(struct amqp_bytes bytes, struct amqp_bytes prefix) {
    return bytes.size >= prefix.size &&
           bytes_equal((struct amqp_bytes){bytes.data, prefix.size}, prefix);
}

/* An owned copy, followed by a NUL that `size` does not count. Release it with bytes_free. */
struct amqp_bytes bytes_copy(struct amqp_bytes bytes);
void bytes_free(struct amqp_bytes bytes);

/* An overrun is sticky and later reads yield zero, so one check can end a decoder. */
struct cursor {
    const uint8_t *next;
    size_t left;
    bool overrun;
};

static inline struct cursor cursor_over(struct amqp_bytes bytes) {
    return (struct cursor){.next = bytes.data, .left = bytes.size};
}

/* Whether exactly the given bytes were read. */
static inline bool cursor_done(const struct cursor *cursor) {
    return !cursor->overrun && cursor->left == 0;
}

static inline struct amqp_bytes take_bytes(struct cursor *cursor, size_t size) {
    if (cursor->overrun || size > cursor->left) {
        cursor->overrun = true;
        return (struct amqp_bytes){0};
    }
    struct amqp_bytes taken = {cursor->next, size};
    if (size > 0)
        cursor->next += size;
    cursor->left -= size;
    return taken;
}

static inline struct amqp_bytes take_up_to(struct cursor *cursor, size_t size) {
    return take_bytes(cursor, size < cursor->left ? size : cursor->left);
}

/* Only with a constant size is this one load. */
static inline __attribute__((always_inline)) uint64_t take_number(struct cursor *cursor,
                                                                  size_t size) {
    struct amqp_bytes taken = take_bytes(cursor, size);
    uint64_t number = 0;
    if (taken.size > 0)
        memcpy((uint8_t *)&number + sizeof number - size, taken.data, size);
    return be64toh(number);
}

static inline uint8_t take_u8(struct cursor *cursor) {
    struct amqp_bytes taken = take_bytes(cursor, 1);
    return taken.size > 0 ? *taken.data : 0;
}

static inline uint16_t take_u16(struct cursor *cursor) {
    return (uint16_t)take_number(cursor, 2);
}

static inline uint32_t take_u32(struct cursor *cursor) {
    return (uint32_t)take_number(cursor, 4);
}

static inline uint64_t take_u64(struct cursor *cursor) {
    return take_number(cursor, 8);
}

static inline struct amqp_bytes take_short_string(struct cursor *cursor) {
    return take_bytes(cursor, take_u8(cursor));
}

static inline struct amqp_bytes take_long_string(struct cursor *cursor) {
    return take_bytes(cursor, take_u32(cursor));
}

/* Grows as it is written. A zeroed buffer is empty. */
struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

/* Makes room for `size` more bytes, which moves `data`. */
void buffer_reserve(struct buffer *buffer, size_t size);
/* Leaves the buffer empty and usable. */
void buffer_free(struct buffer *buffer);

static inline struct amqp_bytes buffer_bytes(const struct buffer *buffer) {
    return (struct amqp_bytes){buffer->data, buffer->size};
}

/* Appends `size` bytes, at least one, for the caller to fill. */
static inline uint8_t *buffer_extend(struct buffer *buffer, size_t size) {
    if (buffer->data == NULL || size > buffer->capacity - buffer->size)
        buffer_reserve(buffer, size);
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

/* Writes the low `size` bytes of `number` at `at`. */
static inline void set_number(uint8_t *at, uint64_t number, size_t size) {
    uint64_t big = htobe64(number);
    memcpy(at, (const uint8_t *)&big + sizeof big - size, size);
}

static inline void put_bytes(struct buffer *buffer, struct amqp_bytes bytes) {
    if (bytes.size > 0)
        memcpy(buffer_extend(buffer, bytes.size), bytes.data, bytes.size);
}

static inline void put_u8(struct buffer *buffer, uint8_t number) {
    *buffer_extend(buffer, 1) = number;
}

static inline void put_u16(struct buffer *buffer, uint16_t number) {
    set_number(buffer_extend(buffer, 2), number, 2);
}

static inline void put_u32(struct buffer *buffer, uint32_t number) {
    set_number(buffer_extend(buffer, 4), number, 4);
}

static inline void put_u64(struct buffer *buffer, uint64_t number) {
    set_number(buffer_extend(buffer, 8), number, 8);
}

/* Cuts `text` to 255 bytes. */
static inline void put_short_string(struct buffer *buffer, struct amqp_bytes text) {
    if (text.size > UINT8_MAX)
        text.size = UINT8_MAX;
    put_u8(buffer, (uint8_t)text.size);
    put_bytes(buffer, text);
}

static inline void put_long_string(struct buffer *buffer, struct amqp_bytes text) {
    put_u32(buffer, (uint32_t)text.size);
    put_bytes(buffer, text);
}
