#include "server/api/stats.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"

struct stats {
    const struct node *node;
    struct sampler *sampler;
    const struct findings *found;
};

struct stats *stats_new(struct sampler_options options) {
    struct stats *stats = must_malloc(sizeof *stats);
    struct sampler *sampler = sampler_new(options);
    *stats = (struct stats){options.node, sampler, sampler_findings(sampler)};
    return stats;
}

void stats_free(struct stats *stats) {
    sampler_free(stats->sampler);
    free(stats);
}

void stats_notice_traffic(struct stats *stats) {
    sampler_notice_traffic(stats->sampler);
}

const struct findings *stats_findings(const struct stats *stats) {
    return stats->found;
}

double stats_queue_rate(const struct stats *stats, struct queue *queue, const char *name) {
    struct series series = message_series(queue_identity(queue)->id, queue_counters(queue));
    return rates_find(stats->found->message_rates, &series, name, clock_monotonic_ms());
}

static void add_series(const struct rates *rates, struct series series, json_t *object) {
    rates_add(rates, &series, clock_monotonic_ms(), object);
}

static void add_count(json_t *object, const char *key, uint64_t count) {
    json_int_t sum = json_integer_value(json_object_get(object, key)) + (json_int_t)count;
    json_object_set_new_nocheck(object, key, json_integer(sum));
}

static void add_depth_fields(struct stats *stats, uint64_t subject,
                             const struct queue_counts *counts, json_t *object) {
    add_series(stats->found->message_rates, depth_series(subject, counts), object);
    add_count(object, "messages_delayed", counts->delayed);
    add_count(object, "messages_parked", counts->parked);
}

static void add_message_stats(struct stats *stats, struct series series, json_t *object) {
    if (json_object_get(object, "message_stats") == NULL)
        json_object_set_new_nocheck(object, "message_stats", json_object());
    add_series(stats->found->message_rates, series, json_object_get(object, "message_stats"));
}

void stats_put_queue(struct stats *stats, struct queue *queue, const struct queue_counts *counts,
                     json_t *object) {
    uint64_t id = queue_identity(queue)->id;
    add_depth_fields(stats, id, counts, object);
    add_message_stats(stats, message_series(id, queue_counters(queue)), object);
}

void stats_put_exchange(struct stats *stats, const struct exchange_description *exchange,
                        json_t *object) {
    add_message_stats(stats, routing_series(exchange), object);
}

void stats_put_channel(struct stats *stats, const struct channel_handle *handle, json_t *object) {
    add_message_stats(stats, channel_series(handle), object);
}

void stats_put_connection(struct stats *stats, const struct session_info *info, json_t *object) {
    add_series(stats->found->client_rates, traffic_series(info), object);
}

void stats_put_churn(struct stats *stats, json_t *object) {
    add_series(stats->found->client_rates, churn_series(stats->node), object);
}

void stats_put_node_messages(struct stats *stats, json_t *object) {
    add_message_stats(
        stats, message_series(NODE_SUBJECT, &broker_stats(stats->node->broker)->messages), object);
}

void stats_add_vhost_depths(struct stats *stats, struct amqp_bytes vhost,
                            const struct queue_counts *counts, json_t *object) {
    add_depth_fields(stats, subject_of_vhost(vhost), counts, object);
}

void stats_add_vhost_messages(struct stats *stats, struct amqp_bytes vhost,
                              const struct message_counters *counters, json_t *object) {
    add_message_stats(stats, message_series(subject_of_vhost(vhost), counters), object);
}
