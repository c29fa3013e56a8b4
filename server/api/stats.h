/* The counts and rates that several kinds of object carry, under RabbitMQ's names. */
#pragma once

#include "base/version.h"
#include "server/api/request.h"

/* Rates are kept by a subject: an id that the broker gave, a hashed name, or 0 for the node. */
uint64_t subject_named(struct amqp_bytes vhost, struct amqp_bytes name);

/* Each sets fields in `object`. */
void put_depths(struct request *request, uint64_t subject, const struct queue_counts *counts,
                json_t *object);
void put_message_stats(struct request *request, uint64_t subject,
                       const struct message_counters *counters, json_t *object);
void put_routing_stats(struct request *request, uint64_t subject, uint64_t in, uint64_t out,
                       json_t *object);
void put_traffic(struct request *request, uint64_t subject, uint64_t received, uint64_t sent,
                 json_t *object);
void put_churn(struct request *request, json_t *object);
