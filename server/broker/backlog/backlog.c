/* One queue's subqueues, taken together. */
#include "server/broker/backlog/backlog.h"

#include "server/broker/backlog/history.h"
#include "server/broker/backlog/internal.h"

static void restore(void *backlog, uint16_t number, const struct subqueue_record *record) {
    subqueue_restore(backlog, number, record);
}

struct backlog *backlog_new(struct backlogs *backlogs, uint64_t id, bool stored,
                            const struct backlog_settings *settings,
                            const struct backlog_events *events, void *queue) {
    struct backlog *backlog = must_malloc(sizeof *backlog);
    *backlog = (struct backlog){
        .all = backlogs,
        .events = events,
        .queue = queue,
        .settings = *settings,
        .id = id,
        .stored = stored,
        .references = 1,
    };
    if (backlogs->recovery != NULL) {
        groups_recover(backlog, backlogs->recovery);
        view_subqueues(backlogs->recovery, id, restore, backlog);
        history_restore(backlog);
    }
    return backlog;
}

/* Otherwise the next start would give the new TTL to what format 1 stored. */
static void record_undated_ttl(struct subqueue *subqueue) {
    if (subqueue->undated_end > 0)
        subqueue_enlist(subqueue);
}

void backlog_configure(struct backlog *backlog, const struct backlog_settings *settings) {
    if (settings->message_ttl_ms != backlog->settings.message_ttl_ms)
        backlog_each_subqueue(backlog, record_undated_ttl);
    backlog->settings = *settings;
}

void backlog_close(struct backlog *backlog, bool drop) {
    if (drop && (backlog->stored || backlog->has_written))
        commit_add_command(
            backlog->all->committer,
            &(struct command){.kind = COMMAND_DROP_OWNER, .subqueue.owner = backlog->id});
    backlog->is_closed = true;
    backlog->all->unacked -= backlog->unacked.count;
    history_forget(backlog);
    entry_heap_free(&backlog->deferred);
    if (backlog->groups != NULL)
        groups_close(backlog->groups);
    backlog_each_subqueue(backlog, subqueue_clear);
}

void backlog_free(struct backlog *backlog) {
    backlog_release(backlog);
}

void backlog_append(struct backlog *backlog, uint16_t number, const struct arrival *arrival) {
    subqueue_append(subqueue_get(backlog, number), arrival, 0);
}

static void purge_deferred(struct backlog *backlog) {
    struct entry *entry = entry_heap_pop(&backlog->deferred);
    history_add_entry(entry, (struct finish){.outcome = FINISH_PURGED});
    entry_end(entry, ENDING_DROPPED);
    entry_free(entry);
}

bool backlog_prepare_purge(struct backlog *backlog) {
    while (backlog->deferred.count > BULK_THRESHOLD) {
        if (!commit_take_bulk_step(backlog->all->committer))
            return false;
        purge_deferred(backlog);
    }
    for (size_t i = 0; i < backlog->subqueue_count; i++)
        if (!subqueue_prepare_purge(backlog->subqueues[i]))
            return false;
    return backlog->groups == NULL || groups_prepare_purge(backlog->groups);
}

void backlog_purge(struct backlog *backlog) {
    while (backlog->deferred.count > 0)
        purge_deferred(backlog);
    if (backlog->groups != NULL)
        groups_purge(backlog->groups);
    backlog_each_subqueue(backlog, subqueue_purge);
}

static uint64_t queued_in(const struct subqueue *subqueue) {
    return subqueue != NULL ? subqueue->queued.count : 0;
}

static uint64_t bytes_in(const struct subqueue *subqueue) {
    return subqueue != NULL ? subqueue->queued.bytes : 0;
}

struct backlog_counts backlog_counts(struct backlog *backlog) {
    struct backlog_counts counts = {
        .ready = backlog->ready,
        .unacked = backlog->unacked,
        .delayed =
            queued_in(backlog->delayed) + queued_in(backlog->waiting) + backlog->deferred.count,
        .parked = queued_in(backlog->parked),
        .set_aside_bytes =
            bytes_in(backlog->delayed) + bytes_in(backlog->waiting) + bytes_in(backlog->parked),
        .memory = sizeof *backlog + backlog->unacked.count * UNACKED_SIZE,
    };
    for (size_t i = 0; i < backlog->subqueue_count; i++) {
        struct subqueue *subqueue = backlog->subqueues[i];
        uint64_t oldest_at = subqueue_oldest_at(subqueue);
        tally_add(&counts.durable, subqueue->durable);
        counts.memory += subqueue->cache.memory;
        if (oldest_at != 0 &&
            (counts.oldest_enqueued_at == 0 || oldest_at < counts.oldest_enqueued_at))
            counts.oldest_enqueued_at = oldest_at;
    }
    return counts;
}

