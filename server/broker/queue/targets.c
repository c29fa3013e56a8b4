/* A message's targets, between its routing and its enqueueing. */
#include "server/broker/queue/internal.h"

static size_t with_caches(const struct targets *targets) {
    return targets->count + targets->cache_count;
}

void targets_retain(const struct targets *targets) {
    for (size_t i = 0; i < with_caches(targets); i++)
        queue_retain(targets->items[i].queue);
}

void targets_release(struct targets *targets) {
    for (size_t i = 0; i < with_caches(targets); i++)
        queue_release(targets->items[i].queue);
    targets->count = targets->cache_count = 0;
    targets->first_cache_leads = false;
}

uint64_t targets_weight(const struct targets *targets, const struct message *message) {
    size_t footprint = message_footprint(message);
    /* A body that is larger than a page is stored once for all. */
    size_t shared = footprint > BATCH_PAGE_WEIGHT ? message->body.size : 0;
    return targets->count * (footprint - shared) + (is_staged(message) ? 0 : shared);
}
