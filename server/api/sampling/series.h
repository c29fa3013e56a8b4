/* What is sampled of each kind of object, under RabbitMQ's names. A subject is an id that the
 * broker gave, a hashed name, or NODE_SUBJECT. */
#pragma once

#include "server/api/sampling/rates.h"
#include "server/api/sampling/timelines.h"
#include "server/api/sampling/trends.h"
#include "server/metrics/node.h"
#include "server/session/sessions.h"

enum { NODE_SUBJECT = 0 };

uint64_t subject_of_vhost(struct amqp_bytes vhost);

struct series depth_series(uint64_t subject, const struct queue_counts *counts);
struct series message_series(uint64_t subject, const struct message_counters *counters);
struct series channel_series(const struct channel_handle *handle);
struct series routing_series(const struct exchange_description *exchange);
struct series traffic_series(const struct session_info *info);
struct series churn_series(const struct node *node);

struct reading reading_of(const struct queue_counts *counts,
                          const struct message_counters *counters, uint64_t now);
/* Its drops leave out duplicates, and what an operator purged or removed. */
struct queue_state state_of_queue(const struct queue *queue, const struct queue_counts *counts);
