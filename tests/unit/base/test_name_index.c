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

static void a_replacement_keeps_the_place_in_a_cursor(void **state) {
    (void)state;
    struct name_index index = {0};
    struct name_entry others[3];
    for (size_t i = 0; i < 3; i++)
        add(&index, i);
    struct name_cursor cursor = {0};
    name_cursor_open(&cursor, &index);
    for (size_t i = 0; i < 3; i++) {
        struct amqp_bytes key = {(const uint8_t *)&names[i], 1};
        name_index_replace(&index, &entries[i], &others[i], key);
        assert_ptr_equal(name_index_find(&index, key), &others[i]);
    }
    add(&index, 3);
    for (size_t i = 0; i < 3; i++)
        assert_ptr_equal(name_cursor_take(&cursor), &others[i]);
    assert_null(name_cursor_take(&cursor));
    assert_ptr_equal(name_index_next(&others[2]), &entries[3]);
    while (index.first != NULL)
        name_index_remove(&index, index.first);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cursor_skips_what_goes_and_what_comes),
        cmocka_unit_test(a_replacement_keeps_the_place_in_a_cursor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
