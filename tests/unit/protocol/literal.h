/* What the tests of the codec share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>

#include "base/bytes.h"
#include "base/memory.h"

#include <cmocka.h>

/* A string literal's bytes, NULs included. */
#define BYTES(literal) ((struct amqp_bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

static inline void assert_bytes_equal(struct amqp_bytes got, struct amqp_bytes expected) {
    assert_int_equal(got.size, expected.size);
    assert_memory_equal(got.data, expected.data, got.size);
}
