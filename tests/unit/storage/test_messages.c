/* What a batch stores, and how it reads back. */
#include "storage/block.h"
#include "storage/body.h"
#include "tests/unit/storage/store_fixture.h"

static void every_part_of_a_message_comes_back(void **state) {
    struct store_fixture *fixture = *state;
    struct message *plain = fixture_message(fixture, 30);
    struct message *sent = message_derive(
        plain,
        &(struct message_parts){
            bytes_of("exchange"), bytes_of("键"), bytes_of("properties"), bytes_of("hidden"), {0}});
    message_release(plain);
    sent->expiration_ms = 0;
    sent->priority = 255;
    sent->persistent = false;
    sent->enqueued_at = 0xfedcba987654;
    struct change *change = fixture_append(fixture, fixture->jobs, sent, CHANGE_KEYED);
    change->key = (struct key_hash){UINT64_MAX, 7};
    change->deliveries = UINT16_MAX;
    change->returns = 3;
    fixture_commit(fixture);
    fixture_restart(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0");
    const struct stored_message *found = fixture->found;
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
    struct store_fixture *fixture = *state;
    for (size_t pages = 0; pages < 3; pages++)
        for (size_t size = pages > 0 ? pages * CHUNK_SIZE - 60 : 0; size < pages * CHUNK_SIZE + 10;
             size++)
            fixture_publish(fixture, fixture->jobs, 1, size);
    fixture_commit(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0-149");
    assert_int_equal(fixture->found[0].message->body.size, 0);
    assert_int_equal(fixture->found[149].message->body.size, 2 * CHUNK_SIZE + 9);
    assert_string_equal(fixture_verify(fixture), "");
}

static void properties_larger_than_a_page_come_back(void **state) {
    struct store_fixture *fixture = *state;
    static const uint8_t properties[100000];
    for (size_t size = 0; size < 2; size++) {
        struct message *plain = fixture_message(fixture, size);
        fixture_append(
            fixture, fixture->jobs,
            message_derive(plain,
                           &(struct message_parts){.properties = {properties, sizeof properties}}),
            0);
        message_release(plain);
        fixture_publish(fixture, fixture->jobs, 2, 10);
    }
    fixture_commit(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0-5");
    assert_int_equal(fixture->found[3].message->properties.size, sizeof properties);
    assert_string_equal(fixture_verify(fixture), "");
}

static void small_messages_share_a_block_until_the_last_is_settled(void **state) {
    struct store_fixture *fixture = *state;
    fixture_publish(fixture, fixture->jobs, 20, 100);
    fixture_commit(fixture);
    assert_int_equal(fixture_count_keys(fixture, AREA_OWNER), 2); /* With the subqueue's record. */
    for (uint64_t sequence = 20; sequence-- > 0;)
        if (sequence != 7)
            fixture_settle(fixture, fixture->jobs, sequence, 100);
    fixture_commit(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "7");
    fixture_settle(fixture, fixture->jobs, 7, 100);
    fixture_commit(fixture);
    assert_int_equal(fixture_count_keys(fixture, AREA_OWNER), 1);
}

static void a_cancelled_append_leaves_a_hole_and_no_weight(void **state) {
    struct store_fixture *fixture = *state;
    assert_true(batch_is_void(&fixture->batch));
    fixture_publish(fixture, fixture->jobs, 2, 10);
    batch_cancel(&fixture->batch,
                 fixture_append(fixture, fixture->jobs, fixture_message(fixture, LARGE), 0), false);
    fixture->jobs->record.count--;
    fixture->jobs->record.bytes -= LARGE;
    fixture_publish(fixture, fixture->jobs, 2, 10);
    assert_false(batch_is_void(&fixture->batch));
    assert_true(fixture->batch.weight < LARGE);
    fixture_commit(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0-1 3-4");
    assert_int_equal(fixture_count_keys(fixture, AREA_BODY), 0);
}

static void holders_are_recorded_and_are_gone_in_the_next_boot(void **state) {
    struct store_fixture *fixture = *state;
    static const char *const tags[] = {"one", "two", "one", ""};
    fixture_publish(fixture, fixture->jobs, 5, 10);
    for (uint64_t i = 0; i < 4; i++) {
        fixture_hold(fixture, fixture->jobs, i, tags[i]);
        if (i % 2 == 1)
            fixture_commit(fixture);
    }
    fixture_scan(fixture, fixture->jobs);
    for (size_t i = 0; i < 4; i++) {
        struct holder holder = holder_decode(fixture->found[i].held_by);
        assert_int_equal(fixture->found[i].state, MESSAGE_UNACKED);
        assert_int_equal(fixture->found[i].held_since, 5000 + i);
        assert_true(bytes_are(holder.consumer_tag, tags[i]) && bytes_are(holder.user, "ann"));
        assert_false(fixture->found[i].redelivered);
    }
    fixture_restart(fixture);
    assert_int_equal(fixture->jobs->record.unacked, 0);
    fixture_settle(fixture, fixture->jobs, 0, 10);
    fixture_commit(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "1-4");
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(fixture->found[i].state, MESSAGE_READY);
        assert_int_equal(fixture->found[i].redelivered, i < 3);
        assert_int_equal(fixture->found[i].returns, 0);
    }
}

static void the_mark_flags_old_messages_through_two_crashes_and_no_new_one(void **state) {
    struct store_fixture *fixture = *state;
    fixture_publish(fixture, fixture->jobs, 3, 10);
    fixture->jobs->record.watermark = 100;
    fixture_commit(fixture);
    fixture_scan(fixture, fixture->jobs);
    assert_false(fixture->found[0].redelivered);
    for (size_t crashes = 1; crashes <= 2; crashes++) {
        fixture_restart(fixture);
        fixture_publish(fixture, fixture->jobs, 1, 10);
        fixture_commit(fixture);
        fixture_scan(fixture, fixture->jobs);
        assert_int_equal(fixture->found_count, 3 + crashes);
        for (size_t i = 0; i < fixture->found_count; i++)
            assert_int_equal(fixture->found[i].redelivered, i < 3);
    }
}

static void subqueues_keep_their_messages_apart(void **state) {
    struct store_fixture *fixture = *state;
    struct fixture_subqueue *urgent =
        fixture_add_subqueue(fixture, fixture->jobs->id.owner, subqueue_number(255, true));
    struct fixture_subqueue *parked =
        fixture_add_subqueue(fixture, fixture->jobs->id.owner, SUBQUEUE_PARKED);
    struct fixture_subqueue *other = fixture_add_queue(fixture, "other");
    for (size_t i = 0; i < 50; i++) {
        fixture_publish(fixture, urgent, 1, 100);
        fixture_publish(fixture, other, 3, 100);
        fixture_publish(fixture, parked, 2, 100);
    }
    fixture_commit(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "");
    assert_string_equal(fixture_scan(fixture, urgent), "0-49");
    assert_string_equal(fixture_scan(fixture, other), "0-149");
    assert_string_equal(fixture_scan(fixture, parked), "0-99");
    assert_int_equal(fixture->found[0].state, MESSAGE_PARKED);
}

static void delayed_messages_come_by_due_time_and_then_in_order(void **state) {
    struct store_fixture *fixture = *state;
    static const uint64_t due[] = {900, 300, 1ULL << 40, 300, 100, 900, 2, 2, 2, 1};
    struct fixture_subqueue *subqueue =
        fixture_add_subqueue(fixture, fixture->jobs->id.owner, SUBQUEUE_DELAYED);
    for (size_t i = 0; i < 10; i++)
        fixture_append(fixture, subqueue, fixture_message(fixture, i == 4 ? LARGE : 10),
                       i == 3 ? CHANGE_SPILLED : 0)
            ->time = due[i];
    fixture_commit(fixture);
    assert_string_equal(fixture_scan(fixture, subqueue), "9 6-8 4 1 3 0 5 2");
    assert_true(fixture->found[9].state == MESSAGE_DELAYED &&
                fixture->found[9].place.due_at == due[2]);
    fixture_settle(fixture, subqueue, 4, LARGE);
    fixture->batch.changes[0].time = due[4];
    fixture_commit(fixture);
    assert_string_equal(fixture_scan(fixture, subqueue), "9 6-8 1 3 0 5 2");
    assert_int_equal(fixture_count_keys(fixture, AREA_BODY), 0);
}

static void spilled_messages_merge_in_order_and_end_with_their_boot(void **state) {
    struct store_fixture *fixture = *state;
    for (size_t i = 0; i < 8; i++)
        fixture_append(fixture, fixture->jobs, fixture_message(fixture, i == 5 ? LARGE : 10),
                       i % 3 ? CHANGE_SPILLED : 0);
    fixture_commit(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0-7");
    assert_true(fixture->found[1].place.spilled && !fixture->found[3].place.spilled);
    fixture_restart(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0 3 6");
    fixture_reclaim(fixture);
    assert_int_equal(fixture_count_keys(fixture, AREA_OWNER), 4);
    assert_int_equal(fixture_count_keys(fixture, AREA_BODY), 0);
}

enum { LARGE_KEYS = 1 + (LARGE + CHUNK_SIZE - 1) / CHUNK_SIZE };

static void a_large_body_is_stored_once_and_goes_with_its_last_message(void **state) {
    struct store_fixture *fixture = *state;
    struct fixture_subqueue *other = fixture_add_queue(fixture, "other");
    struct message *message = fixture_message(fixture, LARGE);
    fixture_append(fixture, fixture->jobs, message_retain(message), 0);
    fixture_append(fixture, other, message, 0);
    fixture_commit(fixture);
    assert_int_equal(fixture_count_keys(fixture, AREA_BODY), LARGE_KEYS);
    fixture_settle(fixture, fixture->jobs, 0, LARGE);
    fixture_commit(fixture);
    assert_string_equal(fixture_scan(fixture, other), "0");
    fixture_settle(fixture, other, 0, LARGE); /* And moved back, in the same batch. */
    fixture_append(fixture, fixture->jobs, message_retain(fixture->found[0].message), 0);
    fixture_commit(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "1");
    fixture_settle(fixture, fixture->jobs, 1, LARGE);
    fixture_commit(fixture);
    assert_int_equal(fixture_count_keys(fixture, AREA_BODY), 0);
}

static struct message *stage_in_steps(struct store_fixture *fixture, size_t steps) {
    struct message *message = fixture_message(fixture, LARGE);
    for (size_t i = 0; i < steps; i++) {
        batch_add_command(&fixture->batch, &(struct command){.kind = COMMAND_STAGE,
                                                             .message = message,
                                                             .from = i * LARGE / 4,
                                                             .to = (i + 1) * LARGE / 4});
        fixture_commit(fixture);
    }
    return message;
}

static void a_staged_body_shows_only_with_its_message(void **state) {
    struct store_fixture *fixture = *state;
    struct message *message = stage_in_steps(fixture, 4);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "");
    batch_add_command(&fixture->batch,
                      &(struct command){.kind = COMMAND_UNSTAGE, .id = message->id});
    fixture_append(fixture, fixture->jobs, message, 0);
    fixture_commit(fixture);
    fixture_restart(fixture);
    fixture_reclaim(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0");
    assert_int_equal(fixture_count_keys(fixture, AREA_STAGED), 0);
}

static void a_crash_while_staging_leaves_nothing_for_long(void **state) {
    struct store_fixture *fixture = *state;
    message_release(stage_in_steps(fixture, 2));
    fixture_reclaim(fixture);
    assert_int_equal(fixture_count_keys(fixture, AREA_BODY), 4);
    fixture_restart(fixture);
    fixture_reclaim(fixture);
    assert_int_equal(
        fixture_count_keys(fixture, AREA_BODY) + fixture_count_keys(fixture, AREA_STAGED), 0);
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
        STORE_TEST(every_part_of_a_message_comes_back),
        STORE_TEST(bodies_of_every_size_around_a_page_come_back),
        STORE_TEST(properties_larger_than_a_page_come_back),
        STORE_TEST(small_messages_share_a_block_until_the_last_is_settled),
        STORE_TEST(a_cancelled_append_leaves_a_hole_and_no_weight),
        STORE_TEST(holders_are_recorded_and_are_gone_in_the_next_boot),
        STORE_TEST(the_mark_flags_old_messages_through_two_crashes_and_no_new_one),
        STORE_TEST(subqueues_keep_their_messages_apart),
        STORE_TEST(delayed_messages_come_by_due_time_and_then_in_order),
        STORE_TEST(spilled_messages_merge_in_order_and_end_with_their_boot),
        STORE_TEST(a_large_body_is_stored_once_and_goes_with_its_last_message),
        STORE_TEST(a_staged_body_shows_only_with_its_message),
        STORE_TEST(a_crash_while_staging_leaves_nothing_for_long),
        cmocka_unit_test(ids_read_as_they_are_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
