/* The times of a queue's unacked deliveries, driven at random beside a plain array. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>

#include "server/broker/channel/unacked_times.h"

#include <cmocka.h>

enum { STEP_COUNT = 8000, HELD_MAX = 600 };

static unsigned short chance[3];

static size_t below(size_t bound) {
    return (size_t)nrand48(chance) % bound;
}

/* It fills and empties in turn, and many deliveries share a millisecond. */
static void the_oldest_is_right_whatever_the_order_of_acks(void **state) {
    (void)state;
    struct unacked_times times = {0};
    uint64_t held[HELD_MAX];
    size_t count = 0;
    uint64_t now = 0;
    for (size_t step = 0; step < STEP_COUNT; step++) {
        now += below(2);
        bool is_filling = step / 1000 % 2 == 0;
        if (count == 0 || (count < HELD_MAX && below(5) < (is_filling ? 4U : 1U))) {
            unacked_times_add(&times, now);
            held[count++] = now;
        } else {
            size_t acked = below(count);
            unacked_times_remove(&times, held[acked]);
            held[acked] = held[--count];
        }
        uint64_t oldest = UINT64_MAX;
        for (size_t i = 0; i < count; i++)
            oldest = held[i] < oldest ? held[i] : oldest;
        assert_int_equal(unacked_times_oldest(&times), oldest);
    }
    unacked_times_free(&times);
}

static void one_stuck_delivery_does_not_make_it_grow(void **state) {
    (void)state;
    struct unacked_times times = {0};
    unacked_times_add(&times, 1);
    for (uint64_t now = 2; now < STEP_COUNT; now++) {
        unacked_times_add(&times, now);
        unacked_times_remove(&times, now);
    }
    assert_in_range(times.capacity, 2, 8);
    assert_int_equal(unacked_times_oldest(&times), 1);
    unacked_times_free(&times);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_oldest_is_right_whatever_the_order_of_acks),
        cmocka_unit_test(one_stuck_delivery_does_not_make_it_grow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
