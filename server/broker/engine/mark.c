/* The delivery mark lets a message go out before its delivery is on disk, and still be flagged as
 * redelivered after a crash: the stored mark says "anything below may have been delivered".
 *
 * A crash leaves some batch as the last. So a message may go only if the mark is above it in each
 * batch that could be the last and has the message: the committed one, the sealed one, and the open
 * one, whose mark is not fixed yet. */
#include "server/broker/engine/engine.h"

enum { LEAD_MIN = 4, LEAD_IN_COMMITS = 3, PACE_MAX = 8192 };

static void liven(struct subqueue *subqueue) {
    struct broker *broker = subqueue->queue->broker;
    subqueue->delivered_us = broker->now_us;
    if (subqueue->is_lively)
        return;
    LIST_INSERT_HEAD(&broker->lively_subqueues, subqueue, lively_link);
    subqueue->is_lively = true;
    subqueue->pace = subqueue->deliveries = 0;
}

bool mark_allows(const struct entry *entry) {
    struct subqueue *subqueue = entry->subqueue;
    uint64_t sequence = entry->sequence;
    if (!entry_is(entry, ENTRY_DURABLE) || entry_is(entry, ENTRY_REDELIVERED) ||
        sequence >= subqueue->sealed_next ||
        sequence <
            (sequence >= subqueue->committed_next ? subqueue->sealed_mark : subqueue->safe_mark))
        return true;
    subqueue->position = max_u64(subqueue->position, sequence);
    liven(subqueue);
    journal_enlist(subqueue);
    subqueue->awaited_batch = broker_sync(subqueue->queue->broker);
    return false;
}

void mark_note_delivery(const struct entry *entry) {
    struct subqueue *subqueue = entry->subqueue;
    subqueue->position = max_u64(subqueue->position, entry->sequence + 1);
    if (entry_is(entry, ENTRY_DURABLE))
        liven(subqueue);
    subqueue->deliveries += subqueue->deliveries < PACE_MAX;
}

uint64_t mark_seal(struct subqueue *subqueue) {
    subqueue->pace = (uint32_t)max_u64(subqueue->deliveries, subqueue->pace * 3 / 4);
    subqueue->deliveries = 0;
    subqueue->sealed_mark = subqueue->position +
                            (subqueue->is_lively ? LEAD_MIN + LEAD_IN_COMMITS * subqueue->pace : 0);
    subqueue->safe_mark = min_u64(subqueue->safe_mark, subqueue->sealed_mark);
    return subqueue->sealed_mark;
}

void mark_committed(struct subqueue *subqueue) {
    const struct broker *broker = subqueue->queue->broker;
    subqueue->safe_mark = subqueue->sealed_mark;
    /* Waiting for the mark is not idleness, or a slow disk would never let a message go. */
    if (subqueue->awaited_batch >= broker->journal.committed)
        subqueue->delivered_us = broker->now_us;
}

void mark_forget(struct subqueue *subqueue) {
    if (subqueue->is_lively)
        LIST_REMOVE(subqueue, lively_link);
    subqueue->is_lively = false;
}

void marks_draw_back(struct broker *broker, bool all) {
    for (struct subqueue *subqueue = LIST_FIRST(&broker->lively_subqueues), *next; subqueue != NULL;
         subqueue = next) {
        next = LIST_NEXT(subqueue, lively_link);
        if (!all && (subqueue->delivered_us + IDLE_US > broker->now_us ||
                     !broker_is_synced(broker, subqueue->awaited_batch)))
            continue;
        mark_forget(subqueue);
        /* Otherwise its next message brings a record along. */
        if (subqueue->durable.count > subqueue->durable_held)
            journal_enlist(subqueue);
    }
}
