/* The lists that a session is in: all, open by name, to be served, and to be resumed. */
#include "server/session/conversation/state.h"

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
    usage_add(&sessions->user_usage, session->info.user, USAGE_CONNECTIONS);
    usage_add(&sessions->vhost_usage, session->info.vhost, USAGE_CONNECTIONS);
    sessions->totals.connections++;
    sessions->totals.connections_opened++;
}

void sessions_remove_open(struct sessions *sessions, struct session *session) {
    if (sessions_find(sessions, bytes_of(session->info.name)) == session)
        name_index_remove(&sessions->open_by_name, &session->entry);
    usage_remove(&sessions->user_usage, session->info.user, USAGE_CONNECTIONS);
    usage_remove(&sessions->vhost_usage, session->info.vhost, USAGE_CONNECTIONS);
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

struct session *sessions_find(struct sessions *sessions, struct amqp_bytes name) {
    return name_index_find(&sessions->open_by_name, name);
}

void sessions_open_cursor(struct sessions *sessions, struct name_cursor *cursor) {
    name_cursor_open(cursor, &sessions->open_by_name);
}
