#include "server/metrics/drop_metrics.h"

#include <stdlib.h>

#include "server/broker/broker.h"
#include "server/broker/queue/drops.h"
#include "server/broker/topology/declare.h"
#include "server/metrics/format.h"

enum { NODE_DROPPED, NODE_PARKED, QUEUE_DROPPED, QUEUE_PARKED, FAMILY_COUNT };

static const struct family families[FAMILY_COUNT] = {
    {"wqd_messages_dropped_total", "Messages that left without an ack and reached no other queue"},
    {"wqd_messages_parked_total", "Messages that were parked"},
    {"wqd_queue_messages_dropped_total", "Messages that a queue or a delaying exchange dropped"},
    {"wqd_queue_messages_parked_total", "Messages that a queue parked"},
};

struct sample {
    const char *labels;
    uint64_t value;
};

struct drop_metrics {
    struct pool pool;
    struct samples {
        struct sample *items;
        size_t count, capacity;
    } samples[FAMILY_COUNT];
    size_t family, next;
};

/* `owner` is NULL for the node, which alone has samples of 0. */
static void note(struct drop_metrics *metrics, struct samples *samples, const char *kind,
                 const struct queue_identity *owner, const uint64_t *counts, size_t reason_count) {
    for (size_t reason = 0; reason < reason_count; reason++) {
        if (owner != NULL && counts[reason] == 0)
            continue;
        struct buffer labels = {0};
        if (owner != NULL) {
            put_label(&labels, "vhost", owner->vhost_name);
            put_label(&labels, kind, owner->name);
        }
        put_label(&labels, "reason", bytes_of(drop_reason_name((enum drop_reason)reason)));
        samples->items =
            array_grow(samples->items, samples->count, &samples->capacity, sizeof *samples->items);
        samples->items[samples->count++] =
            (struct sample){finish_labels(&metrics->pool, labels), counts[reason]};
    }
}

static void note_owner(struct drop_metrics *metrics, const char *kind, const struct queue *queue) {
    const struct drop_counts *counts = queue != NULL ? queue_drops(queue) : NULL;
    if (counts == NULL)
        return;
    const struct queue_identity *owner = queue_identity(queue);
    note(metrics, &metrics->samples[QUEUE_DROPPED], kind, owner, counts->dropped, DROP_COUNT);
    note(metrics, &metrics->samples[QUEUE_PARKED], kind, owner, counts->parked, DEATH_COUNT);
}

void drop_metrics_note_queue(struct drop_metrics *metrics, const struct queue *queue) {
    note_owner(metrics, "queue", queue);
}

void drop_metrics_note_exchange(struct drop_metrics *metrics, struct exchange *exchange) {
    note_owner(metrics, "exchange", exchange_delay_queue(exchange));
    note_owner(metrics, "exchange", exchange_key_cache(exchange));
}

struct drop_metrics *drop_metrics_new(struct broker *broker) {
    struct drop_metrics *metrics = must_calloc(1, sizeof *metrics);
    const struct drop_counts *all = &broker_stats(broker)->drops;
    note(metrics, &metrics->samples[NODE_DROPPED], NULL, NULL, all->dropped, DROP_COUNT);
    note(metrics, &metrics->samples[NODE_PARKED], NULL, NULL, all->parked, DEATH_COUNT);
    return metrics;
}

void drop_metrics_free(struct drop_metrics *metrics) {
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        free(metrics->samples[i].items);
    pool_free(&metrics->pool);
    free(metrics);
}

bool drop_metrics_write(struct drop_metrics *metrics, struct evbuffer *out, size_t count) {
    for (; metrics->family < FAMILY_COUNT; metrics->family++, metrics->next = 0) {
        const struct family *family = &families[metrics->family];
        const struct samples *samples = &metrics->samples[metrics->family];
        for (; metrics->next < samples->count; metrics->next++) {
            if (count-- == 0)
                return false;
            if (metrics->next == 0)
                write_family(out, family);
            const struct sample *sample = &samples->items[metrics->next];
            write_sample(out, family->name, sample->labels, (double)sample->value);
        }
    }
    return true;
}
