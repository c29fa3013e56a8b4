/* The ways that a connection ends. */
#include "server/session/conversation/state.h"

void session_end_output(struct session *session) {
    session->output_ended = true;
    output_release(&session->output, &session->sessions->output_pool);
    session_set_writable(session, false);
    session_touch(session);
}

static void begin_close(void *is_done, const struct channel_handle *handle) {
    *(bool *)is_done &= channel_begin_close(handle->channel);
}

bool session_prepare_closing(struct session *session) {
    bool has_requeued_all = true;
    session_each_channel(session, begin_close, &has_requeued_all);
    session->sessions->broker_changed = true;
    return has_requeued_all && queue_owner_prepare_release(&session->owner);
}

void session_enter_closing(struct session *session, enum session_state state) {
    struct sessions *sessions = session->sessions;
    if (session->state == SESSION_OPEN)
        sessions_remove_open(sessions, session);
    sessions->totals.blocked -= session->info.blocked;
    sessions->broker_changed = true;
    session->info.blocked = false;
    session->state = state;
    session->timer_ms = CLOSE_TIMEOUT_MS;
    session->sent_at_tick = session->info.bytes_sent;
    auth_cancel_login(sessions->auth, &session->login);
    budget_stop_waiting(sessions->budget, &session->share);
    session_remove_channels(session);
    queue_owner_release(&session->owner);
    buffer_free(&session->held_reply);
    if (session->pause != NOT_PAUSED)
        session_wake(session);
    session_touch(session);
}

void session_fail(struct session *session, const struct amqp_error *error, uint32_t failed_method) {
    if (session->state >= SESSION_CLOSING)
        return;
    log_write(error->code == AMQP_CONNECTION_FORCED ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING,
              "closing connection %s: %s - %s", session->info.name, amqp_code_name(error->code),
              error->text);
    if (session->state == AWAITING_HEADER) {
        session_drop(session);
        return;
    }
    session_enter_closing(session, SESSION_CLOSING);
    session_send_close(session, 0, error, failed_method);
}

void session_close(struct session *session, const char *reason) {
    struct amqp_error error;
    amqp_fail(&error, AMQP_CONNECTION_FORCED, "%s", reason);
    session_fail(session, &error, 0);
}

void session_drop(struct session *session) {
    session_enter_closing(session, SESSION_ENDED);
    session_end_output(session);
    session->dropped = true;
}
