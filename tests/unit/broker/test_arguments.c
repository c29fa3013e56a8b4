#include <stdio.h>

#include "base/memory.h"
#include "tests/unit/support/bare_broker.h"

static bool declare_queue(struct amqp_bytes arguments) {
    struct queue_spec spec = {bytes_of("q"), arguments, .durable = true};
    return vhost_declare_queue(bare_vhost(), &spec, NULL, &refusal) != NULL;
}

static bool declare_exchange(const char *type, const char *arguments) {
    struct exchange_spec spec = {bytes_of("x"), bytes_of(type), table_of("%s", arguments),
                                 .durable = true};
    return vhost_declare_exchange(bare_vhost(), &spec, &refusal);
}

static void a_plain_queue_has_no_limit_and_no_feature(void **state) {
    (void)state;
    const struct queue_settings *settings = queue_settings(given_queue("q", "{'x-other': 1}"));
    assert_int_equal(settings->message_ttl_ms & settings->expires_ms & settings->max_length &
                         settings->max_length_bytes & settings->delivery_limit &
                         settings->consumer_timeout_ms,
                     QUEUE_UNSET);
    assert_int_equal(settings->retry_type, RETRY_DISABLED);
    assert_false(settings->deduplicate || settings->quorum || settings->has_dead_letter_exchange);
}

static void every_argument_reaches_its_setting_after_a_restart_too(void **state) {
    (void)state;
    given_queue("q", "{'x-message-ttl': 5000000000, 'x-expires': 2, 'x-max-length': 3,"
                     " 'x-max-length-bytes': 4, 'x-delivery-limit': 5, 'x-consumer-timeout': 6,"
                     " 'x-max-priority': 255, 'x-overflow': 'reject-publish-dlx',"
                     " 'x-single-active-consumer': true, 'x-dead-letter-exchange': '',"
                     " 'x-dead-letter-routing-key': 'dead', 'x-delayed-retry-type': 'failed',"
                     " 'x-delayed-retry-min': 7, 'x-delayed-retry-max': 8,"
                     " 'x-delayed-retry-multiplier': 1.5, 'x-message-deduplication': true,"
                     " 'x-deduplication-window': 9}");
    for (int boot = 0; boot < 2; boot++, bare_reopen()) {
        const struct queue_settings *got =
            queue_settings(vhost_queue_named(bare_vhost(), bytes_of("q")));
        const uint64_t numbers[] = {
            got->message_ttl_ms,   got->expires_ms,     got->max_length,
            got->max_length_bytes, got->delivery_limit, got->consumer_timeout_ms,
            got->retry_min_ms,     got->retry_max_ms,   got->deduplication_window_ms,
            got->max_priority,
        };
        const uint64_t expected[] = {5000000000, 2, 3, 4, 5, 6, 7, 8, 9, 255};
        assert_memory_equal(numbers, expected, sizeof expected);
        assert_int_equal(got->overflow, OVERFLOW_REJECT_PUBLISH_DLX);
        assert_int_equal(got->retry_type, RETRY_FAILED);
        assert_true(got->retry_multiplier == 1.5);
        assert_true(got->single_active_consumer && got->deduplicate);
        assert_true(got->has_dead_letter_exchange && got->dead_letter_exchange.size == 0);
        assert_true(got->has_dead_letter_key && bytes_are(got->dead_letter_key, "dead"));
    }
}

static void only_a_quorum_queue_has_a_delivery_limit_unasked(void **state) {
    (void)state;
    struct queue *usual = given_queue("usual", "{'x-queue-type': 'quorum'}");
    struct queue *patient =
        given_queue("patient", "{'x-queue-type': 'quorum', 'x-delivery-limit': -1}");
    assert_int_equal(queue_settings(usual)->delivery_limit, 20);
    assert_int_equal(queue_settings(patient)->delivery_limit, QUEUE_UNSET);
}

static void a_bad_value_is_refused_by_name_and_declares_nothing(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"x-expires", "0", "{value_zero,0}"},
        {"x-message-ttl", "315360000001", "{value_too_large,315360000001}"},
        {"x-max-priority", "256", "{max_value_exceeded,256}"},
        {"x-queue-type", "'stream'", "wqd has no stream queues; use 'classic' or 'quorum'"},
        {"x-queue-type", "'Quorum'", "\"unsupported queue type 'Quorum'\""},
        {"x-delivery-limit", "-2", "{value_negative,-2}"},
        {"x-delivery-limit", "'3'", "\"expected integer, got longstr\""},
        {"x-consumer-timeout", "-1", "{value_negative,-1}"},
        {"x-delayed-retry-min", "1.5", "\"expected integer, got double\""},
        {"x-delayed-retry-max", "9, 'x-delayed-retry-min': 10",
         "\"expected at least x-delayed-retry-min\""},
        {"x-delayed-retry-type", "'all failed'", "\"expected all, failed, returned or disabled\""},
        {"x-delayed-retry-multiplier", "0.5", "\"expected a number of at least 1\""},
        {"x-delayed-retry-multiplier", "'2'", "\"expected a number of at least 1\""},
        {"x-message-deduplication", "'true'", "{unacceptable_type,longstr}"},
        {"x-deduplication-window", "-1", "{value_negative,-1}"},
        {"x-dead-letter-routing-key", "'k'", "routing_key_but_no_dlx_defined"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        char text[256];
        snprintf(text, sizeof text, "invalid arg '%s' for queue 'q' in vhost '/': %s", cases[i][0],
                 cases[i][2]);
        assert_refused(declare_queue(table_of("{'%s': %s}", cases[i][0], cases[i][1])),
                       AMQP_PRECONDITION_FAILED, text);
    }
    assert_int_equal(topology_counts(bare_topology()).queues, 0);
}

