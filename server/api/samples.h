/* The past of a queue, a vhost or the node, as RabbitMQ's `samples`. A request asks for them with
 * lengths_age and lengths_incr, or msg_rates_age and msg_rates_incr. Without those, all of this
 * does nothing. */
#pragma once

#include "server/api/request.h"

/* Reads the parameters. Call it before the rest. */
bool samples_prepare(struct request *request);

/* Each adds to a sum, which goes back as far as all its parts are known. */
void samples_add_queue(struct request *request, struct queue *queue,
                       const struct queue_counts *counts);
void samples_add_vhost(struct request *request, struct vhost *vhost, const struct totals *totals);
void samples_add_node(struct request *request, const struct queue_counts *counts);
/* Puts the sum in the NAME_details of `depths` and of the `message_stats` in `object`, and empties
 * it. */
void samples_put(struct request *request, json_t *depths, json_t *object);

/* Has the queue's past recorded from now on, even if others are busier. */
void samples_watch_queue(struct request *request, struct queue *queue);
