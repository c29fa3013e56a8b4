#include "tests/unit/support/session_fixture.h"

#include <assert.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "protocol/table.h"

enum {
    READ_SIZE = 64 * 1024,
    PACING_US = 5000,   /* settling moves the clock this far at most, for commits that wait */
    TURNS_MAX = 100000, /* more would be a spin */
};

static uint64_t wall_ms(const struct session_fixture *fixture) {
    return UINT64_C(1700000000000) + fixture->now_us / 1000;
}

static void note_store(void *context, struct store *store) {
    ((struct session_fixture *)context)->store = store;
}

struct session_fixture *session_fixture_new(void) {
    struct session_fixture *fixture = must_calloc(1, sizeof *fixture);
    const char *parent = getenv("TMPDIR");
    int length = asprintf(&fixture->directory, "%s/wqd-session-XXXXXX", parent ? parent : "/tmp");
    bool made = length > 0 && mkdtemp(fixture->directory) != NULL;
    assert(made);
    log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_TEXT);
    struct settings *settings = &fixture->settings;
    settings_init(settings);
    fixture->now_us = 1000000;
    fixture->auth = auth_new(settings);
    fixture->hooks = (struct store_hooks){.unsynced = true,
                                          .threadless = true,
                                          .stepped = true,
                                          .opened = note_store,
                                          .context = fixture};
    fixture->options = (struct broker_options){
        .data_directory = fixture->directory,
        .memory_limit = settings->memory_limit,
        .disk_reserve = 1 << 20,
        .max_queues = settings->max_queues,
        .max_exchanges = settings->max_exchanges,
        .max_bindings = settings->max_bindings,
        .max_consumers = settings->max_consumers,
        .max_unacked = settings->max_unacked,
        .max_transaction_size = settings->max_transaction_size,
        .wall_ms = wall_ms(fixture),
        .monotonic_us = fixture->now_us,
        .restore_access = auth_restore,
        .context = fixture->auth,
        .hooks = &fixture->hooks,
    };
    struct store_error store_error;
    struct amqp_error error;
    fixture->broker = broker_open(&fixture->options, &store_error);
    bool started = fixture->broker != NULL && auth_start(fixture->auth, fixture->broker, &error);
    assert(started);
    fixture->sessions = sessions_new(settings, fixture->broker, fixture->auth);
    session_fixture_settle(fixture);
    return fixture;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void session_fixture_free(struct session_fixture *fixture) {
    for (struct peer *peer = fixture->peers; peer < fixture->peers + FIXTURE_PEERS; peer++) {
        if (peer->session != NULL)
            session_free(peer->session);
        buffer_free(&peer->unread);
        buffer_free(&peer->received);
    }
    const struct session_totals *totals = sessions_totals(fixture->sessions);
    assert(totals->connections == 0 && totals->channels == 0 && totals->blocked == 0);
    sessions_free(fixture->sessions);
    auth_free(fixture->auth);
    bool committed = broker_close(fixture->broker);
    assert(committed);
    nftw(fixture->directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(fixture->directory);
    settings_free(&fixture->settings);
    free(fixture);
}

static bool take_output(struct peer *peer) {
    struct iovec vector;
    bool took = false;
    while (!peer->stalled && session_output(peer->session, &vector, 1) > 0) {
        put_bytes(&peer->received, (struct amqp_bytes){vector.iov_base, vector.iov_len});
        session_sent(peer->session, vector.iov_len);
        took = true;
    }
    return took;
}

static void serve(void *context) {
    struct peer *peer = context;
    take_output(peer);
    peer->needs = session_needs(peer->session);
    if (peer->needs.timer_ms > 0)
        peer->timer_at_us = peer->fixture->now_us + peer->needs.timer_ms * 1000;
    if (peer->needs.close) {
        session_free(peer->session);
        peer->session = NULL;
    }
}

/* Does what the socket's events would. */
static void poll_peer(struct peer *peer) {
    if (take_output(peer))
        session_touch(peer->session);
    if (peer->timer_at_us <= peer->fixture->now_us) {
        peer->timer_at_us = UINT64_MAX;
        session_time_out(peer->session);
    }
    if (peer->needs.input && peer->unread.size > 0) {
        struct cursor unread = cursor_over(buffer_bytes(&peer->unread));
        session_receive(peer->session, take_up_to(&unread, READ_SIZE));
        memmove(peer->unread.data, unread.next, unread.left);
        peer->unread.size = unread.left;
    } else if (peer->needs.input && peer->hung_up) {
        session_end_input(peer->session);
    }
}

static bool step_store(struct session_fixture *fixture) {
    bool stepped = store_step_reader(fixture->store);
    stepped |= !fixture->disk_stalled && store_step_writer(fixture->store);
    if (stepped)
        broker_collect(fixture->broker);
    return stepped;
}

/* Returns when the next one is due. */
static uint64_t take_turn(struct session_fixture *fixture) {
    broker_set_time(fixture->broker, wall_ms(fixture), fixture->now_us);
    for (struct peer *peer = fixture->peers; peer < fixture->peers + FIXTURE_PEERS; peer++) {
        if (peer->session != NULL)
            poll_peer(peer);
    }
    uint64_t due_us = broker_turn(fixture->broker);
    if (sessions_resume(fixture->sessions, fixture->now_us))
        due_us = broker_turn(fixture->broker);
    assert(broker_fatal_error(fixture->broker) == NULL);
    bool served = sessions_each_changed(fixture->sessions, serve);
    return step_store(fixture) || served || sessions_next_turn(fixture->sessions) == 0 ? 0 : due_us;
}

void session_fixture_settle(struct session_fixture *fixture) {
    uint64_t until_us = fixture->now_us + PACING_US, due_us;
    for (int turns = 0; (due_us = take_turn(fixture)) <= until_us; turns++) {
        assert(turns < TURNS_MAX);
        if (due_us > fixture->now_us)
            fixture->now_us = due_us;
    }
}

void session_fixture_pass_time(struct session_fixture *fixture, uint64_t milliseconds) {
    fixture->now_us += milliseconds * 1000;
    session_fixture_settle(fixture);
}

void peer_connect(struct peer *peer, struct session_fixture *fixture) {
    assert(peer->session == NULL);
    buffer_free(&peer->unread);
    buffer_free(&peer->received);
    struct session_origin origin = {{"127.0.0.1", (uint16_t)(50000 + (peer - fixture->peers))},
                                    {"127.0.0.1", 5672},
                                    .loopback = true};
    *peer = (struct peer){.fixture = fixture,
                          .session = session_new(fixture->sessions, &origin, peer),
                          .timer_at_us = UINT64_MAX};
    session_fixture_settle(fixture);
}

void peer_log_in(struct peer *peer, uint16_t heartbeat_s) {
    static const uint8_t response[] = "\0guest\0guest";
    struct buffer capabilities = {0}, properties = {0};
    table_put_flag(&capabilities, "connection.blocked", true);
    table_put_flag(&capabilities, "consumer_cancel_notify", true);
    table_put_table(&properties, "capabilities", buffer_bytes(&capabilities));
    put_bytes(&peer->unread, AMQP_PROTOCOL_HEADER);
    put_method(&peer->unread, 0,
               METHOD(AMQP_CONNECTION_START_OK, .peer_properties = buffer_bytes(&properties),
                      .mechanism = bytes_of("PLAIN"), .response = {response, sizeof response - 1}));
    put_method(&peer->unread, 0, METHOD(AMQP_CONNECTION_TUNE_OK, .heartbeat = heartbeat_s));
    put_method(&peer->unread, 0, METHOD(AMQP_CONNECTION_OPEN, .vhost = bytes_of("/")));
    peer_send(peer, 1, METHOD(AMQP_CHANNEL_OPEN));
    buffer_free(&capabilities);
    buffer_free(&properties);
    for (uint32_t id; (id = peer_take_method(peer).id) != AMQP_CHANNEL_OPEN_OK;)
        assert(id != 0);
}

void peer_write(struct peer *peer, struct amqp_bytes bytes) {
    put_bytes(&peer->unread, bytes);
    session_fixture_settle(peer->fixture);
}

void peer_send(struct peer *peer, uint16_t channel, const struct amqp_method *method) {
    put_method(&peer->unread, channel, method);
    session_fixture_settle(peer->fixture);
}

void peer_send_frame(struct peer *peer, enum amqp_frame_type type, uint16_t channel,
                     struct amqp_bytes payload) {
    put_frame(&peer->unread, type, channel, payload);
    session_fixture_settle(peer->fixture);
}

void peer_publish(struct peer *peer, const char *queue, struct amqp_bytes body) {
    static const uint8_t persistent[] = {0x10, 0, 2};
    put_method(&peer->unread, 1, METHOD(AMQP_BASIC_PUBLISH, .routing_key = bytes_of(queue)));
    put_content(&peer->unread, 1, (struct amqp_bytes){persistent, sizeof persistent}, body,
                peer->fixture->settings.frame_max);
    session_fixture_settle(peer->fixture);
}

void peer_hang_up(struct peer *peer) {
    peer->hung_up = true;
    session_fixture_settle(peer->fixture);
}

bool peer_take_frame(struct peer *peer, struct amqp_frame *frame) {
    if (peer->taken == peer->received.size)
        return false;
    struct amqp_bytes rest = {peer->received.data + peer->taken, peer->received.size - peer->taken};
    struct amqp_error error;
    enum frame_status status = frame_decode(rest, SIZE_MAX, frame, &error);
    assert(status == FRAME_COMPLETE);
    peer->taken += frame->size;
    return true;
}

struct amqp_method peer_take_method(struct peer *peer) {
    struct amqp_method method = {0};
    struct amqp_frame frame;
    struct amqp_error error;
    while (method.id == 0 && peer_take_frame(peer, &frame)) {
        bool sound =
            frame.type != AMQP_FRAME_METHOD || method_decode(frame.payload, &method, &error);
        assert(sound);
    }
    return method;
}
