/* The memory that connections hold.
 *
 * Unfinished messages share a budget. Past it, one connection at a time may go on, so that some
 * message always gets finished. The broker is charged for input only up to that budget: an alarm
 * that input alone kept up would hold that very input back for ever. */
#include "server/session/state.h"

enum {
    ALLOWANCE = 256 * 1024, /* what any connection may hold without waiting */
    INTERLEAVING_SLACK = 32 << 20,
    REVIEW_INTERVAL_US = 5 * 1000 * 1000,
    PROGRESS_MIN = 64 * 1024, /* what the favoured connection must send between two reviews */
};

static size_t input_budget(const struct sessions *sessions) {
    return sessions->settings->memory_limit / 4;
}

static void favour(struct sessions *sessions, struct session *session) {
    sessions->favoured = session;
    sessions->review_at_us = UINT64_MAX;
}

enum outcome budget_take(struct session *session, size_t size, struct amqp_error *error) {
    struct sessions *sessions = session->sessions;
    size_t held = session->unfinished_size + size;
    if (held > ALLOWANCE) {
        const struct settings *settings = sessions->settings;
        if (held >
            2 * (settings->max_message_size + settings->max_header_size) + INTERLEAVING_SLACK) {
            amqp_fail(error, AMQP_RESOURCE_ERROR,
                      "the connection's unfinished messages are more than twice max-message-size");
            return OUTCOME_FAILED;
        }
        bool over = sessions->unfinished_size + size > input_budget(sessions);
        if (over && sessions->favoured == NULL)
            favour(sessions, session);
        if (over && sessions->favoured != session) {
            if (!session->awaits_room)
                TAILQ_INSERT_TAIL(&sessions->awaiting_room, session, room_link);
            session->awaits_room = true;
            session->pause = PAUSED_FOR_ROOM;
            return OUTCOME_LATER;
        }
    }
    if (session->awaits_room)
        budget_stop_waiting(session);
    session->unfinished_size = held;
    sessions->unfinished_size += size;
    return OUTCOME_DONE;
}

void budget_give_back(struct session *session, size_t size) {
    struct sessions *sessions = session->sessions;
    bool made_room = session->unfinished_size > ALLOWANCE;
    session->unfinished_size -= size;
    sessions->unfinished_size -= size;
    if (sessions->favoured == session && session->unfinished_size <= ALLOWANCE) {
        favour(sessions, NULL);
        made_room = true;
    }
    if (!made_room)
        return;
    struct session *waiting;
    TAILQ_FOREACH (waiting, &sessions->awaiting_room, room_link)
        session_wake(waiting);
}

void budget_stop_waiting(struct session *session) {
    if (session->awaits_room)
        TAILQ_REMOVE(&session->sessions->awaiting_room, session, room_link);
    session->awaits_room = false;
}

void budget_count_buffers(struct session *session) {
    struct sessions *sessions = session->sessions;
    sessions->input_size += session->input.size - session->counted_input;
    session->counted_input = session->input.size;
    sessions->output_size += output_size(&session->output) - session->counted_output;
    session->counted_output = output_size(&session->output);

    size_t input = sessions->unfinished_size + sessions->input_size,
           budget = input_budget(sessions);
    size_t charge = (input < budget ? input : budget) + sessions->output_size;
    if (charge == sessions->charged_size)
        return;
    broker_charge_memory(sessions->broker, (int64_t)charge - (int64_t)sessions->charged_size);
    sessions->charged_size = charge;
    sessions->broker_changed = true;
}

bool budget_review(struct sessions *sessions, uint64_t monotonic_us) {
    struct session *favoured = sessions->favoured;
    if (favoured == NULL || TAILQ_EMPTY(&sessions->awaiting_room)) {
        sessions->review_at_us = UINT64_MAX;
        return false;
    }
    bool held_up_by_us = favoured->pause == PAUSED_FOR_BROKER || favoured->pause == PAUSED_FOR_SYNC;
    if (sessions->review_at_us == UINT64_MAX || held_up_by_us ||
        favoured->info.bytes_received - sessions->favoured_had_received >= PROGRESS_MIN) {
        sessions->review_at_us = monotonic_us + REVIEW_INTERVAL_US;
        sessions->favoured_had_received = favoured->info.bytes_received;
    }
    if (monotonic_us < sessions->review_at_us)
        return false;
    struct amqp_error error;
    amqp_fail(&error, AMQP_RESOURCE_ERROR,
              "a half-sent message has stalled while others wait for its share of memory-limit");
    session_fail(favoured, &error, AMQP_BASIC_PUBLISH);
    return true;
}
