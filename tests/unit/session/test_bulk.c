/* Requests that are too large for one turn, and what other clients see meanwhile. */
#include "server/broker/topology/declare.h"
#include "tests/unit/session/expect.h"

enum { MANY = 12000 };

static void given_jobs(struct peer *producer, int count) {
    for (int i = 0; i < count; i++) {
        put_method(&producer->unread, 1,
                   METHOD(AMQP_BASIC_PUBLISH, .routing_key = bytes_of("jobs")));
        put_content_header(&producer->unread, 1, 0, zeros(2));
    }
    count_jobs(producer);
}

static struct peer *given_holder(struct session_fixture *fixture) {
    struct peer *holder = join(fixture, 0);
    given_jobs(holder, MANY);
    peer_send(holder, 1, METHOD(AMQP_BASIC_QOS, .prefetch_count = MANY));
    peer_send(holder, 1, METHOD(AMQP_BASIC_CONSUME, JOBS, .no_wait = true));
    assert_int_equal(count_methods(holder, AMQP_BASIC_DELIVER), MANY);
    return holder;
}

static void no_new_message_overtakes_those_that_a_closed_channel_gives_back(void **state) {
    struct peer *holder = given_holder(*state), *worker = join(*state, 0);
    peer_send(worker, 1, METHOD(AMQP_BASIC_QOS, .prefetch_count = 1));
    peer_send(worker, 1, METHOD(AMQP_BASIC_CONSUME, JOBS, .no_wait = true));
    given_jobs(join(*state, 0), 2);
    assert_int_equal(count_methods(worker, AMQP_BASIC_DELIVER), 1);

    /* The first closes the holder's channel for an error, so that nobody waits for the returns. */
    put_method(&holder->unread, 1, METHOD(AMQP_BASIC_ACK, .delivery_tag = MANY + 1));
    put_method(&holder->unread, 2, METHOD(AMQP_CHANNEL_OPEN));
    peer_send(holder, 2, METHOD(AMQP_BASIC_CONSUME, JOBS, .no_ack = true, .no_wait = true));
    EXPECT(holder, AMQP_CHANNEL_CLOSE);
    EXPECT(holder, AMQP_CHANNEL_OPEN_OK);
    for (int i = 0; i <= MANY; i++) {
        struct amqp_method method = peer_take_method(holder);
        assert_int_equal(method.id, AMQP_BASIC_DELIVER);
        assert_int_equal(method.redelivered, i < MANY);
    }
}

static void a_close_is_answered_when_all_is_back(void **state) {
    struct peer *holder = given_holder(*state);
    put_method(&holder->unread, 1, METHOD(AMQP_CHANNEL_CLOSE));
    put_method(&holder->unread, 2, METHOD(AMQP_CHANNEL_OPEN));
    peer_send(holder, 2, METHOD(AMQP_QUEUE_DECLARE, JOBS, .passive = true));
    EXPECT(holder, AMQP_CHANNEL_CLOSE_OK);
    EXPECT(holder, AMQP_CHANNEL_OPEN_OK);
    assert_int_equal(peer_take_method(holder).message_count, MANY);
}

static void an_ack_for_all_does_not_take_what_was_recovered(void **state) {
    struct peer *holder = join(*state, 0);
    given_jobs(holder, MANY);
    peer_send(holder, 1, METHOD(AMQP_BASIC_CONSUME, JOBS, .consumer_tag = bytes_of("a")));
    peer_send(holder, 1, METHOD(AMQP_BASIC_CANCEL, .consumer_tag = bytes_of("a")));
    assert_int_equal(count_methods(holder, AMQP_BASIC_DELIVER), MANY);
    put_method(&holder->unread, 1, METHOD(AMQP_BASIC_RECOVER, .requeue = true));
    peer_send(holder, 1, METHOD(AMQP_BASIC_ACK, .multiple = true));
    assert_int_equal(count_jobs(join(*state, 0)), MANY);
}

static void a_purge_counts_every_requeued_message(void **state) {
    struct peer *holder = given_holder(*state), *admin = join(*state, 0);
    given_jobs(admin, 5);
    peer_send(holder, 0, METHOD(AMQP_CONNECTION_CLOSE));
    peer_send(admin, 1, METHOD(AMQP_QUEUE_PURGE, JOBS));
    assert_int_equal(peer_take_method(admin).message_count, MANY + 5);
    peer_send(admin, 1, METHOD(AMQP_QUEUE_PURGE, JOBS));
    assert_int_equal(peer_take_method(admin).message_count, 0);
}

