#include "protocol/properties.h"
#include "protocol/table.h"
#include "storage/filter.h"
#include "tests/unit/storage/store_fixture.h"

/* 2026-03-01T12:00:00Z */
#define ENQUEUED_AT UINT64_C(1772366400000)

static bool body_matches(struct amqp_bytes body, const char *part, const char *value) {
    struct buffer headers = {0};
    struct buffer properties = {0};
    table_put_text(&headers, "tenant", bytes_of("a=b"));
    table_put_text(&headers, "zip", bytes_of("007"));
    table_put_integer(&headers, "try", -3);
    table_put_flag(&headers, "rush", true);
    properties_encode(&properties, &(struct amqp_properties){
                                       .present = AMQP_HEADERS | AMQP_PRIORITY | AMQP_MESSAGE_ID |
                                                  AMQP_TIMESTAMP | AMQP_APP_ID,
                                       .headers = buffer_bytes(&headers),
                                       .priority = 5,
                                       .message_id = bytes_of("job-77"),
                                       .timestamp = 1700000000,
                                       .app_id = bytes_of("shop")});
    struct message *message =
        message_new(&(struct message_parts){.properties = buffer_bytes(&properties), .body = body});
    message->id = 3ULL << 32 | 7;
    message->enqueued_at = ENQUEUED_AT;
    struct filter filter = {0};
    struct store_error error;
    assert_true(filter_add(&filter, part, value, &error));
    filter_set_now(&filter, ENQUEUED_AT + 3600 * 1000);
    assert_false(filter_is_empty(&filter) || filter_matches(&filter, &(struct stored_message){0}));
    bool matched = filter_matches(
        &filter, &(struct stored_message){.message = message, .state = MESSAGE_PARKED});
    message_release(message);
    buffer_free(&headers);
    buffer_free(&properties);
    return matched;
}

static bool matches(const char *part, const char *value) {
    return body_matches((struct amqp_bytes){(const uint8_t *)"\0订单 42", 10}, part, value);
}

static bool has_field(const char *body, const char *field) {
    return body_matches(bytes_of(body), "field", field);
}

static void a_property_is_matched_whole(void **state) {
    (void)state;
    assert_true(matches("property", "message_id=job-77") && matches("property", "app_id=shop"));
    assert_true(matches("property", "priority=5") && matches("property", "timestamp=1700000000"));
    assert_false(matches("property", "message_id=job-7") || matches("property", "type=shop") ||
                 matches("property", "type=") || matches("property", "priority=4"));
}

static void since_includes_its_moment_and_until_does_not(void **state) {
    (void)state;
    assert_true(matches("since", "1h") && matches("until", "59m59s"));
    assert_false(matches("since", "59m59s") || matches("until", "1h"));
    assert_true(matches("since", "2026-03-01T12:00Z") && matches("since", "1772366400000"));
    assert_true(matches("until", "2026-03-01 13:00:00.001+01:00"));
    assert_false(matches("until", "2026-03-01T13:00+01:00"));
    assert_false(matches("since", "2026-03-01T12:00:00.001Z"));
}

static void a_field_is_found_however_the_json_is_written(void **state) {
    (void)state;
    assert_true(has_field("{\"order\":{\"id\":4711}}", "order.id=4711"));
    assert_true(has_field("{ \"order\" :\n{\"id\": \"4711\"} }", "order.id=4711"));
    assert_true(has_field("{\"name\": \"\\u5f20\\u4f1f\"}", "name=张伟"));
    assert_true(has_field("[[1, 2.0], {\"a.b\": null}]", "0.1=2"));
    assert_true(has_field("[[1, 2.0], {\"a.b\": null}]", "*.a.b=null"));
    assert_true(has_field("{\"big\": 99999999999999999999, \"n\": 1}", "n=1"));
    assert_false(has_field("{\"order\":{\"id\":47110}}", "order.id=4711"));
    assert_false(has_field("{\"id\":4711}", "order.id=4711") || has_field("id=1", "id=1"));
    assert_false(has_field("{\"id\":4711}", "id=\"4711\""));
    assert_false(has_field("{\"id\":9007199254740993}", "id=9007199254740992"));
}

static void each_part_picks_what_a_person_would_mean(void **state) {
    (void)state;
    assert_true(matches("state", "parked") && matches("state", "ready,parked"));
    assert_false(matches("state", "ready"));
    assert_true(matches("id", "3-7"));
    assert_false(matches("id", "4-7"));
    assert_true(matches("grep", "单 42"));
    assert_false(matches("grep", "423"));
    assert_true(matches("header", "tenant=a=b") && matches("header", "zip=007"));
    assert_true(matches("header", "try=-3") && matches("header", "rush=true"));
    assert_false(matches("header", "tenant=a") || matches("header", "zip=7"));
    assert_false(matches("header", "try=-3x") || matches("header", "try=") ||
                 matches("header", "other="));
}

static void a_part_that_would_pick_too_much_is_refused(void **state) {
    (void)state;
    static const char *const cases[][3] = {{"grep", "", "is empty"},
                                           {"state", "", "is not ready"},
                                           {"id", "", "not a message's id"},
                                           {"header", "tenant", "NAME=VALUE"},
                                           {"property", "messageid=1", "is no property"},
                                           {"field", "order", "NAME=VALUE"},
                                           {"since", "1700000000", "neither a time ago"},
                                           {"until", "2026-02-30", "neither a time ago"},
                                           {"colour", "red", "no filter"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct store_error error;
        assert_false(filter_add(&(struct filter){0}, cases[i][0], cases[i][1], &error));
        assert_contains(error.text, cases[i][2]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_part_picks_what_a_person_would_mean),
        cmocka_unit_test(a_property_is_matched_whole),
        cmocka_unit_test(since_includes_its_moment_and_until_does_not),
        cmocka_unit_test(a_field_is_found_however_the_json_is_written),
        cmocka_unit_test(a_part_that_would_pick_too_much_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
