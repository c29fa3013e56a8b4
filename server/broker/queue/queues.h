/* What all queues share: the order in which they get to work, and a budget for that work.
 *
 * Nothing delivers by itself. A change wakes its queue, and each call from outside the broker ends
 * with queues_work. So a delivery never happens in the middle of another change. */
#pragma once

#include "server/broker/backlog/backlog.h"

struct queues;

/* All of these outlive the result. */
struct queues *queues_new(struct committer *committer, struct backlogs *backlogs,
                          const struct broker_options *options, struct broker_clock *clock);
/* Follows the unloading of every queue. */
void queues_free(struct queues *queues);
/* Lets each woken queue deliver, expire and drop. */
void queues_work(struct queues *queues);
/* Renews the work budget, and wakes the queues that had used it up. */
void queues_begin_turn(struct queues *queues);
/* Whether a queue has work for this turn or the next. */
bool queues_have_work(const struct queues *queues);
/* Whether one has work that waits for a commit. */
bool queues_are_throttled(const struct queues *queues);
/* Ends all deliveries, and the counting of returns, for a shutdown. */
void queues_stop(struct queues *queues);
/* While they drain, all are as if paused. Wakes none of them. */
void queues_set_draining(struct queues *queues, bool is_draining);
bool queues_are_draining(const struct queues *queues);
void queues_report(const struct queues *queues, struct broker_stats *stats);
