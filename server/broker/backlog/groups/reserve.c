/* Getting the next deliveries ready: their messages in memory, and reserved in the store.
 *
 * Groups deliver out of the order of their subqueue, so one watermark would flag all that was
 * passed over. Instead each message that is about to go is marked, and a mark from an earlier boot
 * means "may have been delivered". The marks stay about three commits' worth of deliveries ahead.
 */
#include <stdlib.h>

#include "server/broker/backlog/groups/state.h"

enum { LEAD_MIN = 4, LEAD_IN_COMMITS = 3, LEAD_MAX = 4096, PLANS_PER_LEAD = 4 };
enum { SHED_INTERVAL_US = 100 * 1000 };

/* Under a rate limit, a turn that comes within this is got ready. */
#define SOON (20 * NS_PER_MS)

static bool needs_mark(const struct entry *entry) {
    return (entry->flags & (ENTRY_DURABLE | ENTRY_REDELIVERED | ENTRY_ENDED)) == ENTRY_DURABLE;
}

void fifo_reserve(struct fifo *fifo, size_t count) {
    for (; fifo->reserved < min_u64(count, fifo->head.count); fifo->reserved++) {
        struct entry *entry = ring_at(&fifo->head, fifo->reserved);
        if (needs_mark(entry))
            entry_record_state(entry, CHANGE_RESERVED);
        membership_of(entry)->is_reserved = true;
    }
    fifo->group->last_batch = commit_covering_batch(committer_of(fifo->subqueue));
}

void group_unreserve(struct group *group) {
    for (struct fifo *fifo = group->fifos; fifo != NULL; fifo = fifo->next) {
        while (fifo->reserved > 0) {
            struct entry *entry = ring_at(&fifo->head, --fifo->reserved);
            if (needs_mark(entry))
                entry_record_state(entry, CHANGE_UNRESERVED);
            membership_of(entry)->is_reserved = false;
        }
    }
    group->last_batch = commit_covering_batch(groups_committer(group->all));
    group_update(group);
}

size_t groups_lead(const struct groups *groups) {
    if (groups->delivered_us + IDLE_US <= groups_clock(groups)->now_us)
        return LEAD_MIN;
    return min_u64(LEAD_MIN + LEAD_IN_COMMITS * max_u64(groups->pace, groups->deliveries),
                   LEAD_MAX);
}

/* Its mark then goes to disk with it, and it need not wait for another commit. */
void fifo_reserve_arrival(struct fifo *fifo) {
    const struct group *group = fifo->group;
    const struct groups *groups = group->all;
    size_t lead = groups_lead(groups);
    if (lead > LEAD_MIN && groups->backlog->ready.count < lead && groups->rate.interval == 0 &&
        !group->is_paused && group->backoffs == 0 &&
        group->taken_count + fifo->head.count <= groups->concurrency)
        fifo_reserve(fifo, fifo->head.count);
}

static void prepare(struct group *group, size_t share, bool may_read) {
    const struct groups *groups = group->all;
    struct fifo *fifo = group_first_fifo(group);
    if (groups->rate.interval > 0)
        share = min_u64(share, 1 + SOON / groups->rate.interval);
    if (may_read && fifo->head.count <= share + share / 2)
        fifo_want(fifo, 2 * share);
    /* One more than may be unacked, to follow the next ack. With a concurrency of 1 that waits for
     * a commit anyway. */
    uint64_t room = groups->concurrency - group->taken_count;
    fifo_reserve(fifo, share <= room ? share : room + (groups->concurrency > 1));
    group_update(group);
}

/* Groups that are held back must not keep the memory from those whose turn it is. */
static bool make_room(struct groups *groups) {
    uint64_t now_us = groups_clock(groups)->now_us;
    if (!groups_may_read_ahead(groups) && groups->shed_us + SHED_INTERVAL_US <= now_us) {
        groups->shed_us = now_us;
        for (struct survey *survey = groups->surveys; survey != NULL; survey = survey->next)
            groups_shed(survey->subqueue, true);
    }
    return groups_may_read_ahead(groups);
}

