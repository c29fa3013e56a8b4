#include "server/api/rates.h"

#include <event2/event.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct event_base *base;
static struct rates *rates;

static int set_up(void **state) {
    (void)state;
    base = event_base_new();
    rates = rates_new(base);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    rates_free(rates);
    event_base_free(base);
    return 0;
}

/* The broker started at time 0. */
static int rate_at(uint64_t second, uint64_t value, uint64_t key, bool levels) {
    struct series series = {key, levels, second * 1000, second * 1000};
    json_t *object = json_object();
    rates_put(rates, &series, &(struct statistic){"n", value}, 1, object);
    int shown;
    double rate;
    assert_int_equal(json_unpack(object, "{si s{sf}}", "n", &shown, "n_details", "rate", &rate), 0);
    assert_int_equal(shown, value);
    json_decref(object);
    return (int)rate;
}

static int count_at(uint64_t second, uint64_t value) {
    return rate_at(second, value, 1, false);
}

static void nothing_is_scheduled_until_somebody_asks(void **state) {
    (void)state;
    assert_int_equal(event_base_get_num_events(base, EVENT_BASE_COUNT_ADDED), 0);
    count_at(1, 1);
    assert_int_equal(event_base_get_num_events(base, EVENT_BASE_COUNT_ADDED), 1);
}

static void a_rare_asker_gets_the_mean_since_it_last_asked(void **state) {
    (void)state;
    assert_int_equal(count_at(100, 700), 7);
    assert_int_equal(count_at(130, 1600), 30);
    assert_int_equal(count_at(160, 1600), 0);
}

static void a_frequent_asker_sees_a_stop_within_ten_seconds(void **state) {
    (void)state;
    count_at(100, 0);
    for (uint64_t second = 1; second <= 21; second++) {
        assert_int_equal(count_at(100 + second, 50 * second), 50);
        assert_int_equal(count_at(100 + second, 50 * second), 50);
    }
    assert_in_range(count_at(122, 1050), 1, 49);
    for (uint64_t second = 123; second < 131; second++)
        count_at(second, 1050);
    assert_int_equal(count_at(131, 1050), 0);
}

static void only_a_level_has_a_rate_below_zero(void **state) {
    (void)state;
    assert_int_equal(rate_at(10, 100, 2, true), 0);
    assert_int_equal(count_at(10, 100), 10);
    assert_int_equal(rate_at(20, 40, 2, true), -6);
    assert_int_equal(count_at(20, 40), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(nothing_is_scheduled_until_somebody_asks),
        TEST(a_rare_asker_gets_the_mean_since_it_last_asked),
        TEST(a_frequent_asker_sees_a_stop_within_ten_seconds),
        TEST(only_a_level_has_a_rate_below_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
