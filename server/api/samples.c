#include "server/api/samples.h"

#include <inttypes.h>
#include <stdlib.h>

#include "server/api/stats.h"

enum { INTERVALS_MAX = 500, INTERVAL_MAX_S = 366 * 24 * 60 * 60 };

struct range {
    uint64_t interval_ms;
    size_t count; /* 0 if it was not asked for */
    size_t known; /* in every part of the sum */
    struct reading *sums;
};

struct samples {
    struct range lengths, rates;
    uint64_t now;
};

struct field {
    const char *key;
    unsigned values; /* the bits of those that it sums */
};

static const struct field length_fields[] = {
    {"messages_details", 1 << READING_READY | 1 << READING_UNACKED},
    {"messages_ready_details", 1 << READING_READY},
    {"messages_unacknowledged_details", 1 << READING_UNACKED},
    {"messages_delayed_details", 1 << READING_DELAYED},
    {"messages_parked_details", 1 << READING_PARKED},
    {NULL, 0},
};

static const struct field rate_fields[] = {
    {"publish_details", 1 << READING_PUBLISHED},
    {"deliver_get_details", 1 << READING_DELIVERED},
    {"redeliver_details", 1 << READING_REDELIVERED},
    {"ack_details", 1 << READING_ACKED},
    {NULL, 0},
};

static void clear(struct range *range, uint64_t now) {
    range->known = range->count;
    for (size_t i = 0; i < range->count; i++)
        range->sums[i] =
            (struct reading){.at = (now / range->interval_ms - i) * range->interval_ms};
}

static bool read_range(struct request *request, const char *age_key, const char *interval_key,
                       struct range *range) {
    int64_t age, interval;
    const char *age_text = request_query(request, age_key);
    const char *interval_text = request_query(request, interval_key);
    /* RabbitMQ passes over a pair that is incomplete or no numbers. */
    if (age_text == NULL || interval_text == NULL || !parse_integer(age_text, &age) ||
        !parse_integer(interval_text, &interval))
        return true;
    if (age <= 0 || interval <= 0 || interval > INTERVAL_MAX_S || age / interval > INTERVALS_MAX)
        return request_refuse(request, "Invalid range parameters: age %" PRId64 ", incr %" PRId64,
                              age, interval);
    uint64_t now = broker_now(request->broker);
    range->interval_ms = (uint64_t)interval * 1000;
    range->count = min_u64((uint64_t)(age / interval), now / range->interval_ms) + 1;
    range->sums = pool_keep(&request->pool, must_calloc(range->count, sizeof *range->sums));
    clear(range, now);
    return true;
}

bool samples_prepare(struct request *request) {
    struct samples samples = {.now = broker_now(request->broker)};
    if (!read_range(request, "lengths_age", "lengths_incr", &samples.lengths) ||
        !read_range(request, "msg_rates_age", "msg_rates_incr", &samples.rates))
        return false;
    if (samples.lengths.count + samples.rates.count > 0) {
        request->samples = pool_keep(&request->pool, must_malloc(sizeof samples));
        *request->samples = samples;
    }
    return true;
}

static void add(struct request *request, const struct timelines *timelines, uint64_t subject,
                const struct queue_counts *counts, const struct message_counters *counters) {
    struct samples *samples = request->samples;
    if (samples == NULL)
        return;
    struct reading present =
        reading_of(counts, counters, max_u64(broker_now(request->broker), samples->now));
    struct range *ranges[] = {&samples->lengths, &samples->rates};
    for (size_t i = 0; i < ARRAY_COUNT(ranges); i++)
        ranges[i]->known =
            timelines_add_past(timelines, subject, &present, ranges[i]->sums, ranges[i]->known);
}

void samples_add_queue(struct request *request, struct queue *queue,
                       const struct queue_counts *counts) {
    add(request, stats_findings(request->stats)->queues, queue_identity(queue)->id, counts,
        queue_counters(queue));
}

void samples_add_vhost(struct request *request, struct vhost *vhost, const struct totals *totals) {
    add(request, stats_findings(request->stats)->vhosts, subject_of_vhost(vhost_name(vhost)),
        &totals->counts, &totals->counters);
}

void samples_add_node(struct request *request, const struct queue_counts *counts) {
    add(request, stats_findings(request->stats)->node, NODE_SUBJECT, counts,
        &broker_stats(request->broker)->messages);
}

void samples_watch_queue(struct request *request, struct queue *queue) {
    if (request->samples == NULL)
        return;
    struct queue_counts counts = queue_counts(queue);
    struct reading present = reading_of(&counts, queue_counters(queue), request->samples->now);
    timelines_watch(stats_findings(request->stats)->queues, queue_identity(queue)->id, &present);
}

static double value_of(const struct reading *reading, const struct field *field) {
    uint64_t sum = 0;
    for (size_t i = 0; i < READING_SIZE; i++)
        sum += field->values & (1U << i) ? reading->values[i] : 0;
    return (double)sum;
}

static json_t *describe(const struct range *range, const struct field *field) {
    json_t *list = json_array();
    double total = 0, rate = 0;
    for (size_t i = 0; i < range->known; i++) {
        double value = value_of(&range->sums[i], field);
        json_array_append_new(list, json_pack("{sI sI}", "sample", (json_int_t)value, "timestamp",
                                              (json_int_t)range->sums[i].at));
        total += value;
        if (i > 0)
            rate = (value_of(range->sums, field) - value) * 1000 / (double)(i * range->interval_ms);
    }
    return json_pack("{so sf sf}", "samples", list, "avg", total / (double)max_u64(range->known, 1),
                     "avg_rate", rate);
}

static void put_range(struct range *range, const struct field *fields, uint64_t now,
                      json_t *object) {
    for (; range->count > 0 && fields->key != NULL; fields++) {
        json_t *details = describe(range, fields);
        json_object_update(details, json_object_get(object, fields->key));
        json_object_set_new(object, fields->key, details);
    }
    clear(range, now);
}

void samples_put(struct request *request, json_t *depths, json_t *object) {
    struct samples *samples = request->samples;
    if (samples == NULL)
        return;
    put_range(&samples->lengths, length_fields, samples->now, depths);
    put_range(&samples->rates, rate_fields, samples->now, json_object_get(object, "message_stats"));
}