void groups_plan(struct groups *groups, struct level *level) {
    size_t lead = groups_lead(groups);
    uint64_t stamp_max = groups_horizon(groups) + (groups->rate.interval > 0 ? SOON : 0);
    bool has_cold = level->cold.stamp <= groups->horizon;
    bool may_read = make_room(groups);
    groups->deliveries_to_plan = lead / PLANS_PER_LEAD;
    size_t count = min_u64(lead, level->turns.count);
    if (count > 0) {
        struct group **first = (struct group **)must_malloc(count * sizeof(struct group *));
        level_list_first(level, min_u64(stamp_max, level->cold.stamp), first, &count);
        for (size_t i = 0; i < count; i++)
            prepare(first[i], has_cold ? 1 : lead / count + (i < lead % count), may_read);
        free((void *)first);
    }
    level->is_wanted |=
        has_cold && may_read && count < min_u64(lead, 2 * groups_loaded_max(groups));
    groups_refill(groups);
}

static struct level *level_of(const struct fifo *fifo) {
    return level_get(fifo->group->all, subqueue_priority(fifo->subqueue->number));
}

bool fifo_is_near_turn(const struct fifo *fifo) {
    const struct groups *groups = fifo->group->all;
    const struct level *level = level_of(fifo);
    return level->cold.stamp > groups->horizon && level->turns.count < groups_lead(groups) &&
           fifo->group->stamp <= groups->horizon + SOON;
}

/* A crash leaves some batch as the last, and each that has the message must have its mark too. The
 * open one will have the delivery itself. */
bool groups_allow(struct entry *entry) {
    const struct subqueue *subqueue = entry->subqueue;
    struct committer *committer = committer_of(subqueue);
    const struct membership *membership = membership_of(entry);
    if (!needs_mark(entry) || entry->sequence >= subqueue->sealed_next)
        return true;
    if (!membership->is_reserved) {
        fifo_reserve(membership->fifo, 1);
        group_update(membership->fifo->group);
        groups_plan(membership->fifo->group->all, level_of(membership->fifo));
    } else if (commit_has_change(committer, entry->change) ||
               (entry->sequence >= subqueue->committed_next &&
                entry->change < commit_open(committer)->first_change)) {
        return true;
    } else if (membership->fifo->group->all->deliveries_to_plan == 0) {
        /* What was read meanwhile gets its marks from the same commit. */
        groups_plan(membership->fifo->group->all, level_of(membership->fifo));
    }
    commit_sync(committer);
    return false;
}

static void count_delivery(struct groups *groups) {
    uint64_t batch = commit_open(groups_committer(groups))->number;
    uint64_t now_us = groups_clock(groups)->now_us;
    if (groups->delivered_us + IDLE_US <= now_us)
        groups->pace = groups->deliveries = 0;
    if (groups->pace_batch != batch) {
        groups->pace = max_u64(groups->deliveries, groups->pace * 3 / 4);
        groups->pace_batch = batch;
        groups->deliveries = 0;
    }
    groups->deliveries++;
    groups->delivered_us = now_us;
}

void groups_note_delivery(const struct entry *entry) {
    struct fifo *fifo = membership_of(entry)->fifo;
    struct group *group = fifo->group;
    struct groups *groups = group->all;
    count_delivery(groups);
    group_record(group);
    /* At its limit it is in no plan, and the next ack should not have to wait for a read. */
    if (group->taken_count >= groups->concurrency && fifo_is_near_turn(fifo)) {
        if (fifo->head.count == 0 && groups_may_read_ahead(groups))
            fifo_want(fifo, 2 * LEAD_MIN);
        fifo_reserve(fifo, groups->concurrency > 1);
        group_update(group);
        groups_refill(groups);
    }
    if (groups->deliveries_to_plan == 0)
        groups_plan(groups, level_of(fifo));
    else
        groups->deliveries_to_plan--;
}
