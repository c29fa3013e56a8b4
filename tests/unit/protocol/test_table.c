#include "protocol/table.h"

#include "tests/unit/protocol/literal.h"

#define VALUE(type, literal) ((struct amqp_value){type, BYTES(literal)})

static struct amqp_error error;

static void integers_keep_their_sign_at_every_width(void **state) {
    (void)state;
    const struct {
        struct amqp_value value;
        int64_t number;
    } cases[] = {
        {VALUE('b', "\xff"), -1},
        {VALUE('B', "\xff"), 255},
        {VALUE('s', "\x80\0"), -32768},
        {VALUE('u', "\x80\0"), 32768},
        {VALUE('I', "\xff\xff\xff\xfe"), -2},
        {VALUE('i', "\xff\xff\xff\xfe"), 4294967294},
        {VALUE('l', "\x80\0\0\0\0\0\0\0"), INT64_MIN},
        {VALUE('L', "\0\0\0\0\0\0\xea\x60"), 60000},
    };
    int64_t number;
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        assert_true(value_to_integer(cases[i].value, &number));
        assert_int_equal(number, cases[i].number);
    }
    assert_false(value_to_integer(VALUE('t', "\1"), &number));
}

static void fractions_are_read_in_all_three_forms(void **state) {
    (void)state;
    const struct amqp_value forms[] = {
        VALUE('f', "\x3f\xc0\0\0"), VALUE('d', "\x3f\xf8\0\0\0\0\0\0"), VALUE('D', "\1\0\0\0\17")};
    for (size_t i = 0; i < ARRAY_COUNT(forms); i++) {
        double number = 0;
        assert_true(value_to_double(forms[i], &number));
        assert_true(number == 1.5);
    }
}

static void a_field_that_is_cut_anywhere_is_a_frame_error(void **state) {
    (void)state;
    struct amqp_bytes table = BYTES("\1kF\0\0\0\15\1nA\0\0\0\6S\0\0\0\1x");
    assert_true(table_check(table, 3, &error));
    while (--table.size > 0) {
        assert_false(table_check(table, 3, &error));
        assert_int_equal(error.code, AMQP_FRAME_ERROR);
    }
    assert_false(table_check(BYTES("\1kA\0\0\0\2I\0\1nV"), 3, &error));
    assert_false(table_check(BYTES("\1kS\xff\xff\xff\xff"), 3, &error));
}

static void an_unknown_type_is_named(void **state) {
    (void)state;
    assert_false(table_check(BYTES("\1kZ"), 1, &error));
    assert_string_equal(error.text, "a field table has the unknown type 0x5a");
}

static void arrays_and_tables_count_alike_towards_the_depth(void **state) {
    (void)state;
    struct amqp_bytes table = BYTES("\1kA\0\0\0\5F\0\0\0\0");
    assert_true(table_check(table, 3, &error));
    assert_false(table_check(table, 2, &error));
    assert_int_equal(error.code, AMQP_SYNTAX_ERROR);
    assert_non_null(strstr(error.text, "max-table-depth (2)"));
}

static void equivalence_is_of_values_and_not_of_encodings(void **state) {
    (void)state;
    const struct {
        struct amqp_value a, b;
        bool same;
    } cases[] = {
        {VALUE('b', "\7"), VALUE('I', "\0\0\0\7"), true},
        {VALUE('b', "\xff"), VALUE('B', "\xff"), false},
        {VALUE('S', "x"), VALUE('x', "x"), true},
        {VALUE('S', "\1"), VALUE('b', "\1"), false},
        {VALUE('t', "\1"), VALUE('t', "\2"), true},
        {VALUE('A', "b\1b\2"), VALUE('A', "B\1B\2"), true},
        {VALUE('A', "b\1b\2"), VALUE('A', "b\2b\1"), false},
        {VALUE('A', "b\1b\2"), VALUE('A', "b\1"), false},
        {VALUE('F', "\1pb\1\1qV"), VALUE('F', "\1qV\1pB\1"), true},
        {VALUE('F', "\1pV\1pV"), VALUE('F', "\1pV\1qV"), false},
        {VALUE('F', "\1pV"), VALUE('F', "\1pV\1qV"), false},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        assert_int_equal(value_equivalent(cases[i].a, cases[i].b), cases[i].same);
        assert_int_equal(value_equivalent(cases[i].b, cases[i].a), cases[i].same);
    }
}

static void what_is_put_is_found_under_its_own_type_only(void **state) {
    (void)state;
    struct buffer table = {0}, rest = {0};
    table_put_text(&table, "s", BYTES("x"));
    table_put_integer(&table, "n", -2);
    table_put_flag(&table, "s", true);
    struct amqp_bytes fields = buffer_bytes(&table);
    assert_bytes_equal(table_text(fields, "s"), BYTES("x"));
    assert_int_equal(table_integer(fields, "n"), -2);
    assert_false(table_flag(fields, "s"));
    assert_int_equal(table_table(fields, "s").size, 0);
    table_put_without(&rest, fields, "s");
    assert_bytes_equal(buffer_bytes(&rest), BYTES("\1nl\xff\xff\xff\xff\xff\xff\xff\xfe"));
    buffer_free(&table);
    buffer_free(&rest);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_keep_their_sign_at_every_width),
        cmocka_unit_test(fractions_are_read_in_all_three_forms),
        cmocka_unit_test(a_field_that_is_cut_anywhere_is_a_frame_error),
        cmocka_unit_test(an_unknown_type_is_named),
        cmocka_unit_test(arrays_and_tables_count_alike_towards_the_depth),
        cmocka_unit_test(equivalence_is_of_values_and_not_of_encodings),
        cmocka_unit_test(what_is_put_is_found_under_its_own_type_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
