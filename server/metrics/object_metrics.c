/* The metrics of queues, channels and connections. Their values are noted a few hundred objects at
 * a time, and then written out family by family. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/name_index.h"
#include "server/broker/backlog/groups.h"
#include "server/broker/queue/activity.h"
#include "server/broker/topology/walk.h"
#include "server/metrics/detailed.h"
#include "server/metrics/drop_metrics.h"
#include "server/metrics/format.h"
#include "server/metrics/metrics.h"
#include "server/session/sessions.h"

/* Each table is in the order of the values in its note_ function. */

static const struct family queue_families[] = {
    {"wqd_queue_oldest_message_age_seconds", "How long the next ready message has waited"},
    {"wqd_queue_oldest_unacked_age_seconds", "How long the oldest unacked message has been held"},
    {"wqd_queue_messages_delayed",
     "Messages that wait for a backoff or room or, in the sum, any delay"},
    {"wqd_queue_messages_parked", "Messages that are parked"},
    {"wqd_queue_messages_finished", "Finished messages in the history"},
    {"wqd_queue_messages_finished_bytes", "Size of the history"},
    {"wqd_queue_paused", "1 for each paused queue"},
    {"wqd_queue_groups", "Groups with ready or unacked messages"},
    {"rabbitmq_queue_messages", "Ready and unacked messages"},
    {"rabbitmq_queue_messages_ready", "Ready messages"},
    {"rabbitmq_queue_messages_unacked", "Unacked messages"},
    {"rabbitmq_queue_messages_persistent", "Persistent messages"},
    {"rabbitmq_queue_messages_bytes", "Size of the ready and unacked bodies"},
    {"rabbitmq_queue_messages_ready_bytes", "Size of the ready bodies"},
    {"rabbitmq_queue_messages_unacked_bytes", "Size of the unacked bodies"},
    {"rabbitmq_queue_messages_persistent_bytes", "Size of the persistent bodies"},
    {"rabbitmq_queue_consumers", "Consumers of the queue"},
    {"rabbitmq_queue_process_memory_bytes", "Memory that the queue takes"},
    {"wqd_queue_deliveries_throttled_total",
     "Deliveries for which a limit made a free consumer wait"},
    {"rabbitmq_queue_messages_published_total", "Messages that reached the queue"},
    {"rabbitmq_queue_messages_delivered_ack_total", "Deliveries to consumers that ack"},
    {"rabbitmq_queue_messages_delivered_total", "Deliveries to consumers that do not ack"},
    {"rabbitmq_queue_get_ack_total", "Gets that need an ack"},
    {"rabbitmq_queue_get_total", "Gets that need no ack"},
    {"rabbitmq_queue_get_empty_total", "Gets that found no message"},
    {"rabbitmq_queue_messages_redelivered_total", "Deliveries marked as redelivered"},
    {"rabbitmq_queue_messages_acked_total", "Messages acked"},
};

/* The next three have no sums. */

static const struct family capacity_families[] = {
    {"rabbitmq_queue_consumer_capacity", "The share of time in which a consumer had room"},
    {"rabbitmq_queue_consumer_utilisation", "The same, under its older name"},
};

static const struct family head_families[] = {
    {"rabbitmq_queue_head_message_timestamp", "The timestamp of the oldest ready message"},
};

static const struct family info_families[] = {
    {"rabbitmq_queue_info", "The queue's type"},
};

static const struct family exchange_families[] = {
    {"wqd_exchange_messages_delayed", "Messages that the exchange holds back"},
};

static const struct family channel_families[] = {
    {"rabbitmq_channel_consumers", "Consumers on the channel"},
    {"rabbitmq_channel_messages_unacked", "Deliveries not yet acked"},
    {"rabbitmq_channel_messages_unconfirmed", "Publishes not yet confirmed"},
    {"rabbitmq_channel_messages_uncommitted", "Publishes in the open transaction"},
    {"rabbitmq_channel_acks_uncommitted", "Acks in the open transaction"},
    {"rabbitmq_consumer_prefetch", "The prefetch limit for each consumer"},
    {"rabbitmq_channel_messages_published_total", "Messages published"},
    {"rabbitmq_channel_messages_confirmed_total", "Publishes confirmed"},
    {"rabbitmq_channel_messages_unroutable_returned_total", "Unroutable messages returned"},
    {"rabbitmq_channel_messages_unroutable_dropped_total", "Unroutable messages dropped"},
    {"rabbitmq_channel_messages_delivered_ack_total", "Deliveries to consumers that ack"},
    {"rabbitmq_channel_messages_delivered_total", "Deliveries to consumers that do not ack"},
    {"rabbitmq_channel_get_ack_total", "Gets that need an ack"},
    {"rabbitmq_channel_get_total", "Gets that need no ack"},
    {"rabbitmq_channel_get_empty_total", "Gets that found no message"},
    {"rabbitmq_channel_messages_redelivered_total", "Deliveries marked as redelivered"},
    {"rabbitmq_channel_messages_acked_total", "Messages acked"},
};

