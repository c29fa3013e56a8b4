#include "server/broker/queue/order.h"

enum { QUORUM_NORMAL_PRIORITY_MAX = 4, QUORUM_HIGH_TURNS = 2 };

static enum outcome first_of(struct subqueue *subqueue, struct entry **entry) {
    *entry = subqueue != NULL ? subqueue_first(subqueue) : NULL;
    return subqueue != NULL && *entry == NULL ? OUTCOME_LATER : OUTCOME_DONE;
}

static uint16_t classic_subqueue(const struct message *message, uint8_t max_priority, bool retry) {
    return subqueue_number((uint8_t)min_u64(message->priority, max_priority), retry);
}

static enum outcome classic_next(struct order_state *state, struct backlog *backlog,
                                 struct entry **entry) {
    (void)state;
    return first_of(backlog_highest(backlog, SUBQUEUE_PARKED), entry);
}

/* RabbitMQ's classic queues drop what they would deliver next. */
const struct order classic_order = {
    .subqueue_for = classic_subqueue, .next = classic_next, .next_to_drop = classic_next};

static uint16_t quorum_subqueue(const struct message *message, uint8_t max_priority, bool retry) {
    (void)max_priority;
    return subqueue_number(message->priority > QUORUM_NORMAL_PRIORITY_MAX, retry);
}

static struct subqueue *highest_normal(const struct backlog *backlog) {
    return backlog_highest(backlog, subqueue_number(1, false));
}

/* As in RabbitMQ, urgent messages leave every third turn to older normal ones. */
static enum outcome quorum_next(struct order_state *state, struct backlog *backlog,
                                struct entry **entry) {
    struct subqueue *high = backlog_highest(backlog, SUBQUEUE_PARKED);
    struct subqueue *normal =
        state->high_streak >= QUORUM_HIGH_TURNS ? highest_normal(backlog) : NULL;
    if (normal == NULL)
        return first_of(high, entry);
    uint64_t high_id = subqueue_next_new_id(high);
    return first_of(high_id != 0 && high_id < subqueue_next_new_id(normal) ? high : normal, entry);
}

/* They are also the last to be dropped. */
static enum outcome quorum_next_to_drop(struct order_state *state, struct backlog *backlog,
                                        struct entry **entry) {
    struct subqueue *normal = highest_normal(backlog);
    return normal != NULL ? first_of(normal, entry) : classic_next(state, backlog, entry);
}

static void quorum_delivered(struct order_state *state, const struct entry *entry) {
    bool is_high = entry_subqueue_number(entry) >= subqueue_number(1, false);
    state->high_streak = is_high ? (unsigned)min_u64(state->high_streak + 1, QUORUM_HIGH_TURNS) : 0;
}

const struct order quorum_order = {.subqueue_for = quorum_subqueue,
                                   .next = quorum_next,
                                   .next_to_drop = quorum_next_to_drop,
                                   .delivered = quorum_delivered};
