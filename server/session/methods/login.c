/* connection.start-ok: who the client is, and what it can do. */
#include "base/memory.h"
#include "protocol/table.h"
#include "server/session/methods/call.h"

static bool has_certificate(const struct session *session) {
    return session->info.certificate_subject.size > 0;
}

/* Takes the bytes before the next NUL, and the NUL. */
static struct amqp_bytes take_terminated(struct cursor *cursor) {
    const uint8_t *end = cursor->left > 0 ? memchr(cursor->next, 0, cursor->left) : NULL;
    struct amqp_bytes text = take_bytes(cursor, end != NULL ? (size_t)(end - cursor->next) : 0);
    take_bytes(cursor, end != NULL ? 1 : SIZE_MAX);
    return text;
}

static bool read_plain(struct session *session, struct amqp_bytes response,
                       struct credentials *credentials) {
    (void)session;
    struct cursor cursor = cursor_over(response);
    struct amqp_bytes acting_as = take_terminated(&cursor);
    credentials->user = take_terminated(&cursor);
    credentials->password = take_bytes(&cursor, cursor.left);
    return !cursor.overrun && (acting_as.size == 0 || bytes_equal(acting_as, credentials->user));
}

static bool read_amqplain(struct session *session, struct amqp_bytes response,
                          struct credentials *credentials) {
    (void)session;
    struct amqp_value user, password;
    return table_find(response, "LOGIN", &user) && value_to_text(user, &credentials->user) &&
           table_find(response, "PASSWORD", &password) &&
           value_to_text(password, &credentials->password);
}

/* Unless the settings choose, the user is named by the certificate's whole subject, or else by its
 * common name. */
static bool read_external(struct session *session, struct amqp_bytes response,
                          struct credentials *credentials) {
    (void)response;
    struct amqp_bytes subject = session->info.certificate_subject;
    enum certificate_user part = session->sessions->settings->certificate_user;
    bool by_subject = part == NAMED_BY_EITHER
                          ? auth_user_named(session->sessions->auth, subject) != NULL
                          : part == NAMED_BY_SUBJECT;
    credentials->user = by_subject ? subject : session->common_name;
    credentials->certified = true;
    return has_certificate(session);
}

static const struct mechanism {
    const char *name;
    bool (*read)(struct session *session, struct amqp_bytes response,
                 struct credentials *credentials);
    const char *refusal; /* when `read` fails */
} mechanisms[] = {
    {"PLAIN", read_plain, "the response is malformed"},
    {"AMQPLAIN", read_amqplain, "the response lacks LOGIN or PASSWORD"},
    {"EXTERNAL", read_external, "the client showed no verified certificate"},
};

const char *login_mechanisms(const struct session *session) {
    enum login_by allowed = session->sessions->settings->login_by;
    if (allowed == LOGIN_BY_CERTIFICATE)
        return "EXTERNAL";
    return has_certificate(session) && allowed == LOGIN_BY_EITHER ? "PLAIN AMQPLAIN EXTERNAL"
                                                                  : "PLAIN AMQPLAIN";
}

static void refuse_login(struct session *session, const char *why) {
    log_warning("closing connection %s: %s login refused for user '%.*s': %s", session->info.name,
                session->info.mechanism, BYTES_ARGS(session->info.user), why);
    session_enter_closing(session, session->hears_login_failure ? SESSION_CLOSING : SESSION_ENDED);
    if (!session->hears_login_failure)
        return;
    struct amqp_error error;
    amqp_fail(&error, AMQP_ACCESS_REFUSED,
              "Login was refused using authentication mechanism %s. "
              "For details see the broker logfile.",
              session->info.mechanism);
    session_send_close(session, 0, &error, 0);
}

static void finish_login(struct login *login, const struct user *user) {
    struct session *session = CONTAINER_OF(login, struct session, login);
    if (user == NULL) {
        refuse_login(session, login->refusal);
        return;
    }
    const struct settings *settings = session->sessions->settings;
    session->state = AWAITING_TUNE_OK;
    session_send(session, 0,
                 METHOD(AMQP_CONNECTION_TUNE, .channel_max = (uint16_t)settings->max_channels,
                        .frame_max = settings->frame_max,
                        .heartbeat = (uint16_t)settings->heartbeat_s));
    if (session->pause != NOT_PAUSED)
        session_wake(session);
}

static void note_client(struct session *session, struct amqp_bytes properties) {
    struct amqp_bytes capabilities = table_table(properties, "capabilities");
    session->info.client_properties = bytes_copy(properties);
    session->hears_blocked = table_flag(capabilities, "connection.blocked");
    session->hears_cancel = table_flag(capabilities, "consumer_cancel_notify");
    session->hears_login_failure = table_flag(capabilities, "authentication_failure_close");
    /* Celery raises its prefetch for each task that it holds for later, and sends that limit as
     * per-consumer to any broker not called RabbitMQ. It starves unless its consumer obeys. */
    session->changes_running_prefetch = bytes_are(table_text(properties, "product"), "py-amqp");
}

static void log_in(struct session *session, const struct mechanism *mechanism,
                   struct amqp_bytes response) {
    struct credentials credentials = {.address = bytes_of(session->info.peer.host),
                                      .loopback = session->info.loopback};
    bool readable = mechanism->read(session, response, &credentials);
    session->info.mechanism = mechanism->name;
    if (!readable) {
        refuse_login(session, mechanism->refusal);
        return;
    }
    session->info.user = bytes_copy(credentials.user);
    if (session->sessions->settings->login_by ==
        (credentials.certified ? LOGIN_BY_PASSWORD : LOGIN_BY_CERTIFICATE)) {
        refuse_login(session, "the settings do not allow this mechanism");
        return;
    }
    session->login.done = finish_login;
    enum outcome outcome = auth_login(session->sessions->auth, &session->login, &credentials);
    if (outcome == OUTCOME_LATER) {
        session->state = AWAITING_LOGIN;
        session->pause = PAUSED_FOR_LOGIN;
    } else {
        finish_login(&session->login, outcome == OUTCOME_DONE ? session->login.user : NULL);
    }
}

enum outcome handle_start_ok(struct call *call) {
    note_client(call->session, call->method.peer_properties);
    for (size_t i = 0; i < ARRAY_COUNT(mechanisms); i++) {
        if (bytes_are(call->method.mechanism, mechanisms[i].name)) {
            log_in(call->session, &mechanisms[i], call->method.response);
            return OUTCOME_DONE;
        }
    }
    return REFUSE(call, AMQP_COMMAND_INVALID, "unknown authentication mechanism '%.*s'",
                  BYTES_ARGS(call->method.mechanism));
}
