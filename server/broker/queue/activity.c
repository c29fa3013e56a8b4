#include "server/broker/queue/activity.h"

#include <math.h>

#include "protocol/properties.h"
#include "server/broker/queue/internal.h"

/* What happened this long ago counts for about a third of what happens now. */
enum { CAPACITY_MEMORY_MS = 5000 };

struct message_counters *queue_note_activity(struct queue *queue) {
    queue->active_at = queue->all->clock->now;
    return &queue->counters;
}

uint64_t queue_active_at(const struct queue *queue) {
    return queue->active_at;
}

static double share_congested(const struct queue *queue) {
    const struct congestion *congestion = &queue->congestion;
    uint64_t elapsed_ms = queue->all->clock->steady - congestion->since;
    double present = congestion->is_congested ? 1 : 0;
    if (elapsed_ms == 0)
        return congestion->share;
    return present + (congestion->share - present) * exp(-(double)elapsed_ms / CAPACITY_MEMORY_MS);
}

void queue_set_congested(struct queue *queue, bool is_congested) {
    if (is_congested != queue->congestion.is_congested)
        queue->congestion = (struct congestion){queue->all->clock->steady,
                                                (float)share_congested(queue), is_congested};
}

double queue_consumer_capacity(const struct queue *queue) {
    return queue->consumer_count > 0 ? round((1 - share_congested(queue)) * 1000) / 1000 : 0;
}

bool queue_head_timestamp(struct queue *queue, uint64_t *timestamp) {
    const struct message *head = backlog_oldest_ready(queue->backlog);
    struct amqp_properties properties;
    if (head == NULL || !properties_decode(head->properties, &properties))
        return false;
    *timestamp = properties.timestamp;
    return (properties.present & AMQP_TIMESTAMP) != 0;
}