static const struct family connection_families[] = {
    {"rabbitmq_connection_channels", "Channels on the connection"},
    {"rabbitmq_connection_incoming_bytes_total", "Bytes received"},
    {"rabbitmq_connection_outgoing_bytes_total", "Bytes sent"},
};

/* An age is noted in milliseconds, and its sum is its greatest. */
static bool is_age(const struct family *family) {
    return family == &queue_families[0] || family == &queue_families[1];
}

/* Its sum takes in the exchanges, so that it is the whole node's. */
static const struct family *const delayed = &queue_families[2];

/* An object is a row of `values`: one for each family, and then where its labels begin. Without
 * `per_object` there is one, which holds the sums. */
struct group {
    const struct family *families;
    size_t family_count;
    bool is_summed, in_thousandths;
    uint64_t *values;
    size_t count, capacity;
};

enum { QUEUES, CAPACITIES, HEADS, INFOS, EXCHANGES, CHANNELS, CONNECTIONS, GROUP_COUNT };

struct object_metrics {
    const struct node *node;
    struct buffer labels; /* of all objects, each ending in a NUL */
    struct scrape scrape;
    bool per_object;
    struct walk *walk; /* NULL once all is noted */
    struct name_cursor sessions;
    struct drop_metrics *drops;
    struct group groups[GROUP_COUNT];
    size_t group, family, object; /* the next sample to write */
};

void object_metrics_free(struct object_metrics *job) {
    for (size_t i = 0; i < GROUP_COUNT; i++)
        free(job->groups[i].values);
    drop_metrics_free(job->drops);
    walk_free(job->walk);
    name_cursor_close(&job->sessions);
    buffer_free(&job->labels);
    free(job);
}

static uint64_t *values_of(const struct group *group, size_t object) {
    return group->values + object * (group->family_count + 1);
}

static void add_object(struct object_metrics *job, struct group *group, struct amqp_bytes labels) {
    size_t size = (group->family_count + 1) * sizeof *group->values;
    group->values = array_grow(group->values, group->count, &group->capacity, size);
    uint64_t *values = memset(values_of(group, group->count++), 0, size);
    values[group->family_count] = job->labels.size;
    put_bytes(&job->labels, labels);
    put_u8(&job->labels, '\0');
}

static void note(struct object_metrics *job, struct group *group, struct amqp_bytes vhost,
                 const char *label, struct amqp_bytes name, const uint64_t *values) {
    if (job->per_object) {
        struct buffer labels = {0};
        put_label(&labels, "vhost", vhost);
        put_label(&labels, label, name);
        put_u8(&labels, '}');
        add_object(job, group, buffer_bytes(&labels));
        buffer_free(&labels);
    }
    uint64_t *sums = values_of(group, group->count - 1);
    for (size_t i = 0; i < group->family_count; i++) {
        if (!is_age(&group->families[i]))
            sums[i] += values[i];
        else if (values[i] > sums[i])
            sums[i] = values[i];
    }
}

static void note_info(struct object_metrics *job, const struct queue *queue) {
    struct buffer labels = {0};
    put_label(&labels, "vhost", queue_identity(queue)->vhost_name);
    put_label(&labels, "queue", queue_identity(queue)->name);
    put_label(
        &labels, "queue_type",
        bytes_of(queue_settings(queue)->quorum ? "rabbit_quorum_queue" : "rabbit_classic_queue"));
    put_bytes(&labels, bytes_of(",membership=\"leader\"}"));
    struct group *group = &job->groups[INFOS];
    add_object(job, group, buffer_bytes(&labels));
    *values_of(group, group->count - 1) = 1;
    buffer_free(&labels);
}

static void note_activity(struct object_metrics *job, struct queue *queue) {
    const struct queue_identity *identity = queue_identity(queue);
    uint64_t capacity = (uint64_t)lround(queue_consumer_capacity(queue) * 1000), timestamp;
    note(job, &job->groups[CAPACITIES], identity->vhost_name, "queue", identity->name,
         (uint64_t[]){capacity, capacity});
    if (queue_head_timestamp(queue, &timestamp))
        note(job, &job->groups[HEADS], identity->vhost_name, "queue", identity->name, &timestamp);
}

