/* A backlog's containers, each driven at random beside a plain array. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "server/broker/backlog/internal.h"

#include <cmocka.h>

/* More than an empty container keeps room for. */
enum { ENTRY_COUNT = 6000 };

static struct entry *entries[ENTRY_COUNT];
static unsigned short chance[3];

static size_t below(size_t bound) {
    return (size_t)nrand48(chance) % bound;
}

static struct backlogs backlogs;

static struct entry *numbered(uint64_t sequence) {
    static struct backlog backlog = {.all = &backlogs};
    static struct subqueue subqueue = {.backlog = &backlog};
    struct entry *entry = must_malloc(sizeof *entry);
    *entry = (struct entry){.subqueue = &subqueue, .sequence = sequence};
    backlogs.memory.entries++;
    return entry;
}

static int make_entries(void **state) {
    (void)state;
    for (size_t i = 0; i < ENTRY_COUNT; i++)
        entries[i] = numbered(i);
    return 0;
}

static int free_entries(void **state) {
    (void)state;
    for (size_t i = 0; i < ENTRY_COUNT; i++)
        entry_free(entries[i]);
    return 0;
}

static void a_ring_keeps_its_order_as_it_wraps_and_grows(void **state) {
    (void)state;
    struct entry_ring ring = {0};
    size_t first = 0;
    size_t end = 0;
    while (end < ENTRY_COUNT) {
        size_t luck = first < end ? below(10) : 9;
        if (luck == 0)
            assert_ptr_equal(ring_pop_first(&ring), entries[first++]);
        else if (luck == 1)
            assert_ptr_equal(ring_pop_last(&ring), entries[--end]);
        else
            ring_push(&ring, entries[end++]);
        assert_int_equal(ring.count, end - first);
    }
    for (size_t i = first; i < end; i++)
        assert_ptr_equal(ring_at(&ring, i - first), entries[i]);
    while (first < end)
        assert_ptr_equal(ring_pop_first(&ring), entries[first++]);
    assert_int_equal(ring.capacity, 0);
}

static void a_heap_gives_the_lowest_sequence_number_first(void **state) {
    (void)state;
    enum { COPRIME_STRIDE = 2741 };
    static bool is_in[ENTRY_COUNT];
    struct heap heap = {0};
    for (size_t pushed = 0; pushed < ENTRY_COUNT || heap.count > 0;) {
        if (pushed < ENTRY_COUNT && (heap.count == 0 || below(8) > 0)) {
            size_t number = ++pushed * COPRIME_STRIDE % ENTRY_COUNT;
            entry_heap_push(&heap, entries[number]);
            is_in[number] = true;
            continue;
        }
        bool *lowest = memchr(is_in, true, sizeof is_in);
        assert_ptr_equal(entry_heap_pop(&heap), entries[lowest - is_in]);
        *lowest = false;
    }
    assert_int_equal(heap.capacity, 0);
}

static void a_sweep_frees_the_ended_entries_and_keeps_the_order(void **state) {
    (void)state;
    struct heap heap = {0};
    for (uint64_t sequence = 100; sequence-- > 0;) {
        struct entry *entry = sequence % 3 == 0 ? numbered(sequence) : entries[sequence];
        entry_set(entry, ENTRY_ENDED, sequence % 3 == 0);
        entry_heap_push(&heap, entry);
    }
    entry_heap_sweep(&heap);
    assert_int_equal(backlogs.memory.entries, ENTRY_COUNT);
    for (uint64_t sequence = 0; sequence < 100; sequence++)
        if (sequence % 3 != 0)
            assert_ptr_equal(entry_heap_pop(&heap), entries[sequence]);
    assert_int_equal(heap.count, 0);
    entry_heap_free(&heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ring_keeps_its_order_as_it_wraps_and_grows),
        cmocka_unit_test(a_heap_gives_the_lowest_sequence_number_first),
        cmocka_unit_test(a_sweep_frees_the_ended_entries_and_keeps_the_order),
    };
    return cmocka_run_group_tests(tests, make_entries, free_entries);
}
