/* Which message goes next. A queue's settings choose one of these orders. */
#pragma once

#include "server/broker/backlog/backlog.h"

/* The state of a queue's order. A zeroed one is new. */
struct order_state {
    unsigned high_streak; /* a quorum queue's deliveries since the last of normal priority */
};

/* Each entry that it gives is ready, and has its message or is damaged. OUTCOME_DONE with NULL
 * means that there is none; after OUTCOME_LATER the queue is woken when the entry is at hand. */
struct order {
    /* The subqueue for a new message, or with `retry` for one that is back from a backoff. */
    uint16_t (*subqueue_for)(const struct message *message, uint8_t max_priority, bool retry);
    enum outcome (*next)(struct order_state *state, struct backlog *backlog, struct entry **entry);
    /* The same for a length limit, which wants one to drop. */
    enum outcome (*next_to_drop)(struct order_state *state, struct backlog *backlog,
                                 struct entry **entry);
    /* The entry that `next` gave is going to a client. May be NULL. */
    void (*delivered)(struct order_state *state, const struct entry *entry);
};

/* Highest priority first, and within each first in, first out. */
extern const struct order classic_order;
/* The same with two priorities, of which the lower is never starved. */
extern const struct order quorum_order;
