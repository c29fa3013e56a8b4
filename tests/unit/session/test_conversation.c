/* The order and the timing of what a session says. */
#include "base/memory.h"
#include "tests/unit/session/expect.h"

static void input_may_be_cut_anywhere(void **state) {
    struct peer *peer = join(*state, 0);
    struct buffer wire = {0};
    put_method(&wire, 1, METHOD(AMQP_BASIC_PUBLISH, .routing_key = bytes_of("jobs")));
    put_content(&wire, 1, zeros(2), bytes_of("a task"), AMQP_FRAME_OVERHEAD + 6);
    put_method(&wire, 1, METHOD(AMQP_BASIC_GET, JOBS, .no_ack = true));
    for (size_t step = 1; step <= wire.size; step++) {
        for (struct cursor rest = cursor_over(buffer_bytes(&wire)); rest.left > 0;)
            peer_write(peer, take_up_to(&rest, step));
        EXPECT(peer, AMQP_BASIC_GET_OK);
        struct amqp_frame frame;
        assert_true(peer_take_frame(peer, &frame) && peer_take_frame(peer, &frame));
        assert_true(bytes_are(frame.payload, "a task"));
    }
    buffer_free(&wire);
}

static void a_reply_that_promises_the_disk_waits_for_it(void **state) {
    struct session_fixture *fixture = *state;
    struct amqp_bytes name = bytes_of("kept");
    const struct {
        struct amqp_method request;
        uint32_t reply;
    } cases[] = {
        {{AMQP_QUEUE_DECLARE, .queue = name, .durable = true}, AMQP_QUEUE_DECLARE_OK},
        {{AMQP_EXCHANGE_DECLARE, .exchange = name, .type = bytes_of("direct"), .durable = true},
         AMQP_EXCHANGE_DECLARE_OK},
        {{AMQP_QUEUE_BIND, .queue = name, .exchange = name}, AMQP_QUEUE_BIND_OK},
        {{AMQP_QUEUE_UNBIND, .queue = name, .exchange = name}, AMQP_QUEUE_UNBIND_OK},
        {{AMQP_EXCHANGE_DELETE, .exchange = name}, AMQP_EXCHANGE_DELETE_OK},
        {{AMQP_QUEUE_DELETE, .queue = name}, AMQP_QUEUE_DELETE_OK},
        {{AMQP_QUEUE_PURGE, JOBS}, AMQP_QUEUE_PURGE_OK},
        {{.id = AMQP_CHANNEL_CLOSE}, AMQP_CHANNEL_CLOSE_OK},
    };
    struct peer *peer = join(fixture, 0);
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        fixture->disk_stalled = true;
        peer_publish(peer, "jobs", bytes_of("task"));
        peer_send(peer, 1, &cases[i].request);
        peer_send(peer, (uint16_t)(2 + i), METHOD(AMQP_CHANNEL_OPEN));
        EXPECT(peer, 0);
        fixture->disk_stalled = false;
        session_fixture_settle(fixture);
        EXPECT(peer, cases[i].reply);
        EXPECT(peer, AMQP_CHANNEL_OPEN_OK);
    }
}

static void a_commit_and_a_close_outwait_a_slow_disk_and_others_do_not(void **state) {
    struct session_fixture *fixture = *state;
    struct peer *committing = join(fixture, 0), *closing = join(fixture, 0),
                *other = join(fixture, 0);
    peer_send(committing, 1, METHOD(AMQP_TX_SELECT));
    EXPECT(committing, AMQP_TX_SELECT_OK);
    fixture->disk_stalled = true;
    peer_publish(committing, "jobs", bytes_of("task"));
    peer_send(committing, 1, METHOD(AMQP_TX_COMMIT));
    peer_publish(closing, "jobs", bytes_of("task"));
    peer_send(closing, 0, METHOD(AMQP_CONNECTION_CLOSE));
    session_fixture_pass_time(fixture, 60000);
    EXPECT(committing, 0);
    EXPECT(closing, 0);
    peer_send(other, 2, METHOD(AMQP_CHANNEL_OPEN));
    EXPECT(other, AMQP_CHANNEL_OPEN_OK);
    fixture->disk_stalled = false;
    session_fixture_settle(fixture);
    EXPECT(committing, AMQP_TX_COMMIT_OK);
    EXPECT(closing, AMQP_CONNECTION_CLOSE_OK);
    assert_false(closing->needs.end_output); /* The client hangs up first, if it is prompt. */
    session_fixture_pass_time(fixture, 60000);
    assert_true(closing->needs.close);
}

