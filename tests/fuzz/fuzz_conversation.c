/* Any bytes as a script for two clients of a real broker, and for its clock, disk and alarms. Each
 * step is an octet, which is twice an `enum step` plus the client, and then that step's operands.
 *
 * Whatever happens, wqd must send only sound frames, never spin, and then serve a third client. */
#include <assert.h>

#include "tests/unit/support/session_fixture.h"

enum step {
    SEND_METHOD,     /* channel, and the payload as a short string */
    SEND_HEADER,     /* the same */
    SEND_BODY,       /* the same */
    SEND_LARGE_BODY, /* on channel 1; its size in units of 256 bytes */
    SEND_BYTES,      /* a short string */
    RECONNECT,       /* the heartbeat to log in with, or 255 for a bare socket */
    PASS_TIME,       /* tenths of a second */
    TOGGLE_READING,
    TOGGLE_DISK,
    TOGGLE_ALARM,
    CLOSE_BY_OPERATOR,
    STEP_COUNT,
};

static void check_output(struct peer *peer) {
    if (bytes_equal(buffer_bytes(&peer->received), AMQP_PROTOCOL_HEADER))
        return;
    while (peer_take_method(peer).id != 0)
        continue;
}

static void reconnect(struct session_fixture *fixture, struct peer *peer, uint8_t heartbeat_s) {
    if (peer->session != NULL)
        peer_hang_up(peer);
    if (peer->session != NULL) { /* It waits for the disk, an alarm or its output. */
        session_drop(peer->session);
        session_fixture_settle(fixture);
    }
    peer_connect(peer, fixture);
    if (heartbeat_s != UINT8_MAX)
        peer_log_in(peer, heartbeat_s);
}

static void take_step(struct session_fixture *fixture, struct cursor *script) {
    static const uint8_t zeros[UINT8_MAX * 256];
    uint8_t octet = take_u8(script);
    struct peer *peer = &fixture->peers[octet % 2];
    enum step step = (enum step)(octet / 2 % STEP_COUNT);
    switch (step) {
    case SEND_METHOD:
    case SEND_HEADER:
    case SEND_BODY: {
        uint8_t channel = take_u8(script);
        peer_send_frame(peer, (enum amqp_frame_type)(AMQP_FRAME_METHOD + step), channel,
                        take_short_string(script));
        break;
    }
    case SEND_LARGE_BODY:
        peer_send_frame(peer, AMQP_FRAME_BODY, 1,
                        (struct amqp_bytes){zeros, (size_t)take_u8(script) * 256});
        break;
    case SEND_BYTES:
        peer_write(peer, take_short_string(script));
        break;
    case RECONNECT:
        reconnect(fixture, peer, take_u8(script));
        break;
    case PASS_TIME:
        session_fixture_pass_time(fixture, (uint64_t)take_u8(script) * 100);
        break;
    case TOGGLE_READING:
        peer->stalled = !peer->stalled;
        break;
    case TOGGLE_DISK:
        fixture->disk_stalled = !fixture->disk_stalled;
        break;
    case TOGGLE_ALARM:
        broker_block_publishers(fixture->broker,
                                (broker_alarms(fixture->broker) & ALARM_TEST) == 0);
        break;
    default:
        if (peer->session != NULL)
            session_close(peer->session, "by an operator");
    }
    session_fixture_settle(fixture);
    check_output(&fixture->peers[0]);
    check_output(&fixture->peers[1]);
}

static void check_it_still_serves(struct session_fixture *fixture) {
    fixture->disk_stalled = false;
    broker_block_publishers(fixture->broker, false);
    struct peer *peer = &fixture->peers[2];
    reconnect(fixture, peer, 0);
    peer_send(peer, 1, METHOD(AMQP_QUEUE_DECLARE, .durable = true));
    struct amqp_method answer = peer_take_method(peer);
    assert(answer.id == AMQP_QUEUE_DECLARE_OK);
    struct amqp_bytes queue = bytes_copy(answer.queue);
    peer_publish(peer, (const char *)queue.data, bytes_of("task"));
    peer_send(peer, 1, METHOD(AMQP_BASIC_GET, .queue = queue));
    answer = peer_take_method(peer);
    assert(answer.id == AMQP_BASIC_GET_OK);
    bytes_free(queue);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct session_fixture *fixture = session_fixture_new();
    fixture->settings.memory_limit = 1 << 20;
    reconnect(fixture, &fixture->peers[0], 0);
    reconnect(fixture, &fixture->peers[1], 0);
    struct cursor script = {.next = data, .left = size};
    while (script.left > 0 && !script.overrun)
        take_step(fixture, &script);
    check_it_still_serves(fixture);
    session_fixture_free(fixture);
    return 0;
}
