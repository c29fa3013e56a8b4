#include "base/memory.h"
#include "server/broker/topology/pattern.h"
#include "server/broker/topology/policy.h"
#include "tests/unit/support/bare_broker.h"

static bool put_policy(const char *name, const char *pattern, const char *apply_to,
                       int64_t priority, const char *definition) {
    struct policy_spec spec = {bytes_of(name), bytes_of(pattern),          bytes_of(apply_to),
                               priority,       table_of("%s", definition), POLICY_ORDINARY};
    return vhost_put_policy(bare_vhost(), &spec, &refusal);
}

static const struct queue_settings *settings_of(const char *queue) {
    return queue_settings(vhost_queue_named(bare_vhost(), bytes_of(queue)));
}

static void a_policy_reaches_old_and_new_queues_and_takes_its_settings_along(void **state) {
    (void)state;
    given_queue("jobs.old", "{}");
    given_queue("other", "{}");
    assert_true(put_policy("p", "^jobs\\.", "", 0, "{'max-length': 5}"));
    given_queue("jobs.new", "{}");
    for (int boot = 0; boot < 2; boot++, bare_reopen()) {
        assert_int_equal(settings_of("jobs.old")->max_length, 5);
        assert_int_equal(settings_of("jobs.new")->max_length, 5);
        assert_int_equal(settings_of("other")->max_length, QUEUE_UNSET);
    }
    assert_true(put_policy("p", "new|other", "", 0, "{'max-length': 6}"));
    assert_int_equal(settings_of("jobs.old")->max_length, QUEUE_UNSET);
    assert_int_equal(settings_of("other")->max_length, 6);

    assert_true(vhost_delete_policy(bare_vhost(), POLICY_ORDINARY, bytes_of("p")));
    assert_false(vhost_delete_policy(bare_vhost(), POLICY_ORDINARY, bytes_of("p")));
    for (int boot = 0; boot < 2; boot++, bare_reopen())
        assert_int_equal(settings_of("jobs.new")->max_length, QUEUE_UNSET);
}

static void the_highest_priority_applies_alone_and_names_break_ties(void **state) {
    (void)state;
    given_queue("q", "{}");
    assert_true(put_policy("low", "", "", -1, "{'max-length': 1, 'message-ttl': 1}"));
    assert_true(put_policy("b", "", "", 0, "{'max-length': 2}"));
    assert_true(put_policy("a", "", "", 0, "{'max-length': 3}"));
    assert_true(put_policy("c", "", "", 0, "{'max-length': 4}"));
    for (int boot = 0; boot < 2; boot++, bare_reopen()) {
        assert_int_equal(settings_of("q")->max_length, 3);
        assert_int_equal(settings_of("q")->message_ttl_ms, QUEUE_UNSET);
    }
    assert_true(put_policy("a", "", "", -2, "{'max-length': 3}"));
    assert_int_equal(settings_of("q")->max_length, 2);
}

static void apply_to_chooses_the_kind(void **state) {
    (void)state;
    static const struct {
        const char *apply_to;
        bool classic, quorum, exchange;
    } cases[] = {
        {"all", true, true, true},
        {"queues", true, true, false},
        {"classic_queues", true, false, false},
        {"quorum_queues", false, true, false},
        {"exchanges", false, false, true},
        {"streams", false, false, false},
    };
    struct queue *classic = given_queue("classic", "{}");
    struct queue *quorum = given_queue("quorum", "{'x-queue-type': 'quorum'}");
    struct exchange *exchange = given_exchange("x", "direct", "{}");
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        assert_true(put_policy("p", ".*", cases[i].apply_to, 0, "{'max-length': 1}"));
        assert_int_equal(queue_describe(classic).policy != NULL, cases[i].classic);
        assert_int_equal(queue_describe(quorum).policy != NULL, cases[i].quorum);
        assert_int_equal(exchange_describe(exchange).policy != NULL, cases[i].exchange);
    }
}

