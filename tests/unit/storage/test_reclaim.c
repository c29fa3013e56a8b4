/* Purges, deletes and deduplication keys act at once, and give their space back in steps. */
#include "storage/body.h"
#include "tests/unit/storage/shelf.h"

static struct shelf *slowly_reclaiming(void **state) {
    struct shelf *shelf = *state;
    shelf->hooks.reclaim_budget = 2;
    return shelf;
}

static void a_purge_hides_its_range_at_once_and_spares_the_rest(void **state) {
    struct shelf *shelf = slowly_reclaiming(state);
    shelf_publish(shelf, shelf->jobs, 300, 200);
    shelf_hold(shelf, shelf->jobs, 100, "worker");
    shelf_commit(shelf);
    shelf_purge(shelf, shelf->jobs, 3, 100, 200);
    shelf_purge(shelf, shelf->jobs, 101, 300, 200);
    shelf_publish(shelf, shelf->jobs, 2, 200);
    shelf_commit(shelf);
    assert_true(shelf->result.has_garbage);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0-2 100 300-301");
    shelf_restart(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0-2 100 300-301");
    assert_true(shelf_reclaim(shelf) > 3);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0-2 100 300-301");
    assert_int_equal(shelf_count_keys(shelf, AREA_OWNER), 6);
    assert_int_equal(shelf_count_keys(shelf, AREA_DEAD_RANGE), 0);
}

static void a_purge_takes_what_its_own_batch_appended(void **state) {
    struct shelf *shelf = *state;
    shelf_publish(shelf, shelf->jobs, 3, LARGE);
    shelf_purge(shelf, shelf->jobs, 0, 3, LARGE);
    shelf_reclaim(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "");
    assert_int_equal(shelf_count_keys(shelf, AREA_BODY), 0);
}

static void a_shorter_purge_with_the_same_end_revives_nothing(void **state) {
    struct shelf *shelf = slowly_reclaiming(state);
    shelf_publish(shelf, shelf->jobs, 300, 200);
    shelf_purge(shelf, shelf->jobs, 0, 300, 200);
    batch_add_command(&shelf->batch, &(struct command){.kind = COMMAND_DROP_RANGE,
                                                       .subqueue = shelf->jobs->id,
                                                       .from = 250,
                                                       .to = 300});
    shelf_commit(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "");
}

static void put_key(struct shelf *shelf, const char *name, struct key_record record) {
    batch_add_command(&shelf->batch, &(struct command){.kind = COMMAND_PUT_KEY,
                                                       .subqueue = shelf->jobs->id,
                                                       .hash = key_hash_of(bytes_of(name)),
                                                       .key = record});
}

static void publish_keyed(struct shelf *shelf, const char *name) {
    struct change *change =
        shelf_append(shelf, shelf->jobs, shelf_message(shelf, 2000), CHANGE_KEYED);
    change->key = key_hash_of(bytes_of(name));
    put_key(shelf, name, (struct key_record){.sequence = change->sequence});
}

static bool has_key(struct shelf *shelf, const char *name) {
    struct key_record record;
    bool found = view_find_key(store_begin_view(shelf->store), shelf->jobs->id.owner, false,
                               key_hash_of(bytes_of(name)), &record);
    store_end_view(shelf->store);
    return found;
}

static void the_key_of_a_message_that_was_set_aside_matches_nothing(void **state) {
    struct shelf *shelf = slowly_reclaiming(state);
    publish_keyed(shelf, "damaged");
    publish_keyed(shelf, "sound");
    shelf_commit(shelf);
    shelf->unverified = true;
    shelf_change(shelf, shelf->jobs, 0, CHANGE_SETTLED | CHANGE_SET_ASIDE);
    shelf_commit(shelf);
    assert_false(has_key(shelf, "damaged"));
    assert_true(has_key(shelf, "sound"));
}

static void a_deleted_queue_leaves_nothing_but_what_others_share(void **state) {
    struct shelf *shelf = slowly_reclaiming(state);
    uint64_t owner = shelf->jobs->id.owner;
    struct shelf_subqueue *delayed = shelf_add_subqueue(shelf, owner, SUBQUEUE_DELAYED);
    struct shelf_subqueue *other = shelf_add_queue(shelf, "other");
    struct message *shared = shelf_message(shelf, LARGE);
    shelf_append(shelf, shelf->jobs, message_retain(shared), 0);
    shelf_append(shelf, other, shared, 0);
    shelf_append(shelf, shelf->jobs, shelf_message(shelf, LARGE), CHANGE_SPILLED);
    shelf_publish(shelf, delayed, 2, LARGE);
    publish_keyed(shelf, "order");
    shelf_hold(shelf, shelf->jobs, 0, "worker");
    shelf_commit(shelf);
    shelf_publish(shelf, shelf->jobs, 50, 200);
    batch_add_command(&shelf->batch,
                      &(struct command){.kind = COMMAND_DROP_OWNER, .subqueue.owner = owner});
    batch_add_command(&shelf->batch,
                      &(struct command){.kind = COMMAND_DELETE_DEFINITION, .id = owner});
    assert_true(shelf_reclaim(shelf) > 3);
    assert_string_equal(shelf_scan(shelf, other), "0");
    assert_int_equal(shelf_count_keys(shelf, AREA_OWNER), 2);
    assert_int_equal(shelf_count_keys(shelf, AREA_BODY), 2 + LARGE / CHUNK_SIZE);
    assert_int_equal(shelf_count_keys(shelf, AREA_DEAD_PREFIX), 0);
}

static void a_dropped_schedule_spares_the_next(void **state) {
    struct shelf *shelf = slowly_reclaiming(state);
    struct shelf_subqueue *subqueue =
        shelf_add_subqueue(shelf, shelf->jobs->id.owner, SUBQUEUE_DELAYED);
    shelf_publish(shelf, subqueue, 10, LARGE);
    shelf_commit(shelf);
    batch_add_command(&shelf->batch, &(struct command){.kind = COMMAND_DROP_SCHEDULE,
                                                       .subqueue = subqueue->id,
                                                       .id = subqueue->record.schedule});
    subqueue->record = (struct subqueue_record){.next_sequence = 10, .schedule = ++shelf->last_id};
    shelf_publish(shelf, subqueue, 2, 10);
    shelf_reclaim(shelf);
    assert_string_equal(shelf_scan(shelf, subqueue), "10-11");
    assert_int_equal(shelf_count_keys(shelf, AREA_OWNER), 3);
    assert_int_equal(shelf_count_keys(shelf, AREA_BODY), 0);
}

static void a_huge_body_that_is_half_reclaimed_can_be_stored_again(void **state) {
    enum { HUGE = 100 * CHUNK_SIZE };
    struct shelf *shelf = slowly_reclaiming(state);
    struct message *message = shelf_message(shelf, HUGE);
    shelf_append(shelf, shelf->jobs, message_retain(message), 0);
    shelf_commit(shelf);
    shelf_settle(shelf, shelf->jobs, 0, HUGE);
    shelf_commit(shelf);
    assert_in_range(shelf_count_keys(shelf, AREA_BODY), 1, 99);
    shelf_append(shelf, shelf->jobs, message, 0);
    shelf_reclaim(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "1");
    shelf_settle(shelf, shelf->jobs, 1, HUGE);
    shelf_reclaim(shelf);
    assert_int_equal(shelf_count_keys(shelf, AREA_BODY), 0);
}

static void a_key_goes_with_its_purged_message_unless_it_was_taken_over(void **state) {
    struct shelf *shelf = slowly_reclaiming(state);
    shelf_publish(shelf, shelf->jobs, 20, 2000);
    publish_keyed(shelf, "purged");
    publish_keyed(shelf, "again");
    shelf_commit(shelf);
    assert_true(has_key(shelf, "purged") && has_key(shelf, "again") && !has_key(shelf, "other"));
    shelf_purge(shelf, shelf->jobs, 0, 22, 2000);
    shelf_commit(shelf);
    assert_false(has_key(shelf, "purged") || has_key(shelf, "again"));
    publish_keyed(shelf, "again");
    shelf_reclaim(shelf);
    assert_true(has_key(shelf, "again") && !has_key(shelf, "purged"));
    assert_int_equal(shelf_count_keys(shelf, AREA_OWNER), 3);
}

static void a_window_closes_on_time_and_only_its_latest_end_counts(void **state) {
    struct shelf *shelf = *state;
    put_key(shelf, "short", (struct key_record){.open_until = 100});
    put_key(shelf, "renewed", (struct key_record){.open_until = 100});
    shelf_commit(shelf);
    put_key(shelf, "renewed", (struct key_record){.open_until = 200});
    shelf_commit(shelf);
    shelf_restart(shelf);
    for (shelf->batch.now = 99; shelf->batch.now <= 201; shelf->batch.now++) {
        do
            shelf_commit(shelf);
        while (shelf->result.next_window_end <= shelf->batch.now);
        assert_int_equal(has_key(shelf, "short"), shelf->batch.now < 100);
        assert_int_equal(has_key(shelf, "renewed"), shelf->batch.now < 200);
    }
    assert_int_equal(shelf->result.next_window_end, UINT64_MAX);
    assert_int_equal(shelf_count_keys(shelf, AREA_WINDOW), 0);
}

static void a_deleted_key_is_unknown(void **state) {
    struct shelf *shelf = *state;
    publish_keyed(shelf, "order");
    shelf_commit(shelf);
    shelf_settle(shelf, shelf->jobs, 0, 2000);
    batch_add_command(&shelf->batch, &(struct command){.kind = COMMAND_DELETE_KEY,
                                                       .subqueue = shelf->jobs->id,
                                                       .hash = key_hash_of(bytes_of("order"))});
    shelf_commit(shelf);
    assert_false(has_key(shelf, "order"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SHELF_TEST(a_purge_hides_its_range_at_once_and_spares_the_rest),
        SHELF_TEST(a_purge_takes_what_its_own_batch_appended),
        SHELF_TEST(a_shorter_purge_with_the_same_end_revives_nothing),
        SHELF_TEST(the_key_of_a_message_that_was_set_aside_matches_nothing),
        SHELF_TEST(a_deleted_queue_leaves_nothing_but_what_others_share),
        SHELF_TEST(a_dropped_schedule_spares_the_next),
        SHELF_TEST(a_huge_body_that_is_half_reclaimed_can_be_stored_again),
        SHELF_TEST(a_key_goes_with_its_purged_message_unless_it_was_taken_over),
        SHELF_TEST(a_window_closes_on_time_and_only_its_latest_end_counts),
        SHELF_TEST(a_deleted_key_is_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