static void note_queue(void *context, struct queue *queue) {
    struct object_metrics *job = context;
    struct queue_counts counts = queue_counts(queue);
    const struct message_counters *counters = queue_counters(queue);
    const uint64_t values[] = {
        oldest_age_ms(job->node->broker, &counts),
        queue_oldest_unacked_ms(queue),
        counts.delayed,
        counts.parked,
        counts.finished,
        counts.finished_bytes,
        queue_settings(queue)->paused,
        groups_count(queue_backlog(queue)),
        counts.ready + counts.unacked,
        counts.ready,
        counts.unacked,
        counts.persistent,
        counts.ready_bytes + counts.unacked_bytes,
        counts.ready_bytes,
        counts.unacked_bytes,
        counts.persistent_bytes,
        counts.consumers,
        counts.memory,
        counters->throttled,
        counters->published,
        counters->delivered,
        counters->delivered_no_ack,
        counters->got,
        counters->got_no_ack,
        counters->got_empty,
        counters->redelivered,
        counters->acked,
    };
    _Static_assert(ARRAY_COUNT(values) == ARRAY_COUNT(queue_families), "a value for each family");
    const struct queue_identity *identity = queue_identity(queue);
    note(job, &job->groups[QUEUES], identity->vhost_name, "queue", identity->name, values);
    if (job->per_object)
        note_activity(job, queue);
    if (job->scrape.endpoint == ENDPOINT_DETAILED)
        note_info(job, queue);
    else if (job->per_object)
        drop_metrics_note_queue(job->drops, queue);
}

static void note_exchange(void *context, struct exchange *exchange) {
    struct object_metrics *job = context;
    struct exchange_description description = exchange_describe(exchange);
    if (job->per_object)
        drop_metrics_note_exchange(job->drops, exchange);
    if (!job->per_object)
        job->groups[QUEUES].values[delayed - queue_families] += description.delayed;
    else if (bytes_are(description.spec.type, "x-delayed-message") || description.delayed > 0)
        note(job, &job->groups[EXCHANGES], vhost_name(description.vhost), "exchange",
             description.spec.name, &description.delayed);
}

static void note_channel(void *context, const struct channel_handle *handle) {
    struct object_metrics *job = context;
    struct channel_info info = channel_info(handle->channel);
    const uint64_t values[] = {
        info.consumers,          info.unacked,
        info.unconfirmed,        info.uncommitted_messages,
        info.uncommitted_acks,   info.prefetch,
        info.counters.published, info.counters.confirmed,
        info.counters.returned,  info.counters.dropped_unroutable,
        info.counters.delivered, info.counters.delivered_no_ack,
        info.counters.got,       info.counters.got_no_ack,
        info.counters.got_empty, info.counters.redelivered,
        info.counters.acked,
    };
    _Static_assert(ARRAY_COUNT(values) == ARRAY_COUNT(channel_families), "a value for each family");
    const struct session_info *session = session_info(handle->session);
    char name[NAME_SIZE_MAX + 1];
    snprintf(name, sizeof name, "%s (%u)", session->name, handle->number);
    note(job, &job->groups[CHANNELS], session->vhost, "channel", bytes_of(name), values);
}

static void note_connection(struct object_metrics *job, const struct session_info *info) {
    const uint64_t values[] = {info->channel_count, info->bytes_received, info->bytes_sent};
    note(job, &job->groups[CONNECTIONS], info->vhost, "channel", bytes_of(info->name), values);
}

/* Sums of counters would fall whenever an object goes, so they come from the broker's totals. */
static void replace_sums(struct object_metrics *job) {
    const struct message_counters all = broker_stats(job->node->broker)->messages;
    const struct session_totals *totals = sessions_totals(job->node->sessions);
    const uint64_t of_queues[] = {all.throttled,        all.routed,      all.delivered,
                                  all.delivered_no_ack, all.got,         all.got_no_ack,
                                  all.got_empty,        all.redelivered, all.acked};
    const uint64_t of_channels[] = {
        all.published, all.confirmed,        all.returned, all.dropped_unroutable,
        all.delivered, all.delivered_no_ack, all.got,      all.got_no_ack,
        all.got_empty, all.redelivered,      all.acked};
    const uint64_t of_connections[] = {totals->bytes_received, totals->bytes_sent};
    const struct amqp_bytes counters[GROUP_COUNT] = {
        [QUEUES] = {(const uint8_t *)of_queues, sizeof of_queues},
        [CHANNELS] = {(const uint8_t *)of_channels, sizeof of_channels},
        [CONNECTIONS] = {(const uint8_t *)of_connections, sizeof of_connections},
    };
    /* The counters are the last families of each table. */
    for (size_t i = 0; i < GROUP_COUNT; i++) {
        if (counters[i].size == 0)
            continue;
        uint64_t *end = job->groups[i].values + job->groups[i].family_count;
        memcpy(end - counters[i].size / sizeof *end, counters[i].data, counters[i].size);
    }
}

