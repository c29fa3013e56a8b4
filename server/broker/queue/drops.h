/* Every message that leaves a queue without an ack, and is in no other queue then, is counted by
 * its reason and logged. So is every one that is parked. */
#pragma once

#include "server/broker/queue/queue.h"

/* As metrics and the log have it. Takes an enum death_reason too. */
const char *drop_reason_name(enum drop_reason reason);
void queue_count_drops(struct queue *queue, enum drop_reason reason, uint64_t count);
/* Since the broker started. NULL if there were none. */
const struct drop_counts *queue_drops(const struct queue *queue);
