/* A body that names its sender and proves itself whole, so that any run can check it.
 *
 *   checksum (4)  sender (3)  sequence (4)  time in microseconds (5)  filler
 *
 * Sender and sequence recur in every kibibyte, so parts of two bodies cannot pass as one. */
#pragma once

#include "base/bytes.h"

enum { STAMP_SIZE = 16, STAMP_SENDER_MASK = 0xffffff };

struct stamp {
    uint32_t sender;
    uint32_t sequence;
    uint64_t due_us; /* when it was sent, plus its delay; only the low bits are kept */
};

/* `size` is at least STAMP_SIZE. */
void stamp_write(uint8_t *body, size_t size, const struct stamp *stamp);
/* False if the body is damaged, or was never stamped. */
bool stamp_read(struct amqp_bytes body, struct stamp *stamp);
/* Negative before it is due. */
int64_t stamp_age_us(const struct stamp *stamp, uint64_t now_us);
