/* What a batch stores, and how it reads back. */
#include "storage/block.h"
#include "storage/body.h"
#include "tests/unit/storage/shelf.h"

static void every_part_of_a_message_comes_back(void **state) {
    struct shelf *shelf = *state;
    struct message *plain = shelf_message(shelf, 30);
    struct message *sent = message_derive(
        plain,
        &(struct message_parts){
            bytes_of("exchange"), bytes_of("键"), bytes_of("properties"), bytes_of("hidden"), {0}});
    message_release(plain);
    sent->expiration_ms = 0;
    sent->priority = 255;
    sent->persistent = false;
    sent->enqueued_at = 0xfedcba987654;
    struct change *change = shelf_append(shelf, shelf->jobs, sent, CHANGE_KEYED);
    change->key = (struct key_hash){UINT64_MAX, 7};
    change->deliveries = UINT16_MAX;
    change->returns = 3;
    shelf_commit(shelf);
    shelf_restart(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0");
    const struct stored_message *found = shelf->found;
    const struct message *message = found->message;
    assert_int_equal(message->id, 0x100000003);
    assert_int_equal(message->body.size, 30);
    assert_true(bytes_are(message->exchange, "exchange") && bytes_are(message->routing_key, "键"));
    assert_true(bytes_are(message->properties, "properties") &&
                bytes_are(message->hidden_keys, "hidden"));
    assert_int_equal(message->expiration_ms, 0);
    assert_int_equal(message->priority, 255);
    assert_int_equal(message->enqueued_at, 0xfedcba987654);
    assert_false(message->persistent);
    assert_true(found->has_key && found->key.high == UINT64_MAX && found->key.low == 7);
    assert_true(found->redelivered && found->deliveries == UINT16_MAX && found->returns == 3);
}

static void bodies_of_every_size_around_a_page_come_back(void **state) {
    struct shelf *shelf = *state;
    for (size_t pages = 0; pages < 3; pages++)
        for (size_t size = pages > 0 ? pages * CHUNK_SIZE - 60 : 0; size < pages * CHUNK_SIZE + 10;
             size++)
            shelf_publish(shelf, shelf->jobs, 1, size);
    shelf_commit(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0-149");
    assert_int_equal(shelf->found[0].message->body.size, 0);
    assert_int_equal(shelf->found[149].message->body.size, 2 * CHUNK_SIZE + 9);
    assert_string_equal(shelf_verify(shelf), "");
}

static void properties_larger_than_a_page_come_back(void **state) {
    struct shelf *shelf = *state;
    static const uint8_t properties[100000];
    for (size_t size = 0; size < 2; size++) {
        struct message *plain = shelf_message(shelf, size);
        shelf_append(
            shelf, shelf->jobs,
            message_derive(plain,
                           &(struct message_parts){.properties = {properties, sizeof properties}}),
            0);
        message_release(plain);
        shelf_publish(shelf, shelf->jobs, 2, 10);
    }
    shelf_commit(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0-5");
    assert_int_equal(shelf->found[3].message->properties.size, sizeof properties);
    assert_string_equal(shelf_verify(shelf), "");
}

static void small_messages_share_a_block_until_the_last_is_settled(void **state) {
    struct shelf *shelf = *state;
    shelf_publish(shelf, shelf->jobs, 20, 100);
    shelf_commit(shelf);
    assert_int_equal(shelf_count_keys(shelf, AREA_OWNER), 2); /* With the subqueue's record. */
    for (uint64_t sequence = 20; sequence-- > 0;)
        if (sequence != 7)
            shelf_settle(shelf, shelf->jobs, sequence, 100);
    shelf_commit(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "7");
    shelf_settle(shelf, shelf->jobs, 7, 100);
    shelf_commit(shelf);
    assert_int_equal(shelf_count_keys(shelf, AREA_OWNER), 1);
}

static void a_cancelled_append_leaves_a_hole_and_no_weight(void **state) {
    struct shelf *shelf = *state;
    assert_true(batch_is_void(&shelf->batch));
    shelf_publish(shelf, shelf->jobs, 2, 10);
    batch_cancel(&shelf->batch, shelf_append(shelf, shelf->jobs, shelf_message(shelf, LARGE), 0),
                 false);
    shelf->jobs->record.count--;
    shelf->jobs->record.bytes -= LARGE;
    shelf_publish(shelf, shelf->jobs, 2, 10);
    assert_false(batch_is_void(&shelf->batch));
    assert_true(shelf->batch.weight < LARGE);
    shelf_commit(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0-1 3-4");
    assert_int_equal(shelf_count_keys(shelf, AREA_BODY), 0);
}

static void holders_are_recorded_and_are_gone_in_the_next_boot(void **state) {
    struct shelf *shelf = *state;
    static const char *const tags[] = {"one", "two", "one", ""};
    shelf_publish(shelf, shelf->jobs, 5, 10);
    for (uint64_t i = 0; i < 4; i++) {
        shelf_hold(shelf, shelf->jobs, i, tags[i]);
        if (i % 2 == 1)
            shelf_commit(shelf);
    }
    shelf_scan(shelf, shelf->jobs);
    for (size_t i = 0; i < 4; i++) {
        struct holder holder = holder_decode(shelf->found[i].held_by);
        assert_int_equal(shelf->found[i].state, MESSAGE_UNACKED);
        assert_int_equal(shelf->found[i].held_since, 5000 + i);
        assert_true(bytes_are(holder.consumer_tag, tags[i]) && bytes_are(holder.user, "ann"));
        assert_false(shelf->found[i].redelivered);
    }
    shelf_restart(shelf);
    assert_int_equal(shelf->jobs->record.unacked, 0);
    shelf_settle(shelf, shelf->jobs, 0, 10);
    shelf_commit(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "1-4");
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(shelf->found[i].state, MESSAGE_READY);
        assert_int_equal(shelf->found[i].redelivered, i < 3);
        assert_int_equal(shelf->found[i].returns, 0);
    }
}

static void the_mark_flags_old_messages_through_two_crashes_and_no_new_one(void **state) {
    struct shelf *shelf = *state;
    shelf_publish(shelf, shelf->jobs, 3, 10);
    shelf->jobs->record.mark = 100;
    shelf_commit(shelf);
    shelf_scan(shelf, shelf->jobs);
    assert_false(shelf->found[0].redelivered);
    for (size_t crashes = 1; crashes <= 2; crashes++) {
        shelf_restart(shelf);
        shelf_publish(shelf, shelf->jobs, 1, 10);
        shelf_commit(shelf);
        shelf_scan(shelf, shelf->jobs);
        assert_int_equal(shelf->found_count, 3 + crashes);
        for (size_t i = 0; i < shelf->found_count; i++)
            assert_int_equal(shelf->found[i].redelivered, i < 3);
    }
}

static void subqueues_keep_their_messages_apart(void **state) {
    struct shelf *shelf = *state;
    struct shelf_subqueue *urgent =
        shelf_add_subqueue(shelf, shelf->jobs->id.owner, subqueue_number(255, true));
    struct shelf_subqueue *parked =
        shelf_add_subqueue(shelf, shelf->jobs->id.owner, SUBQUEUE_PARKED);
    struct shelf_subqueue *other = shelf_add_queue(shelf, "other");
    for (size_t i = 0; i < 50; i++) {
        shelf_publish(shelf, urgent, 1, 100);
        shelf_publish(shelf, other, 3, 100);
        shelf_publish(shelf, parked, 2, 100);
    }
    shelf_commit(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "");
    assert_string_equal(shelf_scan(shelf, urgent), "0-49");
    assert_string_equal(shelf_scan(shelf, other), "0-149");
    assert_string_equal(shelf_scan(shelf, parked), "0-99");
    assert_int_equal(shelf->found[0].state, MESSAGE_PARKED);
}

static void delayed_messages_come_by_due_time_and_then_in_order(void **state) {
    struct shelf *shelf = *state;
    static const uint64_t due[] = {900, 300, 1ULL << 40, 300, 100, 900, 2, 2, 2, 1};
    struct shelf_subqueue *subqueue =
        shelf_add_subqueue(shelf, shelf->jobs->id.owner, SUBQUEUE_DELAYED);
    for (size_t i = 0; i < 10; i++)
        shelf_append(shelf, subqueue, shelf_message(shelf, i == 4 ? LARGE : 10),
                     i == 3 ? CHANGE_SPILLED : 0)
            ->time = due[i];
    shelf_commit(shelf);
    assert_string_equal(shelf_scan(shelf, subqueue), "9 6-8 4 1 3 0 5 2");
    assert_true(shelf->found[9].state == MESSAGE_DELAYED && shelf->found[9].place.due_at == due[2]);
    shelf_settle(shelf, subqueue, 4, LARGE);
    shelf->batch.changes[0].time = due[4];
    shelf_commit(shelf);
    assert_string_equal(shelf_scan(shelf, subqueue), "9 6-8 1 3 0 5 2");
    assert_int_equal(shelf_count_keys(shelf, AREA_BODY), 0);
}

static void spilled_messages_merge_in_order_and_end_with_their_boot(void **state) {
    struct shelf *shelf = *state;
    for (size_t i = 0; i < 8; i++)
        shelf_append(shelf, shelf->jobs, shelf_message(shelf, i == 5 ? LARGE : 10),
                     i % 3 ? CHANGE_SPILLED : 0);
    shelf_commit(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0-7");
    assert_true(shelf->found[1].place.spilled && !shelf->found[3].place.spilled);
    shelf_restart(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0 3 6");
    shelf_reclaim(shelf);
    assert_int_equal(shelf_count_keys(shelf, AREA_OWNER), 4);
    assert_int_equal(shelf_count_keys(shelf, AREA_BODY), 0);
}

enum { LARGE_KEYS = 1 + (LARGE + CHUNK_SIZE - 1) / CHUNK_SIZE };

static void a_large_body_is_stored_once_and_goes_with_its_last_message(void **state) {
    struct shelf *shelf = *state;
    struct shelf_subqueue *other = shelf_add_queue(shelf, "other");
    struct message *message = shelf_message(shelf, LARGE);
    shelf_append(shelf, shelf->jobs, message_retain(message), 0);
    shelf_append(shelf, other, message, 0);
    shelf_commit(shelf);
    assert_int_equal(shelf_count_keys(shelf, AREA_BODY), LARGE_KEYS);
    shelf_settle(shelf, shelf->jobs, 0, LARGE);
    shelf_commit(shelf);
    assert_string_equal(shelf_scan(shelf, other), "0");
    shelf_settle(shelf, other, 0, LARGE); /* And moved back, in the same batch. */
    shelf_append(shelf, shelf->jobs, message_retain(shelf->found[0].message), 0);
    shelf_commit(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "1");
    shelf_settle(shelf, shelf->jobs, 1, LARGE);
    shelf_commit(shelf);
    assert_int_equal(shelf_count_keys(shelf, AREA_BODY), 0);
}

static struct message *stage_in_steps(struct shelf *shelf, size_t steps) {
    struct message *message = shelf_message(shelf, LARGE);
    for (size_t i = 0; i < steps; i++) {
        batch_add_command(&shelf->batch, &(struct command){.kind = COMMAND_STAGE,
                                                           .message = message,
                                                           .from = i * LARGE / 4,
                                                           .to = (i + 1) * LARGE / 4});
        shelf_commit(shelf);
    }
    return message;
}

static void a_staged_body_shows_only_with_its_message(void **state) {
    struct shelf *shelf = *state;
    struct message *message = stage_in_steps(shelf, 4);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "");
    batch_add_command(&shelf->batch, &(struct command){.kind = COMMAND_UNSTAGE, .id = message->id});
    shelf_append(shelf, shelf->jobs, message, 0);
    shelf_commit(shelf);
    shelf_restart(shelf);
    shelf_reclaim(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0");
    assert_int_equal(shelf_count_keys(shelf, AREA_STAGED), 0);
}

static void a_crash_while_staging_leaves_nothing_for_long(void **state) {
    struct shelf *shelf = *state;
    message_release(stage_in_steps(shelf, 2));
    shelf_reclaim(shelf);
    assert_int_equal(shelf_count_keys(shelf, AREA_BODY), 4);
    shelf_restart(shelf);
    shelf_reclaim(shelf);
    assert_int_equal(shelf_count_keys(shelf, AREA_BODY) + shelf_count_keys(shelf, AREA_STAGED), 0);
}

static void ids_read_as_they_are_written(void **state) {
    (void)state;
    char text[MESSAGE_ID_TEXT_SIZE];
    uint64_t id = 0;
    assert_string_equal(message_id_format(UINT64_MAX, text), "4294967295-4294967295");
    assert_true(message_id_parse("3-1042", &id));
    assert_int_equal(id, (3ULL << 32) + 1042);
    static const char *const wrong[] = {"", "3", "3-", "-3", "0-1", "3-1x", "3--1", "1-4294967296"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        assert_false(message_id_parse(wrong[i], &id));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SHELF_TEST(every_part_of_a_message_comes_back),
        SHELF_TEST(bodies_of_every_size_around_a_page_come_back),
        SHELF_TEST(properties_larger_than_a_page_come_back),
        SHELF_TEST(small_messages_share_a_block_until_the_last_is_settled),
        SHELF_TEST(a_cancelled_append_leaves_a_hole_and_no_weight),
        SHELF_TEST(holders_are_recorded_and_are_gone_in_the_next_boot),
        SHELF_TEST(the_mark_flags_old_messages_through_two_crashes_and_no_new_one),
        SHELF_TEST(subqueues_keep_their_messages_apart),
        SHELF_TEST(delayed_messages_come_by_due_time_and_then_in_order),
        SHELF_TEST(spilled_messages_merge_in_order_and_end_with_their_boot),
        SHELF_TEST(a_large_body_is_stored_once_and_goes_with_its_last_message),
        SHELF_TEST(a_staged_body_shows_only_with_its_message),
        SHELF_TEST(a_crash_while_staging_leaves_nothing_for_long),
        cmocka_unit_test(ids_read_as_they_are_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
