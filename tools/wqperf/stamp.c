#include "tools/wqperf/stamp.h"

#include <xxhash.h>

enum { CHECKSUM_SIZE = 4, SENDER_SIZE = 3, SEQUENCE_SIZE = 4, TIME_SIZE = 5, REPEAT_EVERY = 1024 };

static uint32_t checksum_of(const uint8_t *body, size_t size) {
    return (uint32_t)XXH3_64bits(body + CHECKSUM_SIZE, size - CHECKSUM_SIZE);
}

void stamp_write(uint8_t *body, size_t size, const struct stamp *stamp) {
    for (size_t at = 0; at + STAMP_SIZE <= size; at += REPEAT_EVERY) {
        set_number(body + at + CHECKSUM_SIZE, stamp->sender, SENDER_SIZE);
        set_number(body + at + CHECKSUM_SIZE + SENDER_SIZE, stamp->sequence, SEQUENCE_SIZE);
    }
    set_number(body + STAMP_SIZE - TIME_SIZE, stamp->due_us, TIME_SIZE);
    set_number(body, checksum_of(body, size), CHECKSUM_SIZE);
}

bool stamp_read(struct amqp_bytes body, struct stamp *stamp) {
    struct cursor cursor = cursor_over(body);
    uint32_t checksum = take_u32(&cursor);
    stamp->sender = (uint32_t)take_number(&cursor, SENDER_SIZE);
    stamp->sequence = take_u32(&cursor);
    stamp->due_us = take_number(&cursor, TIME_SIZE);
    return !cursor.overrun && checksum == checksum_of(body.data, body.size);
}

int64_t stamp_age_us(const struct stamp *stamp, uint64_t now_us) {
    const uint64_t half = UINT64_C(1) << (TIME_SIZE * 8 - 1);
    return (int64_t)((now_us - stamp->due_us + half) % (2 * half)) - (int64_t)half;
}
