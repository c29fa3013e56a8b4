/* The counts and rates that several kinds of object carry, under RabbitMQ's names.
 *
 * Samples are taken while there is traffic, so that a rate is right the first time it is asked for.
 */
#pragma once

#include <jansson.h>

#include "base/version.h"
#include "server/api/sampling/sampler.h"

struct stats;

struct stats *stats_new(struct sampler_options options);
void stats_free(struct stats *stats);
/* Starts the sampling if traffic has begun. Cheap enough for every turn of the event loop. */
void stats_notice_traffic(struct stats *stats);

const struct findings *stats_findings(const struct stats *stats);
/* `name` is one of a queue's `message_stats`, such as "publish". */
double stats_queue_rate(const struct stats *stats, struct queue *queue, const char *name);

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
