/* A search finds what a scan would, and reads few other messages on the way. */
#include "protocol/properties.h"
#include "storage/search.h"
#include "tests/unit/storage/store_fixture.h"

enum { COUNT = 2000 };

struct outcome {
    const struct filter *filter;
    size_t visited, matched;
};

static bool count_visit(void *context, struct stored_message *found) {
    struct outcome *outcome = context;
    outcome->visited++;
    outcome->matched += filter_matches(outcome->filter, found);
    message_release(found->message);
    return true;
}

static struct outcome search(struct store_fixture *fixture, const struct fixture_subqueue *subqueue,
                             struct scan scan, const struct filter *filter) {
    struct outcome outcome = {.filter = filter};
    scan.subqueue = subqueue->id;
    scan.schedule = subqueue->record.schedule;
    scan.with_spilled = true;
    scan.sequence_end = subqueue->record.next_sequence;
    while (!scan.finished) {
        view_search(store_begin_view(fixture->store), &scan, filter, count_visit, &outcome);
        store_end_view(fixture->store);
    }
    return outcome;
}

static void an_id_is_found_wherever_it_lies(void **state) {
    struct store_fixture *fixture = *state;
    uint64_t first = fixture->last_id + 1;
    for (size_t i = 0; i < COUNT; i++) {
        struct message *message = fixture_message(fixture, 100);
        message->id = first + 2 * (i < COUNT / 2 ? COUNT - 1 - i : i - COUNT / 2);
        fixture_append(fixture, fixture->jobs, message, i % 3 == 0 ? CHANGE_SPILLED : 0);
    }
    fixture_commit(fixture);
    for (uint64_t i = 0; i <= 2 * COUNT; i += 25) {
        struct filter filter = {.id_count = 1, .ids = {first + i}};
        struct scan scan = {
            .ordered_from = COUNT / 2, .ordered_end = COUNT, .wants_any = i % 3 == 0};
        struct outcome outcome = search(fixture, fixture->jobs, scan, &filter);
        assert_int_equal(outcome.matched, i % 2 == 0 && i < 2 * COUNT);
        assert_int_equal(outcome.visited, outcome.matched);
    }
}

static struct fixture_subqueue *delay_many(struct store_fixture *fixture) {
    struct fixture_subqueue *delayed =
        fixture_add_subqueue(fixture, fixture->jobs->id.owner, SUBQUEUE_DELAYED);
    for (size_t i = 0; i < COUNT; i++) {
        struct buffer properties = {0};
        properties_encode(
            &properties,
            &(struct amqp_properties){.present = i % 2 == 0 ? AMQP_MESSAGE_ID : 0,
                                      .message_id = bytes_of(i % 500 == 0 ? "rare" : "common")});
        struct message *message =
            message_new(&(struct message_parts){.properties = buffer_bytes(&properties)});
        buffer_free(&properties);
        message->id = ++fixture->last_id;
        fixture_append(fixture, delayed, message, i % 3 == 0 ? CHANGE_SPILLED : 0)->time =
            1 + i * 7 % 1009;
    }
    return delayed;
}

static struct outcome search_for(struct store_fixture *fixture,
                                 const struct fixture_subqueue *delayed, const char *property) {
    struct filter filter = {0};
    assert_true(filter_add(&filter, "property", property, &(struct store_error){0}));
    return search(fixture, delayed, (struct scan){0}, &filter);
}

static void a_delayed_message_id_is_found_through_the_index(void **state) {
    struct store_fixture *fixture = *state;
    const struct fixture_subqueue *delayed = delay_many(fixture);
    fixture_commit(fixture);
    struct outcome outcome = search_for(fixture, delayed, "message_id=rare");
    assert_int_equal(outcome.matched, 4);
    assert_int_equal(outcome.visited, 4);
    assert_int_equal(search_for(fixture, delayed, "message_id=common").matched, COUNT / 2 - 4);
    assert_int_equal(search_for(fixture, delayed, "message_id=none").visited, 0);
}

static void the_index_is_not_trusted_while_format_1_has_messages_there(void **state) {
    struct store_fixture *fixture = *state;
    struct fixture_subqueue *delayed = delay_many(fixture);
    delayed->record.undated_end = 1;
    fixture_commit(fixture);
    assert_int_equal(search_for(fixture, delayed, "message_id=rare").visited, COUNT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(an_id_is_found_wherever_it_lies),
        STORE_TEST(a_delayed_message_id_is_found_through_the_index),
        STORE_TEST(the_index_is_not_trusted_while_format_1_has_messages_there),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
