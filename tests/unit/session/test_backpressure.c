/* What a session holds for a client that is too fast, too slow or blocked. */
#include "protocol/table.h"
#include "tests/unit/session/expect.h"

enum { KIB = 1024, MIB = 1024 * KIB, PIECE = 64 * KIB };

static void block(struct session_fixture *fixture, bool blocked) {
    broker_block_publishers(fixture->broker, blocked);
    session_fixture_settle(fixture);
}

static void announce(struct peer *peer, uint16_t channel, size_t size) {
    put_method(&peer->unread, channel, METHOD(AMQP_BASIC_PUBLISH, .routing_key = bytes_of("jobs")));
    put_content_header(&peer->unread, channel, size, zeros(2));
}

static void send_body(struct peer *peer, uint16_t channel, size_t size) {
    for (; size > 0; size -= PIECE)
        peer_send_frame(peer, AMQP_FRAME_BODY, channel, zeros(PIECE));
}

static void deliveries_stop_past_a_mebibyte_of_unsent_output(void **state) {
    struct peer *producer = join(*state, 0), *worker = join(*state, 0);
    peer_send(worker, 1, METHOD(AMQP_BASIC_CONSUME, JOBS, .no_ack = true, .no_wait = true));
    worker->stalled = true;
    for (int i = 0; i < 40; i++)
        peer_publish(producer, "jobs", zeros(PIECE));
    assert_int_equal(count_jobs(producer), 40 - MIB / PIECE);
    worker->stalled = false;
    session_fixture_settle(*state);
    assert_int_equal(count_methods(worker, AMQP_BASIC_DELIVER), 40);
}

static void a_large_unsent_delivery_keeps_no_request_out(void **state) {
    struct peer *producer = join(*state, 0), *worker = join(*state, 0);
    peer_send(worker, 1, METHOD(AMQP_BASIC_CONSUME, JOBS, .no_wait = true));
    worker->stalled = true;
    peer_publish(producer, "jobs", zeros(6 * MIB));
    peer_publish(worker, "jobs", bytes_of("task"));
    assert_int_equal(count_jobs(producer), 1);
}

static void requests_wait_while_their_replies_are_not_read(void **state) {
    struct peer *producer = join(*state, 0), *getter = join(*state, 0);
    getter->stalled = true;
    for (int i = 0; i < 6; i++) {
        peer_publish(producer, "jobs", zeros(MIB));
        peer_send(getter, 1, METHOD(AMQP_BASIC_GET, JOBS, .no_ack = true));
    }
    assert_int_equal(count_jobs(producer), 2);
    getter->stalled = false;
    session_fixture_settle(*state);
    assert_int_equal(count_methods(getter, AMQP_BASIC_GET_OK), 6);
}

static void a_blocked_publisher_is_told_is_not_read_and_needs_no_heartbeats(void **state) {
    struct session_fixture *fixture = *state;
    struct peer *producer = join(fixture, 1), *idle = join(fixture, 0);
    block(fixture, true);
    for (int i = 0; i < 10; i++)
        peer_publish(producer, "jobs", zeros(PIECE));
    assert_true(producer->unread.size > 6 * PIECE);
    for (int i = 0; i < 10; i++)
        session_fixture_pass_time(fixture, 500);
    assert_int_equal(sessions_totals(fixture->sessions)->blocked, 1);
    block(fixture, false);
    EXPECT(producer, AMQP_CONNECTION_BLOCKED);
    EXPECT(producer, AMQP_CONNECTION_UNBLOCKED);
    EXPECT(producer, 0);
    assert_int_equal(count_jobs(idle), 10);
}

static void memory_past_the_limit_holds_back_the_very_next_publish(void **state) {
    struct session_fixture *fixture = *state;
    struct peer *producer = join(fixture, 0), *idle = join(fixture, 0);
    int64_t excess = (int64_t)fixture->settings.memory_limit + 1;
    broker_charge_memory(fixture->broker, excess);
    peer_publish(producer, "jobs", bytes_of("task"));
    assert_int_equal(count_jobs(idle), 0);
    broker_charge_memory(fixture->broker, -excess);
    session_fixture_settle(fixture);
    EXPECT(producer, AMQP_CONNECTION_BLOCKED);
    EXPECT(producer, AMQP_CONNECTION_UNBLOCKED);
    assert_int_equal(count_jobs(idle), 1);
}