static void a_multiple_ack_after_a_rollback_covers_the_same_deliveries(void **state) {
    struct peer *holder = given_holder(*state);
    peer_send(holder, 1, METHOD(AMQP_TX_SELECT));
    peer_send(holder, 1, METHOD(AMQP_BASIC_ACK, .delivery_tag = 10, .multiple = true));
    peer_send(holder, 1, METHOD(AMQP_TX_ROLLBACK));
    peer_send(holder, 1, METHOD(AMQP_BASIC_ACK, .delivery_tag = MANY - 1, .multiple = true));
    peer_send(holder, 1, METHOD(AMQP_TX_COMMIT));
    peer_send(holder, 1, METHOD(AMQP_CHANNEL_CLOSE));
    assert_int_equal(count_jobs(join(*state, 0)), 1);
}

static void a_close_is_answered_when_every_exclusive_queue_is_gone(void **state) {
    struct session_fixture *fixture = *state;
    struct peer *owner = join(fixture, 0);
    for (int i = 0; i < MANY; i++)
        put_method(&owner->unread, 1,
                   METHOD(AMQP_QUEUE_DECLARE, .exclusive = true, .no_wait = true));
    count_jobs(owner);
    assert_int_equal(topology_counts(broker_topology(fixture->broker)).queues, MANY + 1);
    peer_send(owner, 0, METHOD(AMQP_CONNECTION_CLOSE));
    EXPECT(owner, AMQP_CONNECTION_CLOSE_OK);
    assert_int_equal(topology_counts(broker_topology(fixture->broker)).queues, 1);
}

static uint64_t slow_clock_us(void) {
    static uint64_t now_us;
    return now_us += 1000;
}

static void input_that_takes_long_is_left_for_the_next_turn(void **state) {
    struct session_fixture *fixture = *state;
    struct peer *producer = join(fixture, 0);
    struct buffer input = {0};
    for (int i = 0; i < 500; i++) {
        put_method(&input, 1, METHOD(AMQP_BASIC_PUBLISH, .routing_key = bytes_of("jobs")));
        put_content_header(&input, 1, 0, zeros(2));
    }
    sessions_set_clock(fixture->sessions, slow_clock_us);
    session_receive(producer->session, buffer_bytes(&input));
    buffer_free(&input);
    assert_in_range(broker_stats(fixture->broker)->messages.published, 1, 50);
    assert_int_equal(count_jobs(producer), 500);
}

static void hand_over(struct peer *peer, const char *key, int count) {
    struct buffer input = {0};
    for (int i = 0; i < count; i++) {
        put_method(&input, 1,
                   METHOD(AMQP_BASIC_PUBLISH, .exchange = bytes_of("amq.fanout"),
                          .routing_key = bytes_of(key)));
        put_content_header(&input, 1, 0, (struct amqp_bytes){(const uint8_t *)"\x10\0\2", 3});
    }
    session_receive(peer->session, buffer_bytes(&input));
    buffer_free(&input);
}

static void publishers_that_each_fill_a_batch_take_turns(void **state) {
    enum { QUEUES = 1100, PUBLISHERS = 3, EACH = 6 };
    static const char *const names[PUBLISHERS] = {"a", "b", "c"};
    struct peer *admin = join(*state, 0), *publishers[PUBLISHERS];
    for (int i = 0; i < QUEUES; i++) {
        put_method(&admin->unread, 1, METHOD(AMQP_QUEUE_DECLARE, .durable = true, .no_wait = true));
        put_method(&admin->unread, 1,
                   METHOD(AMQP_QUEUE_BIND, .exchange = bytes_of("amq.fanout"), .no_wait = true));
    }
    peer_send(admin, 1,
              METHOD(AMQP_QUEUE_BIND, JOBS, .exchange = bytes_of("amq.fanout"), .no_wait = true));
    for (int i = 0; i < PUBLISHERS; i++)
        publishers[i] = join(*state, 0);
    for (int i = 0; i < PUBLISHERS; i++)
        hand_over(publishers[i], names[i], EACH);
    for (int i = 0; i < PUBLISHERS; i++)
        count_jobs(publishers[i]);

    peer_send(admin, 1, METHOD(AMQP_BASIC_CONSUME, JOBS, .no_ack = true, .no_wait = true));
    int taken[PUBLISHERS] = {0};
    for (int i = 0; i < PUBLISHERS * EACH / 2; i++)
        taken[*peer_take_method(admin).routing_key.data - 'a']++;
    for (int i = 0; i < PUBLISHERS; i++)
        assert_in_range(taken[i], EACH / 2 - 1, EACH / 2 + 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SESSION_TEST(no_new_message_overtakes_those_that_a_closed_channel_gives_back),
        SESSION_TEST(a_close_is_answered_when_all_is_back),
        SESSION_TEST(an_ack_for_all_does_not_take_what_was_recovered),
        SESSION_TEST(a_purge_counts_every_requeued_message),
        SESSION_TEST(a_multiple_ack_after_a_rollback_covers_the_same_deliveries),
        SESSION_TEST(a_close_is_answered_when_every_exclusive_queue_is_gone),
        SESSION_TEST(input_that_takes_long_is_left_for_the_next_turn),
        SESSION_TEST(publishers_that_each_fill_a_batch_take_turns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
