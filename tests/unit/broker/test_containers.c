/* The engine's containers, each driven at random beside a plain array. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "server/broker/engine/engine.h"

#include <cmocka.h>

/* More than an empty container keeps room for. */
enum { ENTRY_COUNT = 6000, TIMER_COUNT = 50 };

static struct entry *entries[ENTRY_COUNT];
static unsigned short chance[3];

static size_t below(size_t bound) {
    return (size_t)nrand48(chance) % bound;
}

static struct broker broker;

static struct entry *numbered(uint64_t sequence) {
    static struct queue queue = {.broker = &broker};
    static struct subqueue subqueue = {.queue = &queue};
    struct entry *entry = must_malloc(sizeof *entry);
    *entry = (struct entry){.subqueue = &subqueue, .sequence = sequence};
    broker.memory.entries++;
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
    assert_int_equal(broker.memory.entries, ENTRY_COUNT);
    for (uint64_t sequence = 0; sequence < 100; sequence++)
        if (sequence % 3 != 0)
            assert_ptr_equal(entry_heap_pop(&heap), entries[sequence]);
    assert_int_equal(heap.count, 0);
    entry_heap_free(&heap);
}

/* Auto-acked deliveries take tags too, so those of a ledger have gaps from the start. */
static void a_ledger_finds_the_unacked_tags_and_no_others(void **state) {
    (void)state;
    static bool is_unacked[ENTRY_COUNT];
    struct ledger ledger = {0};
    size_t count = 0;
    for (size_t tag = 1; tag < ENTRY_COUNT; tag += below(8) == 0 ? 2 : 1) {
        ledger_add(&ledger, (struct holding){.tag = tag, .entry = entries[tag]});
        is_unacked[tag] = true;
        count++;
        for (int tries = 0; tries < 4; tries++) {
            size_t asked = tag - below(tag < 40 || tries == 0 ? tag : 40);
            struct holding *holding = ledger_find(&ledger, asked);
            assert_ptr_equal(holding != NULL ? holding->entry : NULL,
                             is_unacked[asked] ? entries[asked] : NULL);
            if (holding != NULL) {
                ledger_remove(&ledger, holding);
                is_unacked[asked] = false;
                count--;
            }
        }
        assert_int_equal(ledger.count, count);
        assert_int_equal(ledger_seek(&ledger, tag + 1), ledger.end);
    }
    free(ledger.items);
}

static void one_forgotten_delivery_does_not_make_a_ledger_grow(void **state) {
    (void)state;
    struct ledger ledger = {0};
    ledger_add(&ledger, (struct holding){.tag = 1, .entry = entries[1]});
    for (size_t tag = 2; tag < ENTRY_COUNT; tag++) {
        ledger_add(&ledger, (struct holding){.tag = tag, .entry = entries[tag]});
        ledger_remove(&ledger, ledger_find(&ledger, tag));
    }
    assert_in_range(ledger.capacity, 2, 8);
    assert_ptr_equal(ledger_find(&ledger, 1)->entry, entries[1]);
    free(ledger.items);
}

static void a_large_ledger_gives_its_memory_back_only_when_empty(void **state) {
    (void)state;
    struct ledger ledger = {0};
    for (size_t tag = 1; tag < ENTRY_COUNT; tag++)
        ledger_add(&ledger, (struct holding){.tag = tag, .entry = entries[tag]});
    for (size_t tag = 1; tag < ENTRY_COUNT; tag++) {
        assert_true(ledger.capacity > 0);
        ledger_remove(&ledger, ledger_find(&ledger, tag));
        ledger_trim(&ledger);
    }
    assert_int_equal(ledger.capacity, 0);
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
        cmocka_unit_test(a_ring_keeps_its_order_as_it_wraps_and_grows),
        cmocka_unit_test(a_heap_gives_the_lowest_sequence_number_first),
        cmocka_unit_test(a_sweep_frees_the_ended_entries_and_keeps_the_order),
        cmocka_unit_test(a_ledger_finds_the_unacked_tags_and_no_others),
        cmocka_unit_test(one_forgotten_delivery_does_not_make_a_ledger_grow),
        cmocka_unit_test(a_large_ledger_gives_its_memory_back_only_when_empty),
        cmocka_unit_test(timers_fire_in_order_by_the_earliest_time_asked_for),
    };
    return cmocka_run_group_tests(tests, make_entries, free_entries);
}