static struct peer *blocked_worker(struct session_fixture *fixture, struct peer *producer) {
    struct peer *worker = join(fixture, 0);
    peer_send(worker, 1, METHOD(AMQP_BASIC_QOS, .prefetch_count = 1));
    peer_send(worker, 1, METHOD(AMQP_BASIC_CONSUME, JOBS, .exclusive = true));
    for (int i = 0; i < 3; i++)
        peer_publish(producer, "jobs", bytes_of("task"));
    block(fixture, true);
    for (int i = 0; i < 8; i++)
        peer_publish(worker, "jobs", zeros(PIECE));
    assert_int_equal(count_methods(worker, AMQP_BASIC_DELIVER), 1);
    return worker;
}

static void acks_pass_a_blocked_publish_but_no_other_method(void **state) {
    struct peer *producer = join(*state, 0), *worker = blocked_worker(*state, producer);
    peer_send(worker, 1, METHOD(AMQP_BASIC_ACK, .delivery_tag = 1));
    EXPECT(worker, AMQP_BASIC_DELIVER);
    peer_send(worker, 2, METHOD(AMQP_CHANNEL_OPEN));
    peer_send(worker, 1, METHOD(AMQP_BASIC_ACK, .delivery_tag = 2));
    EXPECT(worker, 0);
    block(*state, false);
    assert_int_equal(count_methods(worker, AMQP_BASIC_DELIVER), 1);
    assert_int_equal(count_jobs(producer), 8);
}

static void a_worker_that_dies_blocked_makes_way_and_loses_no_publish(void **state) {
    struct peer *heir = join(*state, 0), *worker = blocked_worker(*state, heir);
    peer_hang_up(worker);
    peer_send(heir, 1, METHOD(AMQP_BASIC_CONSUME, JOBS, .no_ack = true));
    assert_int_equal(count_methods(heir, AMQP_BASIC_DELIVER), 3);
    block(*state, false);
    assert_int_equal(count_methods(heir, AMQP_BASIC_DELIVER), 8);
    assert_null(worker->session);
}

static void an_announced_size_takes_no_memory(void **state) {
    struct session_fixture *fixture = *state;
    struct peer *peer = join(fixture, 0);
    uint64_t before = broker_stats(fixture->broker)->memory_used;
    announce(peer, 1, 100 * MIB);
    send_body(peer, 1, PIECE);
    assert_in_range(broker_stats(fixture->broker)->memory_used - before, PIECE, 2 * PIECE);
}

/* Both have sent 2 MiB of 4, with a budget of 1 MiB between them. */
static void compete(struct session_fixture *fixture, struct peer *first, struct peer *second) {
    fixture->settings.memory_limit = 4 * MIB;
    announce(first, 1, 4 * MIB);
    send_body(first, 1, 2 * MIB);
    announce(second, 1, 4 * MIB);
    send_body(second, 1, 2 * MIB);
    assert_int_equal(first->unread.size, 0);
    assert_true(second->unread.size > MIB);
}

static void past_the_budget_large_messages_take_turns_and_small_ones_pass(void **state) {
    struct peer *first = join(*state, 0), *second = join(*state, 0), *small = join(*state, 0);
    compete(*state, first, second);
    send_body(second, 1, 2 * MIB);
    peer_publish(small, "jobs", zeros(2 * PIECE));
    for (size_t sent = 0; sent < 2 * MIB; sent += PIECE) {
        assert_int_equal(count_jobs(small), 1);
        session_fixture_pass_time(*state, 4000);
        send_body(first, 1, PIECE);
    }
    assert_int_equal(count_jobs(small), 3);
}

static void a_half_sent_message_that_stalls_others_is_cut_off(void **state) {
    struct peer *first = join(*state, 0), *second = join(*state, 0);
    compete(*state, first, second);
    session_fixture_pass_time(*state, 5000);
    expect_close(first, AMQP_RESOURCE_ERROR, "memory-limit");
    session_fixture_pass_time(*state, 60000); /* This one keeps nobody waiting. */
    send_body(second, 1, 2 * MIB);
    assert_int_equal(count_jobs(second), 1);
}