static bool includes_vhost(void *context, struct amqp_bytes vhost) {
    const json_t *vhosts = ((const struct object_metrics *)context)->scrape.vhosts;
    return vhosts == NULL || (vhost.size > 0 && json_object_getn(vhosts, (const char *)vhost.data,
                                                                 vhost.size) != NULL);
}

/* Returns whether all is noted. */
static bool note_some(struct object_metrics *job) {
    if (!walk_step(job->walk, WALK_STEP_SIZE))
        return false;
    for (size_t done = 0; done < WALK_STEP_SIZE;) {
        struct session *session = name_cursor_take(&job->sessions);
        if (session == NULL)
            return true;
        done += 1 + session_info(session)->channel_count;
        if (!includes_vhost(job, session_info(session)->vhost))
            continue;
        note_connection(job, session_info(session));
        session_each_channel(session, note_channel, job);
    }
    return false;
}

bool object_metrics_write(struct object_metrics *job, struct evbuffer *out, size_t count) {
    if (job->walk != NULL) {
        if (!note_some(job))
            return false;
        walk_free(job->walk);
        job->walk = NULL;
        if (!job->per_object)
            replace_sums(job);
    }
    bool is_detailed = job->scrape.endpoint == ENDPOINT_DETAILED;
    size_t done = 0;
    for (; job->group < GROUP_COUNT; job->group++, job->family = 0) {
        const struct group *group = &job->groups[job->group];
        for (; job->family < group->family_count; job->family++, job->object = 0) {
            const struct family *family = &group->families[job->family];
            struct family shown = *family;
            char name[96];
            if (is_detailed && !detailed_includes(job->scrape.families, family->name))
                continue;
            if (is_detailed) {
                snprintf(name, sizeof name, "rabbitmq_detailed%s", strchr(family->name, '_'));
                shown.name = name;
            }
            for (; job->object < group->count; job->object++) {
                if (done++ == count)
                    return false;
                if (job->object == 0)
                    write_family(out, &shown);
                const uint64_t *values = values_of(group, job->object);
                write_sample(out, shown.name,
                             (const char *)job->labels.data + values[group->family_count],
                             (double)values[job->family] /
                                 (group->in_thousandths || is_age(family) ? 1e3 : 1));
            }
        }
    }
    return is_detailed || drop_metrics_write(job->drops, out, count - done);
}

struct object_metrics *object_metrics_new(const struct node *node, struct scrape scrape) {
    struct object_metrics *job = must_malloc(sizeof *job);
    *job = (struct object_metrics){
        .node = node,
        .scrape = scrape,
        .per_object = scrape.endpoint != ENDPOINT_AGGREGATED,
        .drops = drop_metrics_new(node->broker),
#define FAMILIES(table) .families = (table), .family_count = ARRAY_COUNT(table)
        .groups = {[QUEUES] = {FAMILIES(queue_families), .is_summed = true},
                   [CAPACITIES] = {FAMILIES(capacity_families), .in_thousandths = true},
                   [HEADS] = {FAMILIES(head_families)},
                   [INFOS] = {FAMILIES(info_families)},
                   [EXCHANGES] = {FAMILIES(exchange_families)},
                   [CHANNELS] = {FAMILIES(channel_families), .is_summed = true},
                   [CONNECTIONS] = {FAMILIES(connection_families), .is_summed = true}},
#undef FAMILIES
    };
    for (size_t i = 0; i < GROUP_COUNT && !job->per_object; i++) {
        if (job->groups[i].is_summed)
            add_object(job, &job->groups[i], bytes_of(""));
    }
    job->walk = walk_new(
        broker_topology(node->broker),
        (struct walk_scope){.includes = includes_vhost, .context = job},
        (struct walk_plan){.queue = note_queue, .exchange = note_exchange, .context = job});
    sessions_open_cursor(node->sessions, &job->sessions);
    return job;
}