struct tally backlog_ready(const struct backlog *backlog) {
    return backlog->ready;
}

struct tally backlog_excess(const struct backlog *backlog) {
    return backlog->waiting != NULL ? backlog->waiting->queued : (struct tally){0};
}

const struct message *backlog_oldest_ready(struct backlog *backlog) {
    struct subqueue *oldest = NULL;
    for (size_t i = 0; i < backlog->subqueue_count; i++) {
        struct subqueue *subqueue = backlog->subqueues[i];
        if (subqueue_delivers(subqueue) && subqueue->queued.count > 0 &&
            (oldest == NULL || subqueue_oldest_at(subqueue) < subqueue_oldest_at(oldest)))
            oldest = subqueue;
    }
    const struct entry *entry = oldest != NULL ? subqueue_peek(oldest) : NULL;
    if (oldest != NULL && entry == NULL && !backlog->has_read_oldest) {
        backlog->has_read_oldest = true;
        subqueue_forget_oldest(oldest);
        backlog->events->wake(backlog->queue);
    }
    return entry != NULL ? entry->message : NULL;
}

void backlog_refresh_ages(struct backlog *backlog) {
    if (backlog->groups != NULL)
        groups_refresh(backlog->groups);
    if (!backlog->has_stale_age)
        return;
    backlog->has_stale_age = false;
    for (size_t i = 0; i < backlog->subqueue_count; i++) {
        struct subqueue *subqueue = backlog->subqueues[i];
        if (!subqueue->oldest_is_stale)
            continue;
        if (subqueue->queued.count > 0 && subqueue_peek(subqueue) == NULL)
            head_fill(subqueue);
        subqueue->oldest_is_stale = subqueue->queued.count > 0 && subqueue_peek(subqueue) == NULL;
        backlog->has_stale_age |= subqueue->oldest_is_stale;
        if (!subqueue->oldest_is_stale && subqueue_oldest_at(subqueue) != 0)
            subqueue_enlist(subqueue);
    }
}

struct subqueue *backlog_waiting(const struct backlog *backlog) {
    return queued_in(backlog->waiting) > 0 ? backlog->waiting : NULL;
}

struct subqueue *backlog_highest(const struct backlog *backlog, uint16_t below) {
    for (size_t i = 0; i < backlog->subqueue_count; i++)
        if (backlog->subqueues[i]->queued.count > 0 && backlog->subqueues[i]->number < below)
            return backlog->subqueues[i];
    return NULL;
}

struct entry *backlog_first_expired(struct backlog *backlog, uint64_t *next) {
    uint64_t now = backlog->all->clock->now;
    *next = UINT64_MAX;
    for (size_t i = 0; backlog->may_expire && i < backlog->subqueue_count; i++) {
        struct subqueue *subqueue = backlog->subqueues[i];
        if (subqueue->queued.count == 0 || !subqueue->may_expire)
            continue;
        if (subqueue_is_grouped(subqueue->number)) {
            struct entry *entry = groups_first_expired(subqueue, next);
            if (entry != NULL)
                return entry;
            continue;
        }
        if (subqueue->unexpired_until <= now) {
            struct entry *entry = subqueue_first(subqueue);
            if (entry == NULL)
                continue;
            subqueue->unexpired_until =
                entry_is(entry, ENTRY_DAMAGED) ? 0 : entry_expires_at(entry);
            if (subqueue->unexpired_until <= now)
                return entry;
        }
        *next = min_u64(*next, subqueue->unexpired_until);
    }
    return NULL;
}

void backlog_defer_move(struct entry *entry) {
    entry_set(entry, ENTRY_DEFERRED, true);
    entry_heap_push(&entry->subqueue->backlog->deferred, entry);
}

struct entry *backlog_first_deferred(struct backlog *backlog) {
    return backlog->deferred.count > 0 ? fetch_first_of(&backlog->deferred) : NULL;
}

void backlog_pop_deferred(struct backlog *backlog) {
    entry_set(entry_heap_pop(&backlog->deferred), ENTRY_DEFERRED, false);
}
