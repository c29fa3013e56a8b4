/* What monitoring tools ask of a queue beside its counts. */
#pragma once

#include "server/broker/queue/queue.h"

/* The queue's counters, for a caller that is about to count a message. */
struct message_counters *queue_note_activity(struct queue *queue);
/* When a message last came, went out or was acked; before that, when the queue started. */
uint64_t queue_active_at(const struct queue *queue);
/* The share of the last few seconds in which no ready message had to wait for a consumer to have
 * room. It is 0 without consumers. */
double queue_consumer_capacity(const struct queue *queue);
/* The `timestamp` property of the oldest ready message. False if it has none, or is not in memory
 * now; the first such call has it read. */
bool queue_head_timestamp(struct queue *queue, uint64_t *timestamp);
