#include "tests/unit/session/expect.h"

int set_up_fixture(void **state) {
    *state = session_fixture_new();
    return 0;
}

int tear_down_fixture(void **state) {
    session_fixture_free(*state);
    return 0;
}

struct peer *join(struct session_fixture *fixture, uint16_t heartbeat_s) {
    struct peer *peer = fixture->peers;
    while (peer->fixture != NULL)
        peer++;
    peer_connect(peer, fixture);
    peer_log_in(peer, heartbeat_s);
    peer_send(peer, 1, METHOD(AMQP_QUEUE_DECLARE, JOBS, .durable = true));
    EXPECT(peer, AMQP_QUEUE_DECLARE_OK);
    return peer;
}

void expect_close(struct peer *peer, enum amqp_code code, const char *part_of_text) {
    struct amqp_method close = peer_take_method(peer);
    assert_int_equal(close.id, amqp_code_closes_connection(code) ? AMQP_CONNECTION_CLOSE
                                                                 : AMQP_CHANNEL_CLOSE);
    assert_int_equal(close.reply_code, code);
    assert_non_null(
        memmem(close.reply_text.data, close.reply_text.size, part_of_text, strlen(part_of_text)));
}

uint32_t count_jobs(struct peer *peer) {
    peer_send(peer, 1, METHOD(AMQP_QUEUE_DECLARE, JOBS, .passive = true));
    struct amqp_method answer = peer_take_method(peer);
    assert_int_equal(answer.id, AMQP_QUEUE_DECLARE_OK);
    return answer.message_count;
}

size_t count_methods(struct peer *peer, uint32_t id) {
    size_t count = 0;
    for (uint32_t taken; (taken = peer_take_method(peer).id) != 0;)
        count += taken == id;
    return count;
}

struct amqp_bytes zeros(size_t size) {
    static uint8_t space[8 << 20];
    assert_true(size <= sizeof space);
    return (struct amqp_bytes){space, size};
}
