/* What the tools print: escaped text, sizes, ages and tables. */
#include <setjmp.h>
#include <stdlib.h>

#include "tools/common/grid.h"
#include "tools/common/text.h"

#include <cmocka.h>

static void assert_escaped(const char *text, size_t width_max, const char *expected) {
    struct buffer out = {0};
    put_escaped(&out, bytes_of(text), width_max);
    put_u8(&out, '\0');
    assert_string_equal((char *)out.data, expected);
    buffer_free(&out);
}

static void nothing_that_a_terminal_obeys_gets_through(void **state) {
    (void)state;
    assert_escaped("a\\n\n\x1b[2J\x7f", 0, "a\\\\n\\n\\x1b[2J\\x7f");
    assert_escaped("\xc2\x9b \xe2\x80\xa8 \xff \xe4\xbb", 0, "\\u009b \\u2028 \\xff \\xe4\\xbb");
}

static void text_is_cut_by_columns_and_between_characters(void **state) {
    (void)state;
    assert_escaped("任务任务", 8, "任务任务");
    assert_escaped("任务任务", 7, "任务任…");
    assert_escaped("任务任务", 6, "任务…");
    assert_escaped("ab\x01", 5, "ab…");
}

static void numbers_read_well_at_their_edges(void **state) {
    (void)state;
    char text[TEXT_SHORT_SIZE];
    assert_string_equal(format_count(UINT64_MAX, text), "18,446,744,073,709,551,615");
    assert_string_equal(format_count(999, text), "999");
    assert_string_equal(format_size(1023, text), "1023 B");
    assert_string_equal(format_size(1024 * 1024 - 1, text), "1.0 MiB");
    assert_string_equal(format_age(999, text), "999ms");
    assert_string_equal(format_age(185000, text), "3m05s");
    assert_string_equal(format_age(24 * 3600 * 1000, text), "1d00h");
}

static void columns_line_up_and_an_optional_one_comes_with_new_headings(void **state) {
    (void)state;
    static const struct grid_column columns[] = {{.heading = "NAME"},
                                                 {.heading = "N", .right_aligned = true},
                                                 {.heading = "NOTE", .optional = true}};
    static const char *const cells[] = {"任务队", "7", "", "a", "12", "", "b", "1", "late"};
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    struct grid *grid = grid_new(stream, columns, 3);
    for (size_t i = 0; i < 9; i++) {
        grid_text(grid, cells[i]);
        if (i == 5)
            grid_flush(grid);
    }
    grid_finish(grid);
    fclose(stream);
    assert_string_equal(text,
                        "NAME     N\n任务队   7\na       12\nNAME     N  NOTE\nb        1  late\n");
    free(text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_that_a_terminal_obeys_gets_through),
        cmocka_unit_test(text_is_cut_by_columns_and_between_characters),
        cmocka_unit_test(numbers_read_well_at_their_edges),
        cmocka_unit_test(columns_line_up_and_an_optional_one_comes_with_new_headings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
