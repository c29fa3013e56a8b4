/* The counts and rates that several kinds of object carry, under RabbitMQ's names. */
#pragma once

#include "server/http/rates.h"
#include "server/http/request.h"

/* The release of RabbitMQ whose API this is, for tools that choose their requests by it. */
#define RABBITMQ_VERSION "4.2.0"

struct totals {
    struct queue_counts counts;
    struct message_counters counters;
    uint64_t queues;
};

/* A vhost_visitor that adds the vhost's queues to the struct totals in `context`. */
void add_vhost_totals(void *context, struct vhost *vhost);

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

uint64_t uptime_ms(const struct request *request);
/* How long the next ready message has waited; 0 if there is none. */
uint64_t oldest_age_ms(const struct request *request, const struct queue_counts *counts);

struct process_figures {
    uint64_t resident_bytes, open_files, open_files_max;
    double cpu_seconds;
};

struct process_figures process_figures(void);