static void a_redeclare_cannot_drop_or_change_a_safeguard(void **state) {
    (void)state;
    given_queue("q", "{'x-message-deduplication': true, 'x-consumer-timeout': 5}");
    assert_refused(declare_queue(table_of("{}")), AMQP_PRECONDITION_FAILED,
                   "inequivalent arg 'x-message-deduplication' for queue 'q' in vhost '/': "
                   "received none but current is the value 'true' of type 'bool'");
    assert_refused(declare_queue(table_of("{'x-delayed-retry-min': 1}")), AMQP_PRECONDITION_FAILED,
                   "inequivalent arg 'x-delayed-retry-min' for queue 'q' in vhost '/': received "
                   "the value '1' of type 'long' but current is none");
    struct queue *same =
        given_queue("q", "{'x-consumer-timeout': 9, 'x-message-deduplication': true}");
    assert_int_equal(queue_settings(same)->consumer_timeout_ms, 5);
}

static void a_default_type_holds_for_the_queues_that_can_have_it(void **state) {
    (void)state;
    struct vhost_spec vhost = {bytes_of("/"), .default_queue_type = bytes_of("quorum")};
    assert_non_null(topology_put_vhost(bare_topology(), &vhost, &refusal));
    struct queue_spec transient = {.name = bytes_of("transient")};
    assert_string_equal(queue_describe(given_queue("q", "{}")).type, "quorum");
    assert_string_equal(
        queue_describe(vhost_declare_queue(bare_vhost(), &transient, NULL, &refusal)).type,
        "classic");

    vhost.default_queue_type = bytes_of("classic");
    assert_non_null(topology_put_vhost(bare_topology(), &vhost, &refusal));
    bare_reopen();
    assert_true(queue_settings(vhost_queue_named(bare_vhost(), bytes_of("q")))->quorum);
}

static void bad_exchange_arguments_are_refused(void **state) {
    (void)state;
    static const char no_type[] =
        "Invalid argument, 'x-delayed-type' must be an existing exchange type";
    static const char *const cases[][3] = {
        {"x-delayed-message", "{}", no_type},
        {"x-delayed-message", "{'x-delayed-type': 'x-delayed-message'}", no_type},
        {"x-consistent-hash", "{'hash-property': 'app_id'}", "Unsupported property: app_id"},
        {"x-consistent-hash", "{'hash-header': 'a', 'hash-property': 'timestamp'}",
         "hash-header and hash-property are mutually exclusive"},
        {"direct", "{'alternate-exchange': 1}",
         "invalid type 'long' for arg 'alternate-exchange' in exchange 'x' in vhost '/'"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        assert_refused(declare_exchange(cases[i][0], cases[i][1]), AMQP_PRECONDITION_FAILED,
                       cases[i][2]);
    assert_true(declare_exchange("x-delayed-message", "{'x-delayed-type': 'topic'}"));
    assert_refused(declare_exchange("x-delayed-message", "{'x-delayed-type': 'direct'}"),
                   AMQP_PRECONDITION_FAILED,
                   "inequivalent arg 'x-delayed-type' for exchange 'x' in vhost '/': received "
                   "'direct' but current is 'topic'");
}

static void a_limit_refuses_what_is_new_and_names_its_setting(void **state) {
    (void)state;
    bare_options.max_queues = bare_options.max_exchanges = bare_options.max_bindings = 1;
    bare_reopen();
    for (int repeat = 0; repeat < 2; repeat++) {
        given_queue("first", "{}");
        given_exchange("only", "direct", "{}");
        given_binding("only", "first", "a", "{}");
    }
    struct binding_spec second = {bytes_of("only"), bytes_of("first"),
                                  .routing_key = bytes_of("b")};
    assert_refused(vhost_bind(bare_vhost(), &second, NULL, &refusal), AMQP_PRECONDITION_FAILED,
                   "binding limit (1) is reached; see --max-bindings");
    assert_refused(declare_exchange("direct", "{}"), AMQP_PRECONDITION_FAILED,
                   "exchange limit (1) is reached; see --max-exchanges");
    assert_refused(declare_queue(table_of("{}")), AMQP_PRECONDITION_FAILED,
                   "queue limit (1) is reached; see --max-queues");

    uint64_t ready;
    assert_true(vhost_delete_queue(bare_vhost(), bytes_of("first"), 0, NULL, &ready, &refusal));
    given_queue("q", "{}");
    given_binding("only", "q", "b", "{}");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BARE_TEST(a_plain_queue_has_no_limit_and_no_feature),
        BARE_TEST(every_argument_reaches_its_setting_after_a_restart_too),
        BARE_TEST(only_a_quorum_queue_has_a_delivery_limit_unasked),
        BARE_TEST(a_bad_value_is_refused_by_name_and_declares_nothing),
        BARE_TEST(a_redeclare_cannot_drop_or_change_a_safeguard),
        BARE_TEST(a_default_type_holds_for_the_queues_that_can_have_it),
        BARE_TEST(bad_exchange_arguments_are_refused),
        BARE_TEST(a_limit_refuses_what_is_new_and_names_its_setting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
