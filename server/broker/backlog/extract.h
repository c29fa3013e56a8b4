/* Finding messages anywhere in a backlog through the store, and taking them out. */
#pragma once

#include "server/broker/backlog/backlog.h"

/* Writes every message that is only in memory, but the held ones, so that a scan can find it. */
void backlog_write_all(struct backlog *backlog);
/* About what that would write. */
uint64_t backlog_unwritten_size(const struct backlog *backlog);
/* Scans, in delivery order, over the messages that it has now in any of `states`, which has a bit
 * for each enum message_state and is 0 for all but the finished. The history's scan has no end.
 * The caller frees the array. */
struct scan *backlog_plan_scans(const struct backlog *backlog, unsigned states, size_t *count);

/* No delayed message has a lower sequence number. If that shows that none is left from format 1,
 * which had no index of them, searches use the index from now on. */
void backlog_note_lowest_delayed(struct backlog *backlog, uint64_t sequence);

/* The sequence numbers of a subqueue's messages, but for the unacked ones. */
struct extent {
    uint16_t number;
    uint64_t first_queued, end;
};

/* One for each subqueue. The caller frees the array. */
struct extent *backlog_extents(const struct backlog *backlog, size_t *count);

/* Matches what one of those scans has found with what the backlog has in memory. It is begun and
 * ended in one turn. Delayed messages must be under a hold from before the scan, to be taken. */
struct extraction;

/* `found` is in the scan's order and outlives it. NULL if a purge has taken them all since. */
struct extraction *extraction_begin(struct backlog *backlog, const struct scan *scan,
                                    const struct stored_message *found);
/* If true, pass each held entry of the backlog to extraction_note_held. */
bool extraction_needs_held(const struct extraction *extraction);
void extraction_note_held(struct extraction *extraction, struct entry *entry);
/* Whether `found[index]` is still there. */
bool extraction_has(const struct extraction *extraction, size_t index);
bool extraction_is_held(const struct extraction *extraction, size_t index);
struct amqp_bytes extraction_holder(const struct extraction *extraction, size_t index);
/* Ends that message. The caller releases it. */
struct arrival extraction_take(struct extraction *extraction, size_t index);
void extraction_end(struct extraction *extraction);
/* Frees what one job's extractions have shared. */
void backlog_end_extractions(struct backlog *backlog);
