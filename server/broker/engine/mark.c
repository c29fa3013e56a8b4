/* The delivery mark lets a message go out before its delivery is on disk, and still be flagged as
 * redelivered after a crash: the stored mark says "anything below may have been delivered".
 *
 * A crash leaves some batch as the last. So a message may go only if the mark is above it in each
 * batch that could be the last and has the message: the committed one, the sealed one, and the open
 * one, whose mark is not fixed yet. */
#include "server/broker/engine/engine.h"

enum { LEAD_MIN = 4, LEAD_IN_COMMITS = 3, PACE_MAX = 8192 };

static void liven(struct lane *lane) {
    struct broker *broker = lane->queue->broker;
    lane->delivered_us = broker->now_us;
    if (lane->is_lively)
        return;
    LIST_INSERT_HEAD(&broker->lively_lanes, lane, lively_link);
    lane->is_lively = true;
    lane->pace = lane->deliveries = 0;
}

bool mark_allows(const struct entry *entry) {
    struct lane *lane = entry->lane;
    uint64_t sequence = entry->sequence;
    if (!entry_is(entry, ENTRY_DURABLE) || entry_is(entry, ENTRY_REDELIVERED) ||
        sequence >= lane->sealed_next ||
        sequence < (sequence >= lane->committed_next ? lane->sealed_mark : lane->safe_mark))
        return true;
    lane->position = most(lane->position, sequence);
    liven(lane);
    journal_enlist(lane);
    lane->awaited_batch = broker_sync(lane->queue->broker);
    return false;
}

void mark_note_delivery(const struct entry *entry) {
    struct lane *lane = entry->lane;
    lane->position = most(lane->position, entry->sequence + 1);
    if (entry_is(entry, ENTRY_DURABLE))
        liven(lane);
    lane->deliveries += lane->deliveries < PACE_MAX;
}

uint64_t mark_seal(struct lane *lane) {
    lane->pace = (uint32_t)most(lane->deliveries, lane->pace * 3 / 4);
    lane->deliveries = 0;
    lane->sealed_mark =
        lane->position + (lane->is_lively ? LEAD_MIN + LEAD_IN_COMMITS * lane->pace : 0);
    lane->safe_mark = least(lane->safe_mark, lane->sealed_mark);
    return lane->sealed_mark;
}

void mark_committed(struct lane *lane) {
    const struct broker *broker = lane->queue->broker;
    lane->safe_mark = lane->sealed_mark;
    /* Waiting for the mark is not idleness, or a slow disk would never let a message go. */
    if (lane->awaited_batch >= broker->journal.committed)
        lane->delivered_us = broker->now_us;
}

void mark_forget(struct lane *lane) {
    if (lane->is_lively)
        LIST_REMOVE(lane, lively_link);
    lane->is_lively = false;
}

void marks_draw_back(struct broker *broker, bool all) {
    for (struct lane *lane = LIST_FIRST(&broker->lively_lanes), *next; lane != NULL; lane = next) {
        next = LIST_NEXT(lane, lively_link);
        if (!all && (lane->delivered_us + IDLE_US > broker->now_us ||
                     !broker_is_synced(broker, lane->awaited_batch)))
            continue;
        mark_forget(lane);
        /* Otherwise its next message brings a record along. */
        if (lane->durable.count > lane->durable_held)
            journal_enlist(lane);
    }
}
