/* A connection's life: its start, its timer, and what it needs of its socket. */
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "server/session/conversation/state.h"
#include "server/session/input.h"

enum {
    SILENT_TICKS_MAX = 2 * TICKS_A_HEARTBEAT,
    ENDPOINT_TEXT_SIZE = INET6_ADDRSTRLEN + sizeof "[]:65535",
};

static const char *format_endpoint(const struct endpoint *endpoint, char text[ENDPOINT_TEXT_SIZE]) {
    snprintf(text, ENDPOINT_TEXT_SIZE, strchr(endpoint->host, ':') != NULL ? "[%s]:%u" : "%s:%u",
             endpoint->host, endpoint->port);
    return text;
}

static const char *new_name(const struct session_origin *origin) {
    char peer[ENDPOINT_TEXT_SIZE], local[ENDPOINT_TEXT_SIZE], name[2 * ENDPOINT_TEXT_SIZE + 4];
    snprintf(name, sizeof name, "%s -> %s", format_endpoint(&origin->peer, peer),
             format_endpoint(&origin->local, local));
    return (const char *)bytes_copy(bytes_of(name)).data;
}

static void on_broker_progress(struct waiter *waiter) {
    session_wake(CONTAINER_OF(waiter, struct session, waiter));
}

struct session *session_new(struct sessions *sessions, const struct session_origin *origin,
                            void *context) {
    struct session *session = must_malloc(sizeof *session);
    *session = (struct session){
        .sessions = sessions,
        .context = context,
        .info = {.id = ++sessions->last_id,
                 .name = new_name(origin),
                 .peer = origin->peer,
                 .local = origin->local,
                 .loopback = origin->loopback,
                 .connected_at = broker_now(sessions->broker)},
        .waiter = {.wake = on_broker_progress},
        .timer_ms = sessions->settings->login_timeout_ms,
        .owner = {.context = session},
    };
    sessions_add(sessions, session);
    return session;
}

void session_secure(struct session *session, const struct session_security *security) {
    session->info.tls_protocol = security->protocol;
    session->info.tls_cipher = security->cipher;
    session->info.certificate_subject = bytes_copy(security->subject);
    session->common_name = bytes_copy(security->common_name);
}

const struct session_info *session_info(const struct session *session) {
    return &session->info;
}

static void count_buffers(struct session *session) {
    struct sessions *sessions = session->sessions;
    sessions->broker_changed |= budget_count_buffers(
        sessions->budget, &session->share, session->input.size, output_size(&session->output));
}

void session_free(struct session *session) {
    struct sessions *sessions = session->sessions;
    session_drop(session);
    broker_cancel_wait(sessions->broker, &session->waiter);
    buffer_free(&session->input);
    count_buffers(session);
    sessions_remove(sessions, session);
    free((void *)session->info.name);
    bytes_free(session->info.certificate_subject);
    bytes_free(session->info.user);
    bytes_free(session->info.vhost);
    bytes_free(session->info.client_properties);
    bytes_free(session->common_name);
    free(session);
}

static void beat(struct session *session, bool sent, bool received) {
    /* A peer that we do not read from cannot be heard, unless it is to blame for that. */
    bool excused = !session_wants_input(session) && (session->pause != PAUSED_FOR_OUTPUT || sent);
    session->silent_ticks = received || excused ? 0 : session->silent_ticks + 1;
    if (session->silent_ticks >= SILENT_TICKS_MAX) {
        log_warning("closing connection %s: missed heartbeats, which were due every %u s",
                    session->info.name, session->info.heartbeat_s);
        session_end_output(session);
        session_end_input(session);
        return;
    }
    if (!sent && output_size(&session->output) == 0 && !session->input_ended) {
        put_frame(session_buffer(session), AMQP_FRAME_HEARTBEAT, 0, (struct amqp_bytes){0});
        session->sent_at_tick += AMQP_FRAME_OVERHEAD; /* It excuses no later heartbeat. */
    }
    session_start_heartbeats(session);
}

void session_time_out(struct session *session) {
    bool sent = session->info.bytes_sent > session->sent_at_tick;
    bool received = session->info.bytes_received > session->received_at_tick;
    session->sent_at_tick = session->info.bytes_sent;
    session->received_at_tick = session->info.bytes_received;
    session_touch(session);

    if (session->state < SESSION_OPEN) {
        struct amqp_error error;
        amqp_fail(&error, AMQP_NOT_ALLOWED, "no login within login-timeout (%lu ms)",
                  (unsigned long)session->sessions->settings->login_timeout_ms);
        session_fail(session, &error, 0);
    } else if (session->state == SESSION_OPEN) {
        if (session->info.heartbeat_s > 0)
            beat(session, sent, received);
    } else if (session->held_reply.size > 0 || (sent && output_size(&session->output) > 0)) {
        session->timer_ms = CLOSE_TIMEOUT_MS;
    } else {
        session_drop(session);
    }
}

/* Lets go on whatever waited for the output to shrink. */
static void review_output(struct session *session) {
    if (session->output_ended || output_size(&session->output) == 0)
        output_release(&session->output, &session->sessions->output_pool);
    if (session->pause == PAUSED_FOR_OUTPUT && session_takes_requests(session))
        session_wake(session);
    if (session->deliveries_stopped && session_takes_deliveries(session)) {
        session->deliveries_stopped = false;
        session->sessions->broker_changed = true;
        session_set_writable(session, true);
    }
}

struct session_needs session_needs(struct session *session) {
    review_output(session);
    count_buffers(session);
    bool said_all = session->state == SESSION_ENDED && session->held_reply.size == 0 &&
                    output_size(&session->output) == 0;
    struct session_needs needs = {
        .input = session_wants_input(session),
        .end_output = said_all,
        .close = session->dropped || (said_all && session->input_ended),
        .timer_ms = session->timer_ms,
    };
    session->timer_ms = 0;
    return needs;
}
