/* The counts and rates that several kinds of object carry, under RabbitMQ's names.
 *
 * Samples are taken while there is traffic, so that a rate is right the first time it is asked for.
 * An idle broker takes none. */
#pragma once

#include <jansson.h>

#include "base/version.h"
#include "server/metrics/node.h"
#include "server/session/sessions.h"

struct event_base;
struct stats;

/* `node` is borrowed. */
struct stats *stats_new(struct event_base *base, const struct node *node);
void stats_free(struct stats *stats);
/* Starts the sampling if traffic has begun. Cheap enough for every turn of the event loop. */
void stats_notice_traffic(struct stats *stats);

/* Each sets fields in `object`. */
void stats_put_queue(struct stats *stats, struct queue *queue, const struct queue_counts *counts,
                     json_t *object);
void stats_put_exchange(struct stats *stats, const struct exchange_description *exchange,
                        json_t *object);
void stats_put_channel(struct stats *stats, const struct channel_handle *handle, json_t *object);
void stats_put_connection(struct stats *stats, const struct session_info *info, json_t *object);
void stats_put_churn(struct stats *stats, json_t *object);
void stats_put_node_messages(struct stats *stats, json_t *object);

/* These add to the fields that `object` has, so that vhosts can be summed. */
void stats_add_vhost_depths(struct stats *stats, struct amqp_bytes vhost,
                            const struct queue_counts *counts, json_t *object);
void stats_add_vhost_messages(struct stats *stats, struct amqp_bytes vhost,
                              const struct message_counters *counters, json_t *object);
