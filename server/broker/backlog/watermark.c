/* The delivery watermark lets a message go out before its delivery is on disk, and still be flagged
 * as redelivered after a crash: the stored one says "anything below may have been delivered".
 *
 * A crash leaves some batch as the last. So a message may go only if the watermark is above it in
 * each batch that could be the last and has the message: the committed one, the sealed one, and the
 * open one, whose watermark is not fixed yet. */
#include "server/broker/backlog/internal.h"

enum { LEAD_MIN = 4, LEAD_IN_COMMITS = 3, PACE_MAX = 8192 };

static void activate(struct subqueue *subqueue) {
    struct backlogs *all = subqueue->backlog->all;
    struct watermark *watermark = &subqueue->watermark;
    watermark->delivered_us = all->clock->now_us;
    if (watermark->is_active)
        return;
    LIST_INSERT_HEAD(&all->active, subqueue, active_link);
    watermark->is_active = true;
    watermark->pace = watermark->deliveries = 0;
}

bool watermark_allows(const struct entry *entry) {
    struct subqueue *subqueue = entry->subqueue;
    struct watermark *watermark = &subqueue->watermark;
    uint64_t sequence = entry->sequence;
    if ((entry->flags & (ENTRY_DURABLE | ENTRY_REDELIVERED)) != ENTRY_DURABLE ||
        sequence >= subqueue->sealed_next ||
        sequence < (sequence >= subqueue->committed_next ? watermark->sealed : watermark->safe))
        return true;
    watermark->position = max_u64(watermark->position, sequence);
    activate(subqueue);
    subqueue_enlist(subqueue);
    watermark->awaited_batch = commit_sync(committer_of(subqueue));
    /* An advance of the clock must not pass a delivery that waits only for the disk. */
    backlog_note_move(subqueue->backlog, watermark->awaited_batch, 0);
    return false;
}

void watermark_note_delivery(const struct entry *entry) {
    struct watermark *watermark = &entry->subqueue->watermark;
    watermark->position = max_u64(watermark->position, entry->sequence + 1);
    if (entry->flags & ENTRY_DURABLE)
        activate(entry->subqueue);
    watermark->deliveries += watermark->deliveries < PACE_MAX;
}

uint64_t watermark_seal(struct subqueue *subqueue) {
    struct watermark *watermark = &subqueue->watermark;
    watermark->pace = (uint32_t)max_u64(watermark->deliveries, watermark->pace * 3 / 4);
    watermark->deliveries = 0;
    uint64_t lead = watermark->is_active ? LEAD_MIN + LEAD_IN_COMMITS * watermark->pace : 0;
    watermark->sealed = watermark->position + lead;
    watermark->safe = min_u64(watermark->safe, watermark->sealed);
    return watermark->sealed;
}

void watermark_committed(struct subqueue *subqueue, uint64_t batch) {
    struct watermark *watermark = &subqueue->watermark;
    watermark->safe = watermark->sealed;
    /* Waiting for it is not idleness, or a slow disk would never let a message go. */
    if (watermark->awaited_batch >= batch)
        watermark->delivered_us = subqueue->backlog->all->clock->now_us;
}

void watermark_deactivate(struct subqueue *subqueue) {
    if (subqueue->watermark.is_active)
        LIST_REMOVE(subqueue, active_link);
    subqueue->watermark.is_active = false;
}

static bool is_idle(const struct backlogs *backlogs, const struct watermark *watermark) {
    return watermark->delivered_us + IDLE_US <= backlogs->clock->now_us &&
           commit_has_batch(backlogs->committer, watermark->awaited_batch);
}

void watermarks_lower(struct backlogs *backlogs, bool all) {
    for (struct subqueue *subqueue = LIST_FIRST(&backlogs->active), *next; subqueue != NULL;
         subqueue = next) {
        next = LIST_NEXT(subqueue, active_link);
        if (!all && !is_idle(backlogs, &subqueue->watermark))
            continue;
        watermark_deactivate(subqueue);
        /* Otherwise its next message brings a record along. */
        if (subqueue->durable.count > subqueue->durable_held)
            subqueue_enlist(subqueue);
    }
}
