#include "base/name_index.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct name_entry entries[5];
static const char names[] = "abcde";

static void add(struct name_index *index, size_t number) {
    name_index_add(index, &entries[number],
                   (struct amqp_bytes){(const uint8_t *)&names[number], 1});
}

static void a_cursor_skips_what_goes_and_what_comes(void **state) {
    (void)state;
    struct name_index index = {0};
    for (size_t i = 0; i < 5; i++)
        add(&index, i);
    struct name_cursor cursor = {0}, idle = {0};
    name_cursor_open(&cursor, &index);
    name_cursor_open(&idle, &index);
    assert_ptr_equal(name_cursor_take(&cursor), &entries[0]);
    name_index_remove(&index, &entries[0]);
    add(&index, 0);
    name_index_remove(&index, &entries[1]);
    name_index_remove(&index, &entries[4]);
    assert_ptr_equal(name_cursor_take(&cursor), &entries[2]);
    assert_ptr_equal(name_cursor_take(&cursor), &entries[3]);
    assert_null(name_cursor_take(&cursor));

    while (index.first != NULL)
        name_index_remove(&index, index.first);
    assert_null(index.cursors);
    assert_null(name_cursor_take(&idle));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_cursor_skips_what_goes_and_what_comes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
