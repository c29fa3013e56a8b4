#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "server/session/conversation/state.h"
#include "server/session/input.h"

static void on_room(struct budget_share *share) {
    session_wake(CONTAINER_OF(share, struct session, share));
}

static struct budget_progress progress_of(struct budget_share *share) {
    const struct session *session = CONTAINER_OF(share, struct session, share);
    bool held_up = session->pause == PAUSED_FOR_BROKER || session->pause == PAUSED_FOR_SYNC ||
                   session->pause == PAUSED_FOR_TURN;
    return (struct budget_progress){session->info.bytes_received, held_up};
}

static const struct budget_events budget_events = {on_room, progress_of};

struct sessions *sessions_new(const struct settings *settings, struct broker *broker,
                              struct auth *auth) {
    struct sessions *sessions = must_malloc(sizeof *sessions);
    *sessions = (struct sessions){.settings = settings,
                                  .broker = broker,
                                  .auth = auth,
                                  .budget = budget_new(settings, broker, &budget_events)};
    TAILQ_INIT(&sessions->all);
    TAILQ_INIT(&sessions->changed);
    TAILQ_INIT(&sessions->woken);
    return sessions;
}

void sessions_set_clock(struct sessions *sessions, uint64_t (*monotonic_us)(void)) {
    sessions->clock_us = monotonic_us;
}

void sessions_free(struct sessions *sessions) {
    if (sessions == NULL)
        return;
    assert(TAILQ_EMPTY(&sessions->all));
    budget_free(sessions->budget);
    output_pool_free(&sessions->output_pool);
    free(sessions);
}

static bool close_stalled(struct sessions *sessions, uint64_t monotonic_us) {
    struct budget_share *stalled = budget_review(sessions->budget, monotonic_us);
    if (stalled == NULL)
        return false;
    struct amqp_error error;
    amqp_fail(&error, AMQP_RESOURCE_ERROR,
              "a half-sent message has stalled while others wait for its share of memory-limit");
    session_fail(CONTAINER_OF(stalled, struct session, share), &error, AMQP_BASIC_PUBLISH);
    return true;
}

/* Those that got nowhere last time go first. Otherwise a client that fills every batch would keep
 * its place at the front, and the others out. */
static void take_woken(struct sessions *sessions, struct session_list *due) {
    for (struct session *session = TAILQ_FIRST(&sessions->woken), *next; session != NULL;
         session = next) {
        next = TAILQ_NEXT(session, woken_link);
        if (session->got_on)
            continue;
        TAILQ_REMOVE(&sessions->woken, session, woken_link);
        TAILQ_INSERT_TAIL(due, session, woken_link);
    }
    TAILQ_CONCAT(due, &sessions->woken, woken_link);
}

/* Like sessions_each_changed, it leaves those that join meanwhile to the next turn. */
bool sessions_resume(struct sessions *sessions, uint64_t monotonic_us) {
    struct session_list due = TAILQ_HEAD_INITIALIZER(due);
    take_woken(sessions, &due);
    bool any = !TAILQ_EMPTY(&due);
    for (struct session *session; (session = TAILQ_FIRST(&due)) != NULL;) {
        TAILQ_REMOVE(&due, session, woken_link);
        session->woken = false;
        size_t kept = session->input.size;
        session_resume(session);
        session->got_on = session->input.size < kept;
    }
    any |= close_stalled(sessions, monotonic_us);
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
    return busy ? 0 : budget_next_review(sessions->budget);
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
