#include "server/api/sampling/rates.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct rates *rates;

static int set_up(void **state) {
    (void)state;
    rates = rates_new();
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    rates_free(rates);
    return 0;
}

static struct series count(uint64_t value) {
    return (struct series){.key = 1, .values = {{"n", value}}};
}

static struct series level(uint64_t value) {
    return (struct series){.key = 2, .levels = true, .values = {{"n", value}}};
}

static bool sample_at(uint64_t second, struct series series) {
    rates_begin_round(rates, second * 1000);
    bool moved = rates_sample(rates, &series, second * 1000);
    while (!rates_end_round(rates, 1))
        continue;
    return moved;
}

static int rate_at(uint64_t second, struct series series) {
    json_t *object = json_object();
    rates_add(rates, &series, second * 1000, object);
    int shown;
    double rate;
    assert_int_equal(json_unpack(object, "{si s{sf}}", "n", &shown, "n_details", "rate", &rate), 0);
    assert_int_equal(shown, series.values[0].value);
    json_decref(object);
    return (int)rate;
}

static void a_quiet_time_thins_no_rate(void **state) {
    (void)state;
    rates_resume(rates, 100000);
    assert_int_equal(rate_at(103, count(150)), 50);
    assert_true(sample_at(105, count(250)));
    assert_int_equal(rate_at(107, count(350)), 50);
    assert_true(sample_at(110, count(400)));
    assert_false(sample_at(115, count(400)));
    rates_resume(rates, 900000);
    assert_int_equal(rate_at(902, count(500)), 50);
}

static void a_stop_shows_within_ten_seconds(void **state) {
    (void)state;
    sample_at(5, count(250));
    sample_at(10, count(300));
    assert_in_range(rate_at(12, count(300)), 1, 49);
    sample_at(15, count(300));
    assert_int_equal(rate_at(15, count(300)), 0);
    assert_int_equal(rate_at(5000, count(300)), 0);
}

static void only_a_level_has_a_rate_below_zero(void **state) {
    (void)state;
    assert_int_equal(rate_at(1, level(100)), 0);
    sample_at(5, level(100));
    assert_int_equal(rate_at(9, level(76)), -6);
    sample_at(10, count(100));
    sample_at(15, count(100));
    assert_int_equal(rate_at(19, count(76)), 0);
}

static void a_series_that_is_left_out_is_forgotten(void **state) {
    (void)state;
    sample_at(5, level(100));
    sample_at(10, count(1));
    assert_int_equal(rate_at(11, level(0)), 0);
    assert_false(sample_at(15, level(0)));
}

static void a_slow_round_bends_no_rate(void **state) {
    (void)state;
    sample_at(5, count(500));
    sample_at(10, count(1000));
    rates_begin_round(rates, 15000);
    assert_int_equal(rate_at(16, count(1600)), 100);
    struct series late = count(1700);
    rates_sample(rates, &late, 17000);
    assert_true(rates_end_round(rates, 10));
    sample_at(20, count(2000));
    assert_int_equal(rate_at(21, count(2100)), 100);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_quiet_time_thins_no_rate),
        TEST(a_stop_shows_within_ten_seconds),
        TEST(only_a_level_has_a_rate_below_zero),
        TEST(a_slow_round_bends_no_rate),
        TEST(a_series_that_is_left_out_is_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