static void one_connection_cannot_leave_ever_more_messages_half_sent(void **state) {
    struct session_fixture *fixture = *state;
    fixture->settings.max_message_size = 2 * MIB;
    struct peer *peer = join(fixture, 0);
    for (uint16_t channel = 2; channel < 42; channel++)
        peer_send(peer, channel, METHOD(AMQP_CHANNEL_OPEN));
    assert_int_equal(count_methods(peer, AMQP_CHANNEL_OPEN_OK), 40);
    for (uint16_t channel = 2; channel < 42; channel++) {
        announce(peer, channel, 2 * MIB);
        send_body(peer, channel, MIB);
    }
    expect_close(peer, AMQP_RESOURCE_ERROR, "max-message-size");
}

static void a_worker_that_dies_blocked_has_failed_its_tasks(void **state) {
    struct peer *worker = join(*state, 0), *observer = join(*state, 0);
    struct buffer arguments = {0};
    table_put_integer(&arguments, "x-delayed-retry-min", 60000);
    table_put_text(&arguments, "x-delayed-retry-type", bytes_of("failed"));
    peer_send(worker, 1, METHOD(AMQP_QUEUE_DELETE, JOBS));
    peer_send(
        worker, 1,
        METHOD(AMQP_QUEUE_DECLARE, JOBS, .durable = true, .arguments = buffer_bytes(&arguments)));
    buffer_free(&arguments);
    peer_publish(worker, "jobs", bytes_of("task"));
    peer_send(worker, 1, METHOD(AMQP_BASIC_GET, JOBS));
    assert_int_equal(count_methods(worker, AMQP_BASIC_GET_OK), 1);
    block(*state, true);
    peer_publish(worker, "results", bytes_of("result"));
    peer_hang_up(worker);
    assert_int_equal(count_jobs(observer), 0);
    session_fixture_pass_time(*state, 61000);
    assert_int_equal(count_jobs(observer), 1);
}

static void declares_that_wait_for_no_reply_wait_for_a_stalled_disk(void **state) {
    struct session_fixture *fixture = *state;
    struct peer *peer = join(fixture, 0);
    struct buffer arguments = {0};
    table_put_text(&arguments, "note", zeros(PIECE));
    fixture->disk_stalled = true;
    for (int i = 0; i < 200; i++) {
        peer_send(peer, 1, METHOD(AMQP_QUEUE_DELETE, JOBS, .no_wait = true));
        peer_send(peer, 1,
                  METHOD(AMQP_QUEUE_DECLARE, JOBS, .durable = true, .no_wait = true,
                         .arguments = buffer_bytes(&arguments)));
    }
    buffer_free(&arguments);
    assert_in_range(broker_stats(fixture->broker)->memory_used, 0, 9 * MIB);
    fixture->disk_stalled = false;
    session_fixture_settle(fixture);
    assert_int_equal(peer->unread.size, 0);
    assert_int_equal(count_jobs(peer), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SESSION_TEST(a_worker_that_dies_blocked_has_failed_its_tasks),
        SESSION_TEST(declares_that_wait_for_no_reply_wait_for_a_stalled_disk),
        SESSION_TEST(deliveries_stop_past_a_mebibyte_of_unsent_output),
        SESSION_TEST(a_large_unsent_delivery_keeps_no_request_out),
        SESSION_TEST(requests_wait_while_their_replies_are_not_read),
        SESSION_TEST(a_blocked_publisher_is_told_is_not_read_and_needs_no_heartbeats),
        SESSION_TEST(memory_past_the_limit_holds_back_the_very_next_publish),
        SESSION_TEST(acks_pass_a_blocked_publish_but_no_other_method),
        SESSION_TEST(a_worker_that_dies_blocked_makes_way_and_loses_no_publish),
        SESSION_TEST(an_announced_size_takes_no_memory),
        SESSION_TEST(past_the_budget_large_messages_take_turns_and_small_ones_pass),
        SESSION_TEST(a_half_sent_message_that_stalls_others_is_cut_off),
        SESSION_TEST(one_connection_cannot_leave_ever_more_messages_half_sent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
