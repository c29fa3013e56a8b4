#include "server/session/conversation/budget.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"

enum {
    ALLOWANCE = 256 * 1024, /* what any connection may hold without waiting */
    INTERLEAVING_SLACK = 32 << 20,
    REVIEW_INTERVAL_US = 5 * 1000 * 1000,
    PROGRESS_MIN = 64 * 1024, /* what the favoured connection must send between two reviews */
};

struct budget {
    const struct settings *settings;
    struct broker *broker;
    const struct budget_events *events;
    size_t unfinished, input, output, charged;
    struct budget_share *favoured; /* alone may go on past the budget for unfinished messages */
    TAILQ_HEAD(, budget_share) waiting;
    uint64_t review_at_us, favoured_had_received;
};

struct budget *budget_new(const struct settings *settings, struct broker *broker,
                          const struct budget_events *events) {
    struct budget *budget = must_malloc(sizeof *budget);
    *budget = (struct budget){
        .settings = settings, .broker = broker, .events = events, .review_at_us = UINT64_MAX};
    TAILQ_INIT(&budget->waiting);
    return budget;
}

void budget_free(struct budget *budget) {
    assert(budget->charged == 0);
    free(budget);
}

static size_t input_max(const struct budget *budget) {
    return budget->settings->memory_limit / 4;
}

static void favour(struct budget *budget, struct budget_share *share) {
    budget->favoured = share;
    budget->review_at_us = UINT64_MAX;
}

enum outcome budget_take(struct budget *budget, struct budget_share *share, size_t size,
                         struct amqp_error *error) {
    size_t held = share->unfinished + size;
    if (held > ALLOWANCE) {
        const struct settings *settings = budget->settings;
        if (held >
            2 * (settings->max_message_size + settings->max_header_size) + INTERLEAVING_SLACK) {
            amqp_fail(error, AMQP_RESOURCE_ERROR,
                      "the connection's unfinished messages are more than twice max-message-size");
            return OUTCOME_FAILED;
        }
        bool over = budget->unfinished + size > input_max(budget);
        if (over && budget->favoured == NULL)
            favour(budget, share);
        if (over && budget->favoured != share) {
            if (!share->waits)
                TAILQ_INSERT_TAIL(&budget->waiting, share, link);
            share->waits = true;
            return OUTCOME_LATER;
        }
    }
    budget_stop_waiting(budget, share);
    share->unfinished = held;
    budget->unfinished += size;
    return OUTCOME_DONE;
}

void budget_give_back(struct budget *budget, struct budget_share *share, size_t size) {
    bool made_room = share->unfinished > ALLOWANCE;
    share->unfinished -= size;
    budget->unfinished -= size;
    if (budget->favoured == share && share->unfinished <= ALLOWANCE) {
        favour(budget, NULL);
        made_room = true;
    }
    if (!made_room)
        return;
    struct budget_share *waiting;
    TAILQ_FOREACH (waiting, &budget->waiting, link)
        budget->events->made_room(waiting);
}

void budget_stop_waiting(struct budget *budget, struct budget_share *share) {
    if (share->waits)
        TAILQ_REMOVE(&budget->waiting, share, link);
    share->waits = false;
}

bool budget_count_buffers(struct budget *budget, struct budget_share *share, size_t input_size,
                          size_t output_size) {
    budget->input += input_size - share->input;
    share->input = input_size;
    budget->output += output_size - share->output;
    share->output = output_size;

    size_t input = budget->unfinished + budget->input, max = input_max(budget);
    size_t charge = (input < max ? input : max) + budget->output;
    if (charge == budget->charged)
        return false;
    broker_charge_memory(budget->broker, (int64_t)charge - (int64_t)budget->charged);
    budget->charged = charge;
    return true;
}

struct budget_share *budget_review(struct budget *budget, uint64_t monotonic_us) {
    if (budget->favoured == NULL || TAILQ_EMPTY(&budget->waiting)) {
        budget->review_at_us = UINT64_MAX;
        return NULL;
    }
    struct budget_progress progress = budget->events->progress(budget->favoured);
    if (budget->review_at_us == UINT64_MAX || progress.held_up ||
        progress.bytes_received - budget->favoured_had_received >= PROGRESS_MIN) {
        budget->review_at_us = monotonic_us + REVIEW_INTERVAL_US;
        budget->favoured_had_received = progress.bytes_received;
    }
    return monotonic_us < budget->review_at_us ? NULL : budget->favoured;
}

uint64_t budget_next_review(const struct budget *budget) {
    return budget->review_at_us;
}
