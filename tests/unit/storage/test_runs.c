/* Delayed messages with scattered due times, many to a commit. */
#include <stdio.h>

#include "storage/check/salvage.h"
#include "storage/search.h"
#include "storage/view_internal.h"
#include "tests/unit/storage/store_fixture.h"

enum { BATCHES_PER_SET = 64, BATCHES_MAX = 200, BODY_SIZE = 10, ID_SIZE = 8 };

static struct fixture_subqueue *delayed;
static bool is_gone[BATCHES_MAX * RUN_SIZE_MIN];

/* Few enough that many are equal. */
static uint64_t due_of(uint64_t sequence) {
    return 1 + sequence * 7919 % 10007;
}

static void add_batches(struct store_fixture *fixture, size_t count) {
    for (size_t i = 0; i < count * RUN_SIZE_MIN; i++) {
        uint64_t sequence = delayed->record.next_sequence;
        char properties[4 + ID_SIZE] = {0, (char)0x80, ID_SIZE}; /* only a message_id */
        snprintf(properties + 3, ID_SIZE + 1, "%08u", (unsigned)(sequence % 100000));
        struct message *message = message_new(
            &(struct message_parts){.properties = {(const uint8_t *)properties, 3 + ID_SIZE},
                                    .body = {(const uint8_t[BODY_SIZE]){0}, BODY_SIZE}});
        message->id = message->body_id = ++fixture->last_id;
        fixture_append(fixture, delayed, message, 0)->time = due_of(sequence);
        if ((i + 1) % RUN_SIZE_MIN == 0)
            fixture_commit(fixture);
    }
}

/* Leaves a merge half done. */
static void fill(struct store_fixture *fixture) {
    memset(is_gone, 0, sizeof is_gone);
    fixture->unverified = true;
    delayed = fixture_add_subqueue(fixture, fixture->jobs->id.owner, SUBQUEUE_DELAYED);
    add_batches(fixture, BATCHES_PER_SET + 5);
}

static size_t count_in_runs(struct store_fixture *fixture, struct key table) {
    struct view *view = store_begin_view(fixture->store);
    struct key runs = key_plus(table, RUN_BIT, 8);
    size_t count = 0;
    for (struct item item = {.key = key_bytes(&runs)};
         db_seek_after(&view->db, &table, item.key, &item);)
        count++;
    store_end_view(fixture->store);
    return count;
}

static size_t messages_in_runs(struct store_fixture *fixture) {
    return count_in_runs(fixture, key_schedule(0, delayed->id.owner, delayed->record.schedule));
}

struct listing {
    struct place last;
    size_t count;
};

static bool check_next(void *context, struct stored_message *found) {
    struct listing *listing = context;
    assert_non_null(found->message);
    message_release(found->message);
    assert_false(is_gone[found->place.sequence]);
    assert_int_equal(found->place.due_at, due_of(found->place.sequence));
    assert_true(listing->count == 0 || place_is_before(&listing->last, &found->place));
    listing->last = found->place;
    return ++listing->count % 1000 != 0;
}

static struct listing list(struct store_fixture *fixture, const struct filter *filter) {
    struct listing listing = {0};
    struct scan scan = {
        .subqueue = delayed->id, .schedule = delayed->record.schedule, .sequence_end = UINT64_MAX};
    while (!scan.finished) {
        struct view *view = store_begin_view(fixture->store);
        view_search(view, &scan, filter, check_next, &listing);
        store_end_view(fixture->store);
    }
    return listing;
}

static void assert_all_in_order(struct store_fixture *fixture) {
    assert_int_equal(list(fixture, &(struct filter){0}).count, delayed->record.count);
}

static void they_come_in_due_order_before_during_and_after_a_merge(void **state) {
    struct store_fixture *fixture = *state;
    fill(fixture);
    size_t before = messages_in_runs(fixture);
    assert_in_range(before, 10 * RUN_SIZE_MIN, 50 * RUN_SIZE_MIN);
    assert_all_in_order(fixture);
    fixture_restart(fixture);
    add_batches(fixture, 5);
    assert_in_range(messages_in_runs(fixture), RUN_SIZE_MIN, 10 * RUN_SIZE_MIN);
    assert_all_in_order(fixture);
    assert_string_equal(fixture_verify(fixture), "");
}

static void each_is_found_and_deleted_wherever_it_lies(void **state) {
    struct store_fixture *fixture = *state;
    fill(fixture);
    assert_true(count_in_runs(fixture, key_delay_index(0, delayed->id.owner,
                                                       delayed->record.schedule)) > RUN_SIZE_MIN);
    for (uint64_t sequence = 0; sequence < delayed->record.next_sequence; sequence += 97) {
        char wanted[32];
        struct filter filter = {0};
        snprintf(wanted, sizeof wanted, "message_id=%08u", (unsigned)sequence);
        assert_true(filter_add(&filter, "property", wanted, &(struct store_error){0}));
        struct listing found = list(fixture, &filter);
        assert_true(found.count == 1 && found.last.sequence == sequence);
        fixture_settle(fixture, delayed, sequence, BODY_SIZE);
        fixture->batch.changes[fixture->batch.change_count - 1].time = due_of(sequence);
        is_gone[sequence] = true;
    }
    fixture_commit(fixture);
    assert_all_in_order(fixture);
    assert_string_equal(fixture_verify(fixture), "");
}

static void a_purge_takes_the_runs_along(void **state) {
    struct store_fixture *fixture = *state;
    fill(fixture);
    batch_add_command(&fixture->batch, &(struct command){.kind = COMMAND_DROP_SCHEDULE,
                                                         .subqueue = delayed->id,
                                                         .id = delayed->record.schedule});
    fixture_commit(fixture);
    fixture_reclaim(fixture);
    assert_int_equal(fixture_count_keys(fixture, AREA_OWNER), 1);
}

static void a_salvage_keeps_each_once(void **state) {
    struct store_fixture *fixture = *state;
    fill(fixture);
    fixture_close(fixture);
    struct findings findings = fixture_findings(fixture);
    assert_true(store_salvage(fixture->directory, fixture_path(fixture, "salvaged"), &findings,
                              &(struct store_error){0}));
    fixture_move_to(fixture, "salvaged");
    fixture_restart(fixture);
    assert_int_equal(delayed->record.count, (BATCHES_PER_SET + 5) * RUN_SIZE_MIN);
    assert_all_in_order(fixture);
    assert_string_equal(fixture_verify(fixture), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(they_come_in_due_order_before_during_and_after_a_merge),
        STORE_TEST(each_is_found_and_deleted_wherever_it_lies),
        STORE_TEST(a_purge_takes_the_runs_along),
        STORE_TEST(a_salvage_keeps_each_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
