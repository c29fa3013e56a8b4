/* Timers, driven at random beside a plain array. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/timers.h"

#include <cmocka.h>

enum { TIMER_COUNT = 50 };

static unsigned short chance[3];

static size_t below(size_t bound) {
    return (size_t)nrand48(chance) % bound;
}

static struct timer alarms[TIMER_COUNT];
static uint64_t due[TIMER_COUNT]; /* UINT64_MAX when it is not set */
static uint64_t now;

static uint64_t earliest(void) {
    uint64_t time = UINT64_MAX;
    for (size_t i = 0; i < TIMER_COUNT; i++)
        time = min_u64(time, due[i]);
    return time;
}

static void ring_alarm(struct timer *timer) {
    assert_int_equal(due[timer - alarms], earliest());
    assert_true(earliest() <= now);
    due[timer - alarms] = UINT64_MAX;
}

static void timers_fire_in_order_by_the_earliest_time_asked_for(void **state) {
    (void)state;
    struct timers timers = {0};
    for (size_t i = 0; i < TIMER_COUNT; i++) {
        alarms[i].fire = ring_alarm;
        due[i] = UINT64_MAX;
    }
    for (now = 0; now < 5000; now++) {
        size_t i = below(TIMER_COUNT);
        uint64_t at = below(20) == 0 ? UINT64_MAX : now + below(200);
        timer_fire_by(&timers, &alarms[i], at);
        due[i] = min_u64(due[i], at);
        if (below(4) == 0) {
            i = below(TIMER_COUNT);
            timer_cancel(&timers, &alarms[i]);
            due[i] = UINT64_MAX;
        }
        if (below(10) == 0) {
            timers_fire(&timers, now);
            assert_true(earliest() > now);
        }
        assert_int_equal(timers_next(&timers), earliest());
    }
    timers_free(&timers);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timers_fire_in_order_by_the_earliest_time_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
