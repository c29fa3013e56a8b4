/* A message's targets, between its routing and its enqueueing. */
#include "server/broker/backlog/key_probe.h"
#include "server/broker/queue/dedup_key.h"
#include "server/broker/queue/internal.h"

void targets_retain(const struct targets *targets) {
    for (size_t i = 0; i < targets->count; i++)
        queue_retain(targets->items[i].queue);
}

void targets_release(struct targets *targets) {
    for (size_t i = 0; i < targets->count; i++)
        queue_release(targets->items[i].queue);
    targets->count = 0;
}

uint64_t targets_weight(const struct targets *targets, const struct message *message) {
    size_t footprint = message_footprint(message);
    /* A body that is larger than a page is stored once for all. */
    size_t shared = footprint > BATCH_PAGE_WEIGHT ? message->body.size : 0;
    return targets->count * (footprint - shared) + (is_staged(message) ? 0 : shared);
}

static bool may_be_cold(const struct queue *queue) {
    return queue->settings.deduplicate && backlog_keys_may_be_cold(queue->backlog);
}

bool targets_probe_key(const struct targets *targets, const struct message *message,
                       struct key_probe **running) {
    size_t count = 0;
    for (size_t i = 0; i < targets->count; i++)
        count += may_be_cold(targets->items[i].queue);
    struct key_hash key;
    if (count == 0 || !dedup_key_of(message, &key))
        return false;
    struct key_probe *probe = key_probe_new(targets->items[0].queue->all->backlogs, key, count);
    if (probe == NULL)
        return false;
    for (size_t i = 0; i < targets->count; i++)
        if (may_be_cold(targets->items[i].queue))
            key_probe_add(probe, targets->items[i].queue->backlog);
    key_probe_start(probe, running);
    return true;
}
