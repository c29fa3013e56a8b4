#include "protocol/properties.h"
#include "protocol/table.h"
#include "storage/filter.h"
#include "tests/unit/storage/store_fixture.h"

static bool matches(const char *part, const char *value) {
    struct buffer headers = {0};
    struct buffer properties = {0};
    table_put_text(&headers, "tenant", bytes_of("a=b"));
    table_put_text(&headers, "zip", bytes_of("007"));
    table_put_integer(&headers, "try", -3);
    table_put_flag(&headers, "rush", true);
    properties_encode(&properties, &(struct amqp_properties){.present = AMQP_HEADERS,
                                                             .headers = buffer_bytes(&headers)});
    struct message *message = message_new(&(struct message_parts){
        .properties = buffer_bytes(&properties), .body = {(const uint8_t *)"\0订单 42", 10}});
    message->id = 3ULL << 32 | 7;
    struct filter filter = {0};
    struct store_error error;
    assert_true(filter_add(&filter, part, value, &error));
    assert_false(filter_is_empty(&filter) || filter_matches(&filter, &(struct stored_message){0}));
    bool matched = filter_matches(
        &filter, &(struct stored_message){.message = message, .state = MESSAGE_PARKED});
    message_release(message);
    buffer_free(&headers);
    buffer_free(&properties);
    return matched;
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
        cmocka_unit_test(a_part_that_would_pick_too_much_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
