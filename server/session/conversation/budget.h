/* The memory that connections hold.
 *
 * Unfinished messages share a budget. Past it, one connection at a time may go on, so that some
 * message always gets finished. The broker is charged for input only up to that budget: an alarm
 * that input alone kept up would hold that very input back for ever. */
#pragma once

#include <sys/queue.h>

#include "server/broker/broker.h"
#include "server/settings/settings.h"

struct budget;

/* What one connection holds. Embed a zeroed one; its fields are the budget's. */
struct budget_share {
    size_t unfinished, input, output;
    bool waits;
    TAILQ_ENTRY(budget_share) link;
};

struct budget_progress {
    uint64_t bytes_received;
    bool held_up; /* by the broker, so that it is not to blame for a stall */
};

struct budget_events {
    void (*made_room)(struct budget_share *waiting);
    struct budget_progress (*progress)(struct budget_share *share);
};

/* All three outlive it. */
struct budget *budget_new(const struct settings *settings, struct broker *broker,
                          const struct budget_events *events);
void budget_free(struct budget *budget);

/* Counts `size` more bytes of an unfinished message. After OUTCOME_LATER, await `made_room`. */
enum outcome budget_take(struct budget *budget, struct budget_share *share, size_t size,
                         struct amqp_error *error);
void budget_give_back(struct budget *budget, struct budget_share *share, size_t size);
void budget_stop_waiting(struct budget *budget, struct budget_share *share);
/* Notes the sizes of a connection's buffers. Returns whether the broker's charge has changed. */
bool budget_count_buffers(struct budget *budget, struct budget_share *share, size_t input_size,
                          size_t output_size);

/* The share whose connection has stalled while others wait for it, and must be closed; or NULL. */
struct budget_share *budget_review(struct budget *budget, uint64_t monotonic_us);
/* When the next review is due, or UINT64_MAX. */
uint64_t budget_next_review(const struct budget *budget);
