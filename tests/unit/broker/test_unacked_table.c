/* A channel's table of unacked deliveries, driven at random beside a plain array. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "server/broker/channel/unacked_table.h"

#include <cmocka.h>

/* More than an empty table keeps room for. */
enum { ENTRY_COUNT = 6000 };

static unsigned short chance[3];

static size_t below(size_t bound) {
    return (size_t)nrand48(chance) % bound;
}

/* The table never looks into one. */
static struct entry *entry_of(size_t tag) {
    static char entries[ENTRY_COUNT];
    return (struct entry *)(void *)&entries[tag];
}

/* Auto-acked deliveries take tags too, so those of a table have gaps from the start. */
static void a_table_finds_the_unacked_tags_and_no_others(void **state) {
    (void)state;
    static bool is_unacked[ENTRY_COUNT];
    struct unacked_table table = {0};
    size_t count = 0;
    for (size_t tag = 1; tag < ENTRY_COUNT; tag += below(8) == 0 ? 2 : 1) {
        unacked_table_add(&table, (struct unacked){.tag = tag, .entry = entry_of(tag)});
        is_unacked[tag] = true;
        count++;
        for (int tries = 0; tries < 4; tries++) {
            size_t asked = tag - below(tag < 40 || tries == 0 ? tag : 40);
            struct unacked *unacked = unacked_table_find(&table, asked);
            assert_ptr_equal(unacked != NULL ? unacked->entry : NULL,
                             is_unacked[asked] ? entry_of(asked) : NULL);
            if (unacked != NULL) {
                unacked_table_remove(&table, unacked);
                is_unacked[asked] = false;
                count--;
            }
        }
        assert_int_equal(table.count, count);
        assert_int_equal(unacked_table_seek(&table, tag + 1), table.end);
    }
    free(table.items);
}

static void one_forgotten_delivery_does_not_make_a_table_grow(void **state) {
    (void)state;
    struct unacked_table table = {0};
    unacked_table_add(&table, (struct unacked){.tag = 1, .entry = entry_of(1)});
    for (size_t tag = 2; tag < ENTRY_COUNT; tag++) {
        unacked_table_add(&table, (struct unacked){.tag = tag, .entry = entry_of(tag)});
        unacked_table_remove(&table, unacked_table_find(&table, tag));
    }
    assert_in_range(table.capacity, 2, 8);
    assert_ptr_equal(unacked_table_find(&table, 1)->entry, entry_of(1));
    free(table.items);
}

static void a_large_table_gives_its_memory_back_only_when_empty(void **state) {
    (void)state;
    struct unacked_table table = {0};
    for (size_t tag = 1; tag < ENTRY_COUNT; tag++)
        unacked_table_add(&table, (struct unacked){.tag = tag, .entry = entry_of(tag)});
    for (size_t tag = 1; tag < ENTRY_COUNT; tag++) {
        assert_true(table.capacity > 0);
        unacked_table_remove(&table, unacked_table_find(&table, tag));
        unacked_table_trim(&table);
    }
    assert_int_equal(table.capacity, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_finds_the_unacked_tags_and_no_others),
        cmocka_unit_test(one_forgotten_delivery_does_not_make_a_table_grow),
        cmocka_unit_test(a_large_table_gives_its_memory_back_only_when_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
