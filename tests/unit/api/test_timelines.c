#include "server/api/sampling/timelines.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { START_S = 1800000000, DAY_S = 24 * 60 * 60, UNKNOWN = -1 };

static struct reading reading_at(uint64_t second, uint64_t published) {
    return (struct reading){(START_S + second) * 1000, {[READING_PUBLISHED] = published}};
}

static void offer(struct timelines *timelines, uint64_t subject, struct reading reading,
                  double activity) {
    timelines_offer(timelines, subject, &reading, activity);
}

static int64_t past(const struct timelines *timelines, uint64_t subject, struct reading present,
                    uint64_t second) {
    struct reading sum = reading_at(second, 0);
    size_t known = timelines_add_past(timelines, subject, &present, &sum, 1);
    return known == 1 ? (int64_t)sum.values[READING_PUBLISHED] : UNKNOWN;
}

static void a_steady_rate_is_exact_for_a_day_and_then_forgotten(void **state) {
    (void)state;
    struct timelines *timelines = timelines_new(1);
    uint64_t now = 2;
    for (; now < (uint64_t)2 * DAY_S; now += 5) {
        offer(timelines, 1, reading_at(now, 10 * now), 10);
        timelines_end_round(timelines, reading_at(now, 0).at);
    }
    for (uint64_t age = 0; age <= DAY_S; age += 45)
        assert_int_equal(past(timelines, 1, reading_at(now, 10 * now), now - age),
                         10 * (now - age));
    assert_int_equal(past(timelines, 1, reading_at(now, 10 * now), DAY_S / 2), UNKNOWN);
    timelines_free(timelines);
}

static void a_burst_is_not_spread_over_the_quiet_before_it(void **state) {
    (void)state;
    struct timelines *timelines = timelines_new(1);
    timelines_end_round(timelines, reading_at(0, 0).at);
    offer(timelines, 1, reading_at(3000, 500), 100);
    assert_int_equal(past(timelines, 1, reading_at(9000, 500), 2990), 0);
    assert_int_equal(past(timelines, 1, reading_at(9000, 500), 3000), 500);
    timelines_free(timelines);
}

static void the_busiest_and_the_watched_are_kept(void **state) {
    (void)state;
    struct timelines *timelines = timelines_new(3);
    const double activities[] = {50, 1, 5, 90, 2};
    struct reading present = reading_at(100, 7), watched = reading_at(11, 7);
    for (uint64_t subject = 0; subject < 5; subject++)
        offer(timelines, subject, reading_at(10, 7), activities[subject]);
    timelines_end_round(timelines, reading_at(10, 0).at);
    timelines_watch(timelines, 4, &watched);
    timelines_watch(timelines, 1, &watched);
    const int64_t expected[] = {7, UNKNOWN, UNKNOWN, 7, 7};
    for (uint64_t subject = 0; subject < 5; subject++)
        assert_int_equal(past(timelines, subject, present, 20), expected[subject]);
    timelines_free(timelines);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_rate_is_exact_for_a_day_and_then_forgotten),
        cmocka_unit_test(a_burst_is_not_spread_over_the_quiet_before_it),
        cmocka_unit_test(the_busiest_and_the_watched_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
