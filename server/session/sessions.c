#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "server/session/state.h"

struct sessions *sessions_new(const struct settings *settings, struct broker *broker,
                              struct auth *auth) {
    struct sessions *sessions = must_malloc(sizeof *sessions);
    *sessions = (struct sessions){
        .settings = settings, .broker = broker, .auth = auth, .review_at_us = UINT64_MAX};
    TAILQ_INIT(&sessions->all);
    TAILQ_INIT(&sessions->changed);
    TAILQ_INIT(&sessions->woken);
    TAILQ_INIT(&sessions->awaiting_room);
    return sessions;
}

void sessions_free(struct sessions *sessions) {
    if (sessions == NULL)
        return;
    assert(TAILQ_EMPTY(&sessions->all) && sessions->charged_size == 0);
    for (size_t i = 0; i < sessions->spare_count; i++)
        buffer_free(&sessions->spares[i]);
    free(sessions);
}

void sessions_add(struct sessions *sessions, struct session *session) {
    TAILQ_INSERT_TAIL(&sessions->all, session, link);
    session_touch(session);
}

void sessions_remove(struct sessions *sessions, struct session *session) {
    TAILQ_REMOVE(&sessions->all, session, link);
    if (session->changed)
        TAILQ_REMOVE(&sessions->changed, session, changed_link);
    if (session->woken)
        TAILQ_REMOVE(&sessions->woken, session, woken_link);
}

void sessions_add_open(struct sessions *sessions, struct session *session) {
    /* A dead connection whose input still waits may have had the same port. */
    struct session *namesake = sessions_find(sessions, bytes_of(session->info.name));
    if (namesake != NULL)
        name_index_remove(&sessions->open_by_name, &namesake->entry);
    name_index_add(&sessions->open_by_name, &session->entry, bytes_of(session->info.name));
    sessions->totals.connections++;
    sessions->totals.connections_opened++;
}

void sessions_remove_open(struct sessions *sessions, struct session *session) {
    if (sessions_find(sessions, bytes_of(session->info.name)) == session)
        name_index_remove(&sessions->open_by_name, &session->entry);
    sessions->totals.connections--;
}

void session_touch(struct session *session) {
    if (!session->changed)
        TAILQ_INSERT_TAIL(&session->sessions->changed, session, changed_link);
    session->changed = true;
}

void session_wake(struct session *session) {
    if (!session->woken)
        TAILQ_INSERT_TAIL(&session->sessions->woken, session, woken_link);
    session->woken = true;
}

/* Like sessions_each_changed, it leaves those that join meanwhile to the next turn. */
bool sessions_resume(struct sessions *sessions, uint64_t monotonic_us) {
    struct session_list due = TAILQ_HEAD_INITIALIZER(due);
    TAILQ_CONCAT(&due, &sessions->woken, woken_link);
    bool any = !TAILQ_EMPTY(&due);
    for (struct session *session; (session = TAILQ_FIRST(&due)) != NULL;) {
        TAILQ_REMOVE(&due, session, woken_link);
        session->woken = false;
        session_resume(session);
    }
    any |= budget_review(sessions, monotonic_us);
    sessions->broker_changed = false;
    return any;
}

bool sessions_each_changed(struct sessions *sessions, void (*visit)(void *context)) {
    struct session_list due = TAILQ_HEAD_INITIALIZER(due);
    TAILQ_CONCAT(&due, &sessions->changed, changed_link);
    bool any = !TAILQ_EMPTY(&due);
    for (struct session *session; (session = TAILQ_FIRST(&due)) != NULL;) {
        TAILQ_REMOVE(&due, session, changed_link);
        session->changed = false;
        visit(session->context);
    }
    return any;
}

uint64_t sessions_next_turn(const struct sessions *sessions) {
    bool busy = sessions->broker_changed || !TAILQ_EMPTY(&sessions->changed) ||
                !TAILQ_EMPTY(&sessions->woken);
    return busy ? 0 : sessions->review_at_us;
}

const struct session_totals *sessions_totals(const struct sessions *sessions) {
    return &sessions->totals;
}

static struct session *first_open_from(struct session *session) {
    while (session != NULL && session->state != SESSION_OPEN)
        session = TAILQ_NEXT(session, link);
    return session;
}

struct session *sessions_first(struct sessions *sessions) {
    return first_open_from(TAILQ_FIRST(&sessions->all));
}

struct session *session_next(struct session *session) {
    return first_open_from(TAILQ_NEXT(session, link));
}

struct session *sessions_find(struct sessions *sessions, struct amqp_bytes name) {
    return name_index_find(&sessions->open_by_name, name);
}

/* A filter that is NULL matches all, and a reason that is NULL drops. */
static size_t close_matching(struct sessions *sessions, const struct amqp_bytes *user,
                             const struct amqp_bytes *vhost, const char *reason) {
    uint64_t open_before = sessions->totals.connections;
    /* All stop before the first closes, so that they do not inherit each other's messages. */
    for (int pass = 0; pass < 2; pass++) {
        struct session *session;
        TAILQ_FOREACH (session, &sessions->all, link) {
            if ((user != NULL && !bytes_equal(*user, session->info.user)) ||
                (vhost != NULL && !bytes_equal(*vhost, session->info.vhost)))
                continue;
            if (pass == 0)
                session_set_writable(session, false);
            else if (reason != NULL)
                session_close(session, reason);
            else
                session_drop(session);
        }
    }
    return open_before - sessions->totals.connections;
}

size_t sessions_close_all(struct sessions *sessions, const char *reason) {
    return close_matching(sessions, NULL, NULL, reason);
}

size_t sessions_close_of_user(struct sessions *sessions, struct amqp_bytes user,
                              const char *reason) {
    return close_matching(sessions, &user, NULL, reason);
}

size_t sessions_close_in_vhost(struct sessions *sessions, struct amqp_bytes vhost,
                               const char *reason) {
    return close_matching(sessions, NULL, &vhost, reason);
}

size_t sessions_drop_all(struct sessions *sessions) {
    return close_matching(sessions, NULL, NULL, NULL);
}