static void the_lower_limit_holds_and_otherwise_the_argument(void **state) {
    (void)state;
    given_queue("q", "{'x-max-length': 1, 'x-message-ttl': 9, 'x-delivery-limit': -1,"
                     " 'x-dead-letter-exchange': 'own', 'x-delayed-retry-min': 9,"
                     " 'x-message-deduplication': false}");
    given_queue("quorum", "{'x-queue-type': 'quorum'}");
    assert_true(put_policy("p", "", "", 0,
                           "{'max-length': 5, 'message-ttl': 5, 'delivery-limit': 50,"
                           " 'dead-letter-exchange': 'common', 'dead-letter-routing-key': 'k',"
                           " 'delayed-retry-min': 5, 'x-message-deduplication': true}"));
    const struct queue_settings *got = settings_of("q");
    assert_int_equal(got->max_length, 1);
    assert_int_equal(got->message_ttl_ms, 5);
    assert_int_equal(got->delivery_limit, 50);
    assert_int_equal(got->retry_min_ms, 9);
    assert_true(bytes_are(got->dead_letter_exchange, "own") &&
                bytes_are(got->dead_letter_key, "k"));
    assert_false(got->deduplicate);
    assert_int_equal(settings_of("quorum")->delivery_limit, 50);
    assert_true(settings_of("quorum")->deduplicate);
}

static void a_policy_gives_an_exchange_its_alternate(void **state) {
    (void)state;
    given_queue("rest", "{}");
    given_binding("amq.fanout", "rest", "", "{}");
    assert_true(put_policy("p", "", "", 0, "{'alternate-exchange': 'amq.fanout'}"));
    for (int boot = 0; boot < 2; boot++, bare_reopen()) {
        assert_string_equal(routed("amq.direct", "k", "{}"), "rest");
        assert_string_equal(routed("", "k", "{}"), "");
    }
    assert_true(put_policy("p", "", "", 0, "{'alternate-exchange': 'missing'}"));
    assert_string_equal(routed("amq.direct", "k", "{}"), "");
}

static void a_bad_policy_leaves_the_old_one_in_force(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"", "{}", "no policy provided"},
        {"", "{'max-lenght': 1}", "'max-lenght' is not a recognised policy setting"},
        {"", "{'max-priority': 1}", "'max-priority' is not a recognised policy setting"},
        {"", "{'delivery-limit': '3'}",
         "invalid value for policy setting 'delivery-limit': \"expected integer, got longstr\""},
        {"", "{'delayed-retry-min': 10, 'delayed-retry-max': 9}",
         "invalid value for policy setting 'delayed-retry-max': \"expected at least "
         "delayed-retry-min\""},
        {"(", "{'max-length': 2}",
         "invalid regular expression (missing closing parenthesis at offset 1): '('"},
    };
    given_queue("q", "{}");
    assert_true(put_policy("p", "", "", 0, "{'max-length': 1, 'ha-mode': 'all'}"));
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        assert_refused(put_policy("p", cases[i][0], "", 0, cases[i][1]), AMQP_PRECONDITION_FAILED,
                       cases[i][2]);
    assert_false(put_policy("p", "", "queue", 0, "{'max-length': 2}"));
    assert_int_equal(settings_of("q")->max_length, 1);
}

static void a_pattern_gives_up_on_endless_work_but_not_on_a_long_name(void **state) {
    (void)state;
    uint8_t name[NAME_SIZE_MAX];
    memset(name, 'a', sizeof name);
    name[sizeof name - 1] = 0xff;
    struct pattern *endless = pattern_new(bytes_of("^(a|aa)+\\d"), &refusal);
    struct pattern *usual = pattern_new(bytes_of("^(?!amq\\.)(\\w|-)+?a{200}"), &refusal);
    assert_false(pattern_matches(endless, (struct amqp_bytes){name, sizeof name}));
    assert_true(pattern_matches(usual, (struct amqp_bytes){name, sizeof name}));
    assert_false(pattern_matches(usual, bytes_of("")));
    pattern_free(endless);
    pattern_free(usual);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BARE_TEST(a_policy_reaches_old_and_new_queues_and_takes_its_settings_along),
        BARE_TEST(the_highest_priority_applies_alone_and_names_break_ties),
        BARE_TEST(apply_to_chooses_the_kind),
        BARE_TEST(the_lower_limit_holds_and_otherwise_the_argument),
        BARE_TEST(a_policy_gives_an_exchange_its_alternate),
        BARE_TEST(a_bad_policy_leaves_the_old_one_in_force),
        cmocka_unit_test(a_pattern_gives_up_on_endless_work_but_not_on_a_long_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