static void what_a_client_sent_before_hanging_up_is_acted_on_after_a_wait(void **state) {
    struct session_fixture *fixture = *state;
    struct peer *hasty = join(fixture, 0), *other = join(fixture, 0);
    fixture->disk_stalled = true;
    peer_send(hasty, 1, METHOD(AMQP_QUEUE_DECLARE, .durable = true));
    peer_publish(hasty, "jobs", bytes_of("task"));
    peer_hang_up(hasty);
    assert_int_equal(count_jobs(other), 0);
    fixture->disk_stalled = false;
    session_fixture_settle(fixture);
    assert_int_equal(count_jobs(other), 1);
    assert_null(hasty->session);
}

static void heartbeats_go_out_twice_a_period_and_two_silent_periods_end_it(void **state) {
    struct peer *peer = join(*state, 10);
    struct amqp_frame frame;
    session_fixture_pass_time(*state, 5000);
    for (int i = 0; i < 10; i++) {
        peer_send_frame(peer, AMQP_FRAME_HEARTBEAT, 0, zeros(0));
        session_fixture_pass_time(*state, 5000);
        assert_true(peer_take_frame(peer, &frame) && frame.type == AMQP_FRAME_HEARTBEAT);
        assert_false(peer_take_frame(peer, &frame));
    }
    for (int i = 0; i < 4; i++) {
        assert_non_null(peer->session);
        session_fixture_pass_time(*state, 5000);
    }
    assert_null(peer->session);
}

static void without_heartbeats_an_idle_client_stays(void **state) {
    struct peer *peer = join(*state, 0);
    for (int i = 0; i < 10; i++)
        session_fixture_pass_time(*state, 3600000);
    assert_int_equal(peer->taken, peer->received.size);
    assert_int_equal(count_jobs(peer), 0);
}

static void trickling_does_not_extend_the_time_to_log_in(void **state) {
    struct session_fixture *fixture = *state;
    struct peer *peer = fixture->peers;
    peer_connect(peer, fixture);
    session_fixture_pass_time(fixture, 9000);
    peer_write(peer, AMQP_PROTOCOL_HEADER);
    EXPECT(peer, AMQP_CONNECTION_START);
    session_fixture_pass_time(fixture, 1000);
    expect_close(peer, AMQP_NOT_ALLOWED, "login-timeout (10000 ms)");
}

static void a_close_that_is_not_answered_ends_after_two_seconds(void **state) {
    struct peer *peer = join(*state, 0), *other = join(*state, 0);
    session_close(peer->session, "maintenance");
    peer_publish(peer, "jobs", bytes_of("too late"));
    expect_close(peer, AMQP_CONNECTION_FORCED, "maintenance");
    assert_int_equal(count_jobs(other), 0);
    session_fixture_pass_time(*state, 1900);
    assert_non_null(peer->session);
    session_fixture_pass_time(*state, 100);
    assert_null(peer->session);
}

static void connections_that_close_together_inherit_nothing_from_each_other(void **state) {
    struct session_fixture *fixture = *state;
    struct peer *first = join(fixture, 0), *second = join(fixture, 0);
    peer_send(first, 1, METHOD(AMQP_BASIC_CONSUME, JOBS, .no_wait = true));
    peer_publish(first, "jobs", bytes_of("task"));
    EXPECT(first, AMQP_BASIC_DELIVER);
    peer_send(second, 1, METHOD(AMQP_BASIC_CONSUME, JOBS, .no_ack = true, .no_wait = true));
    assert_int_equal(sessions_close_of_user(fixture->sessions, bytes_of("nobody"), "gone"), 0);
    assert_int_equal(sessions_close_all(fixture->sessions, "gone"), 2);
    assert_int_equal(count_jobs(join(fixture, 0)), 1);
    expect_close(second, AMQP_CONNECTION_FORCED, "gone");
}

static void only_an_open_connection_is_found_by_its_name(void **state) {
    struct session_fixture *fixture = *state;
    struct amqp_bytes name = bytes_of("127.0.0.1:50001 -> 127.0.0.1:5672");
    join(fixture, 0);
    assert_null(sessions_find(fixture->sessions, name));
    struct peer *second = join(fixture, 0);
    assert_ptr_equal(sessions_find(fixture->sessions, name), second->session);
    session_close(second->session, "gone");
    assert_null(sessions_find(fixture->sessions, name));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SESSION_TEST(input_may_be_cut_anywhere),
        SESSION_TEST(a_reply_that_promises_the_disk_waits_for_it),
        SESSION_TEST(a_commit_and_a_close_outwait_a_slow_disk_and_others_do_not),
        SESSION_TEST(what_a_client_sent_before_hanging_up_is_acted_on_after_a_wait),
        SESSION_TEST(heartbeats_go_out_twice_a_period_and_two_silent_periods_end_it),
        SESSION_TEST(without_heartbeats_an_idle_client_stays),
        SESSION_TEST(trickling_does_not_extend_the_time_to_log_in),
        SESSION_TEST(a_close_that_is_not_answered_ends_after_two_seconds),
        SESSION_TEST(connections_that_close_together_inherit_nothing_from_each_other),
        SESSION_TEST(only_an_open_connection_is_found_by_its_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
