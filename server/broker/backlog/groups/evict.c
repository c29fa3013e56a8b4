/* Leaving groups, and their messages, to the store again. */
#include "server/broker/backlog/groups/state.h"

static void make_cold(struct fifo *fifo, struct entry *entry) {
    fifo->cold_from = entry->sequence;
    fifo->cold_end = max_u64(fifo->cold_end, entry->sequence + 1);
    subqueue_count_in(entry);
    entry_free(entry);
}

static void shed(struct fifo *fifo, bool is_in_use) {
    const struct committer *committer = committer_of(fifo->subqueue);
    size_t kept = max_u64(fifo->reserved, is_in_use && fifo->returned.count == 0);
    while (fifo->head.count > kept &&
           commit_has_change(committer, ring_at(&fifo->head, fifo->head.count - 1)->change))
        make_cold(fifo, ring_pop_last(&fifo->head));
    for (size_t i = is_in_use; i < fifo->returned.count; i++)
        entry_drop_body(entry_heap_at(&fifo->returned, i));
}

void groups_shed(struct subqueue *subqueue, bool is_in_use) {
    EACH_GROUP (group, subqueue->backlog->groups) {
        struct fifo *fifo = fifo_find(group, subqueue);
        if (fifo != NULL)
            shed(fifo, is_in_use && group->level != NULL && group->turn_index == 0);
    }
}

static void evict(struct group *group) {
    struct groups *groups = group->all;
    bool has_record = group->length + group->backoffs > 0 || group->stamp > groups_horizon(groups);
    if (group->is_loaded && has_record && groups->is_complete) {
        groups->stored_count = groups_count(groups->backlog);
        groups->is_complete = false;
    }
    for (struct fifo *fifo = group->fifos; group->is_loaded && fifo != NULL; fifo = fifo->next) {
        if (fifo_has_ready(fifo) && !group->is_paused && group->backoffs == 0)
            level_note_cold(level_get(groups, subqueue_priority(fifo->subqueue->number)),
                            group->stamp);
        while (fifo->head.count > 0)
            make_cold(fifo, ring_pop_last(&fifo->head));
        while (fifo->returned.count > 0)
            make_cold(fifo, entry_heap_pop(&fifo->returned));
    }
    group_free(group);
}

/* Waiting for its marks to be committed is not idleness, or a slow disk would let nothing go. */
static void end_reservations(struct backlogs *backlogs, bool all) {
    for (struct group *group; (group = TAILQ_FIRST(&backlogs->groups.reserving)) != NULL;) {
        if (!all && group->used_us + IDLE_US > backlogs->clock->now_us)
            return;
        if (all || commit_has_batch(backlogs->committer, group->last_batch))
            group_unreserve(group);
        else
            group_update(group);
    }
}

bool groups_sweep(struct backlogs *backlogs, bool all) {
    struct group_cache *cache = &backlogs->groups;
    end_reservations(backlogs, all);
    for (struct group *group; cache->idle_count > groups_cached_max(backlogs) &&
                              (group = TAILQ_FIRST(&cache->idle))->last_batch <=
                                  commit_seen_by_reads(backlogs->committer);)
        evict(group);
    return !TAILQ_EMPTY(&cache->reserving);
}
