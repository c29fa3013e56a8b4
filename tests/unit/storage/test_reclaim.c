/* Purges, deletes and deduplication keys act at once, and give their space back in steps. */
#include "storage/body.h"
#include "tests/unit/storage/store_fixture.h"

static struct store_fixture *slowly_reclaiming(void **state) {
    struct store_fixture *fixture = *state;
    fixture->hooks.reclaim_budget = 2;
    return fixture;
}

static void a_purge_hides_its_range_at_once_and_spares_the_rest(void **state) {
    struct store_fixture *fixture = slowly_reclaiming(state);
    fixture_publish(fixture, fixture->jobs, 300, 200);
    fixture_hold(fixture, fixture->jobs, 100, "worker");
    fixture_commit(fixture);
    fixture_purge(fixture, fixture->jobs, 3, 100, 200);
    fixture_purge(fixture, fixture->jobs, 101, 300, 200);
    fixture_publish(fixture, fixture->jobs, 2, 200);
    fixture_commit(fixture);
    assert_true(fixture->result.has_garbage);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0-2 100 300-301");
    fixture_restart(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0-2 100 300-301");
    assert_true(fixture_reclaim(fixture) > 3);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0-2 100 300-301");
    assert_int_equal(fixture_count_keys(fixture, AREA_OWNER), 6);
    assert_int_equal(fixture_count_keys(fixture, AREA_DEAD_RANGE), 0);
}

static void a_purge_takes_what_its_own_batch_appended(void **state) {
    struct store_fixture *fixture = *state;
    fixture_publish(fixture, fixture->jobs, 3, LARGE);
    fixture_purge(fixture, fixture->jobs, 0, 3, LARGE);
    fixture_reclaim(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "");
    assert_int_equal(fixture_count_keys(fixture, AREA_BODY), 0);
}

static void a_shorter_purge_with_the_same_end_revives_nothing(void **state) {
    struct store_fixture *fixture = slowly_reclaiming(state);
    fixture_publish(fixture, fixture->jobs, 300, 200);
    fixture_purge(fixture, fixture->jobs, 0, 300, 200);
    batch_add_command(&fixture->batch, &(struct command){.kind = COMMAND_DROP_RANGE,
                                                         .subqueue = fixture->jobs->id,
                                                         .from = 250,
                                                         .to = 300});
    fixture_commit(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "");
}

static void put_key(struct store_fixture *fixture, const char *name, struct key_record record) {
    batch_add_command(&fixture->batch, &(struct command){.kind = COMMAND_PUT_KEY,
                                                         .subqueue = fixture->jobs->id,
                                                         .hash = key_hash_of(bytes_of(name)),
                                                         .key = record});
}

static void publish_keyed(struct store_fixture *fixture, const char *name) {
    struct change *change =
        fixture_append(fixture, fixture->jobs, fixture_message(fixture, 2000), CHANGE_KEYED);
    change->key = key_hash_of(bytes_of(name));
    put_key(fixture, name, (struct key_record){.sequence = change->sequence});
}

static bool has_key(struct store_fixture *fixture, const char *name) {
    struct key_record record;
    bool found = view_find_key(store_begin_view(fixture->store), fixture->jobs->id.owner, false,
                               key_hash_of(bytes_of(name)), &record);
    store_end_view(fixture->store);
    return found;
}

static void the_key_of_a_message_that_was_set_aside_matches_nothing(void **state) {
    struct store_fixture *fixture = slowly_reclaiming(state);
    publish_keyed(fixture, "damaged");
    publish_keyed(fixture, "sound");
    fixture_commit(fixture);
    fixture->unverified = true;
    fixture_change(fixture, fixture->jobs, 0, CHANGE_SETTLED | CHANGE_SET_ASIDE);
    fixture_commit(fixture);
    assert_false(has_key(fixture, "damaged"));
    assert_true(has_key(fixture, "sound"));
}

static void a_deleted_queue_leaves_nothing_but_what_others_share(void **state) {
    struct store_fixture *fixture = slowly_reclaiming(state);
    uint64_t owner = fixture->jobs->id.owner;
    struct fixture_subqueue *delayed = fixture_add_subqueue(fixture, owner, SUBQUEUE_DELAYED);
    struct fixture_subqueue *other = fixture_add_queue(fixture, "other");
    struct message *shared = fixture_message(fixture, LARGE);
    fixture_append(fixture, fixture->jobs, message_retain(shared), 0);
    fixture_append(fixture, other, shared, 0);
    fixture_append(fixture, fixture->jobs, fixture_message(fixture, LARGE), CHANGE_SPILLED);
    fixture_publish(fixture, delayed, 2, LARGE);
    publish_keyed(fixture, "order");
    fixture_hold(fixture, fixture->jobs, 0, "worker");
    fixture_commit(fixture);
    fixture_publish(fixture, fixture->jobs, 50, 200);
    batch_add_command(&fixture->batch,
                      &(struct command){.kind = COMMAND_DROP_OWNER, .subqueue.owner = owner});
    batch_add_command(&fixture->batch,
                      &(struct command){.kind = COMMAND_DELETE_DEFINITION, .id = owner});
    assert_true(fixture_reclaim(fixture) > 3);
    assert_string_equal(fixture_scan(fixture, other), "0");
    assert_int_equal(fixture_count_keys(fixture, AREA_OWNER), 2);
    assert_int_equal(fixture_count_keys(fixture, AREA_BODY), 2 + LARGE / CHUNK_SIZE);
    assert_int_equal(fixture_count_keys(fixture, AREA_DEAD_PREFIX), 0);
}

static void a_dropped_schedule_spares_the_next(void **state) {
    struct store_fixture *fixture = slowly_reclaiming(state);
    struct fixture_subqueue *subqueue =
        fixture_add_subqueue(fixture, fixture->jobs->id.owner, SUBQUEUE_DELAYED);
    fixture_publish(fixture, subqueue, 10, LARGE);
    fixture_commit(fixture);
    batch_add_command(&fixture->batch, &(struct command){.kind = COMMAND_DROP_SCHEDULE,
                                                         .subqueue = subqueue->id,
                                                         .id = subqueue->record.schedule});
    subqueue->record =
        (struct subqueue_record){.next_sequence = 10, .schedule = ++fixture->last_id};
    fixture_publish(fixture, subqueue, 2, 10);
    fixture_reclaim(fixture);
    assert_string_equal(fixture_scan(fixture, subqueue), "10-11");
    assert_int_equal(fixture_count_keys(fixture, AREA_OWNER), 3);
    assert_int_equal(fixture_count_keys(fixture, AREA_BODY), 0);
}

static void a_huge_body_that_is_half_reclaimed_can_be_stored_again(void **state) {
    enum { HUGE = 100 * CHUNK_SIZE };
    struct store_fixture *fixture = slowly_reclaiming(state);
    struct message *message = fixture_message(fixture, HUGE);
    fixture_append(fixture, fixture->jobs, message_retain(message), 0);
    fixture_commit(fixture);
    fixture_settle(fixture, fixture->jobs, 0, HUGE);
    fixture_commit(fixture);
    assert_in_range(fixture_count_keys(fixture, AREA_BODY), 1, 99);
    fixture_append(fixture, fixture->jobs, message, 0);
    fixture_reclaim(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "1");
    fixture_settle(fixture, fixture->jobs, 1, HUGE);
    fixture_reclaim(fixture);
    assert_int_equal(fixture_count_keys(fixture, AREA_BODY), 0);
}

static void a_key_goes_with_its_purged_message_unless_it_was_taken_over(void **state) {
    struct store_fixture *fixture = slowly_reclaiming(state);
    fixture_publish(fixture, fixture->jobs, 20, 2000);
    publish_keyed(fixture, "purged");
    publish_keyed(fixture, "again");
    fixture_commit(fixture);
    assert_true(has_key(fixture, "purged") && has_key(fixture, "again") &&
                !has_key(fixture, "other"));
    fixture_purge(fixture, fixture->jobs, 0, 22, 2000);
    fixture_commit(fixture);
    assert_false(has_key(fixture, "purged") || has_key(fixture, "again"));
    publish_keyed(fixture, "again");
    fixture_reclaim(fixture);
    assert_true(has_key(fixture, "again") && !has_key(fixture, "purged"));
    assert_int_equal(fixture_count_keys(fixture, AREA_OWNER), 3);
}

static void a_window_closes_on_time_and_only_its_latest_end_counts(void **state) {
    struct store_fixture *fixture = *state;
    put_key(fixture, "short", (struct key_record){.open_until = 100});
    put_key(fixture, "renewed", (struct key_record){.open_until = 100});
    fixture_commit(fixture);
    put_key(fixture, "renewed", (struct key_record){.open_until = 200});
    fixture_commit(fixture);
    fixture_restart(fixture);
    for (fixture->batch.now = 99; fixture->batch.now <= 201; fixture->batch.now++) {
        do
            fixture_commit(fixture);
        while (fixture->result.next_window_end <= fixture->batch.now);
        assert_int_equal(has_key(fixture, "short"), fixture->batch.now < 100);
        assert_int_equal(has_key(fixture, "renewed"), fixture->batch.now < 200);
    }
    assert_int_equal(fixture->result.next_window_end, UINT64_MAX);
    assert_int_equal(fixture_count_keys(fixture, AREA_WINDOW), 0);
}

static void open_windows_go_with_their_queue(void **state) {
    struct store_fixture *fixture = *state;
    put_key(fixture, "acked", (struct key_record){.open_until = 100});
    fixture_commit(fixture);
    assert_int_equal(fixture_count_keys(fixture, AREA_WINDOW), 1);
    batch_add_command(&fixture->batch,
                      &(struct command){.kind = COMMAND_DROP_OWNER, .subqueue = fixture->jobs->id});
    fixture_commit(fixture);
    fixture_reclaim(fixture);
    assert_int_equal(fixture_count_keys(fixture, AREA_OWNER), 0);
    assert_int_equal(fixture_count_keys(fixture, AREA_WINDOW), 0);
}

static void a_deleted_key_is_unknown(void **state) {
    struct store_fixture *fixture = *state;
    publish_keyed(fixture, "order");
    fixture_commit(fixture);
    fixture_settle(fixture, fixture->jobs, 0, 2000);
    batch_add_command(&fixture->batch, &(struct command){.kind = COMMAND_DELETE_KEY,
                                                         .subqueue = fixture->jobs->id,
                                                         .hash = key_hash_of(bytes_of("order"))});
    fixture_commit(fixture);
    assert_false(has_key(fixture, "order"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_purge_hides_its_range_at_once_and_spares_the_rest),
        STORE_TEST(a_purge_takes_what_its_own_batch_appended),
        STORE_TEST(a_shorter_purge_with_the_same_end_revives_nothing),
        STORE_TEST(the_key_of_a_message_that_was_set_aside_matches_nothing),
        STORE_TEST(a_deleted_queue_leaves_nothing_but_what_others_share),
        STORE_TEST(a_dropped_schedule_spares_the_next),
        STORE_TEST(a_huge_body_that_is_half_reclaimed_can_be_stored_again),
        STORE_TEST(a_key_goes_with_its_purged_message_unless_it_was_taken_over),
        STORE_TEST(a_window_closes_on_time_and_only_its_latest_end_counts),
        STORE_TEST(open_windows_go_with_their_queue),
        STORE_TEST(a_deleted_key_is_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
