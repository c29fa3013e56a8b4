/* How many messages a crash flags as redelivered though they reached nobody. */
#include <errno.h>

#include "protocol/properties.h"
#include "server/broker/channel/channel.h"
#include "storage/store.h"
#include "tests/unit/support/bare_broker.h"

enum { BACKLOG = 2000, COMMIT_INTERVAL_US = 1000, SECOND_US = 1000 * 1000 };

static struct channel *channel;
static int commit_errno;

static int before_commit(void *context) {
    (void)context;
    return commit_errno;
}

static void pass_time(uint64_t microseconds) {
    bare_options.monotonic_us += microseconds;
    broker_set_time(bare_broker, bare_options.wall_ms, bare_options.monotonic_us);
    broker_turn(bare_broker);
    broker_collect(bare_broker);
}

static void open_channel(void) {
    static const struct channel_events no_events;
    channel = channel_open(broker_channels(bare_broker),
                           &(struct channel_identity){.vhost = bare_vhost()}, &no_events, NULL);
}

static void publish(size_t count) {
    struct buffer properties = {0};
    properties_encode(&properties, &(struct amqp_properties){.present = AMQP_DELIVERY_MODE,
                                                             .delivery_mode = AMQP_PERSISTENT});
    for (size_t i = 0; i < count; i++) {
        struct message *message = message_new(&(struct message_parts){
            .routing_key = bytes_of("jobs"), .properties = buffer_bytes(&properties)});
        while (channel_publish(channel, message, false, &refusal) == OUTCOME_LATER)
            pass_time(COMMIT_INTERVAL_US);
    }
    buffer_free(&properties);
    pass_time(COMMIT_INTERVAL_US);
}

static int start(void **state) {
    static const struct store_hooks hooks = {
        .unsynced = true, .threadless = true, .before_commit = before_commit};
    if (bare_start(state) != 0)
        return 1;
    given_queue("jobs", "{}");
    bare_options.hooks = &hooks;
    bare_options.max_unacked = UINT64_MAX;
    bare_reopen();
    open_channel();
    publish(BACKLOG);
    return 0;
}

static int finish(void **state) {
    channel_close(channel);
    return bare_finish(state);
}

static void restart(int errno_of_commits) {
    commit_errno = errno_of_commits;
    broker_stop(bare_broker);
    channel_close(channel);
    broker_close(bare_broker);
    commit_errno = 0;
    bare_open();
    open_channel();
}

static void crash(void) {
    restart(EIO);
}

struct taken {
    size_t flagged, waits;
};

/* Leaves them unacked. */
static struct taken take(size_t count) {
    struct queue *queue = vhost_queue_named(bare_vhost(), bytes_of("jobs"));
    struct taken taken = {0};
    for (size_t i = 0; i < count; i++) {
        struct delivery delivery;
        for (; channel_get(channel, queue, false, &delivery, &refusal) == OUTCOME_LATER;
             taken.waits++)
            pass_time(COMMIT_INTERVAL_US);
        assert_non_null(delivery.message);
        message_release(delivery.message);
        taken.flagged += delivery.redelivered;
    }
    return taken;
}

static void take_at_pace(size_t commits, size_t per_commit) {
    for (size_t i = 0; i < commits; i++) {
        take(per_commit);
        pass_time(COMMIT_INTERVAL_US);
    }
}

static void a_crash_flags_nothing_in_a_queue_that_never_delivered(void **state) {
    (void)state;
    crash();
    assert_int_equal(take(BACKLOG).flagged, 0);
}

static void a_crash_flags_what_was_delivered_and_a_few_commits_worth_more(void **state) {
    (void)state;
    take_at_pace(20, 10);
    take(5);
    crash();
    assert_int_equal(take(205).flagged, 205);
    assert_in_range(take(BACKLOG - 205).flagged, 0, 40);
}

static void the_lead_shrinks_when_a_worker_slows_down(void **state) {
    (void)state;
    take_at_pace(10, 100);
    take_at_pace(30, 1);
    crash();
    assert_in_range(take(BACKLOG).flagged, 1030, 1030 + 8);
}

static void a_crash_after_an_idle_second_flags_only_what_was_delivered(void **state) {
    (void)state;
    take_at_pace(20, 10);
    for (int i = 0; i < 10; i++)
        pass_time(SECOND_US / 10);
    crash();
    assert_int_equal(take(BACKLOG).flagged, 200);
}

static void a_shutdown_flags_only_what_was_delivered(void **state) {
    (void)state;
    take_at_pace(20, 10);
    restart(0);
    assert_int_equal(take(BACKLOG).flagged, 200);
}

static void flags_outlast_further_crashes_and_do_not_spread(void **state) {
    (void)state;
    take_at_pace(20, 10);
    take(5);
    for (int i = 0; i < 3; i++) {
        crash();
        assert_int_equal(take(1).flagged, 1);
        pass_time(COMMIT_INTERVAL_US);
    }
    crash();
    assert_int_equal(take(205).flagged, 205);
    assert_in_range(take(BACKLOG - 205).flagged, 0, 40);
}

static void messages_that_come_after_a_crash_are_not_flagged(void **state) {
    (void)state;
    take_at_pace(BACKLOG / 100, 100);
    crash();
    publish(100);
    crash();
    assert_int_equal(take(BACKLOG + 100).flagged, BACKLOG);
}

static void a_steady_worker_never_waits_for_the_watermark(void **state) {
    (void)state;
    take_at_pace(20, 5);
    for (int i = 0; i < 20; i++) {
        assert_int_equal(take(5).waits, 0);
        pass_time(COMMIT_INTERVAL_US);
    }
}

#define MARK_TEST(test) cmocka_unit_test_setup_teardown(test, start, finish)

int main(void) {
    const struct CMUnitTest tests[] = {
        MARK_TEST(a_crash_flags_nothing_in_a_queue_that_never_delivered),
        MARK_TEST(a_crash_flags_what_was_delivered_and_a_few_commits_worth_more),
        MARK_TEST(the_lead_shrinks_when_a_worker_slows_down),
        MARK_TEST(a_crash_after_an_idle_second_flags_only_what_was_delivered),
        MARK_TEST(a_shutdown_flags_only_what_was_delivered),
        MARK_TEST(flags_outlast_further_crashes_and_do_not_spread),
        MARK_TEST(messages_that_come_after_a_crash_are_not_flagged),
        MARK_TEST(a_steady_worker_never_waits_for_the_watermark),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
