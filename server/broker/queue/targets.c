/* A message's targets, between its routing and its enqueueing. */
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
