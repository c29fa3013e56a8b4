/* The changes that a repair makes to a queue. */
#pragma once

#include "server/broker/repair.h"

struct subqueue;

/* Puts every message of the queue that is only in memory into the open batch. */
void mending_write_all(struct queue *queue);
/* Whether the repair is about this message. On the reader thread. */
bool mending_picks(const struct repair_request *request, struct amqp_bytes queue_name,
                   const struct stored_message *found);
/* Removes, moves or redrives messages that a read found in `subqueue`, in the order that it found
 * them. Those that have left since are passed over. */
void mending_apply(const struct repair_request *request, struct subqueue *subqueue,
                   const struct stored_message *found, size_t count, struct repair_result *result);
