/* Taking grouped messages out of turn: all of them, or those that a job has found. */
#include <stdlib.h>

#include "server/broker/backlog/groups/state.h"

bool groups_prepare_purge(struct groups *groups) {
    size_t left = 0;
    EACH_GROUP (group, groups) {
        for (struct fifo *fifo = group->fifos; fifo != NULL; fifo = fifo->next) {
            struct heap *returned = &fifo->returned;
            while (left + returned->count > BULK_THRESHOLD) {
                if (!commit_take_bulk_step(groups_committer(groups)))
                    return false;
                subqueue_purge_entry(heap_remove(returned, returned->count - 1, NULL));
            }
            left += returned->count;
        }
    }
    return true;
}

static void purge_fifo(struct fifo *fifo) {
    fifo->reserved = 0;
    fifo->cold_from = fifo->cold_end = 0;
    fifo_unwant(fifo);
    while (fifo->returned.count > 0)
        subqueue_purge_entry(entry_heap_pop(&fifo->returned));
    while (fifo->head.count > 0)
        subqueue_purge_entry(ring_pop_first(&fifo->head));
}

static void drop_range(struct subqueue *subqueue, uint64_t from, uint64_t to) {
    if (from < to)
        subqueue_purge_range(subqueue, from, to);
}

/* The unacked messages lie anywhere among the cold ones, and stay. */
static void purge_cold(struct groups *groups, struct subqueue *subqueue) {
    struct heap kept = {0};
    EACH_GROUP (group, groups) {
        const struct membership *membership;
        LIST_FOREACH (membership, &group->taken, link)
            if (membership->entry->subqueue == subqueue)
                entry_heap_push(&kept, membership->entry);
    }
    uint64_t from = 0;
    while (kept.count > 0) {
        uint64_t sequence = entry_heap_pop(&kept)->sequence;
        drop_range(subqueue, from, sequence);
        from = sequence + 1;
    }
    drop_range(subqueue, from, subqueue->next_sequence);
    heap_free(&kept);
    subqueue_end_purge(subqueue);
}

static void rejoin(struct group *group) {
    group->is_loaded = true;
    group->backoffs = 0;
    group->slot_batch = 0;
    group_update(group);
    if (group->taken_count > 0 || group->stamp > group->all->horizon)
        group_record(group);
    const struct membership *membership;
    LIST_FOREACH (membership, &group->taken, link) {
        struct change *change = entry_open_change(membership->entry);
        change->flags |= CHANGE_REJOINS;
        change->group = group->slot;
    }
}

/* The index is dropped whole, and the unacked messages join a new one. */
void groups_purge(struct groups *groups) {
    struct committer *committer = groups_committer(groups);
    EACH_GROUP (group, groups)
        for (struct fifo *fifo = group->fifos; fifo != NULL; fifo = fifo->next)
            purge_fifo(fifo);
    for (struct survey *survey = groups->surveys; survey != NULL; survey = survey->next)
        if (survey->subqueue->cold.count > 0)
            purge_cold(groups, survey->subqueue);
    commit_add_command(committer, &(struct command){.kind = COMMAND_DROP_GROUPS,
                                                    .subqueue.owner = groups->index.owner,
                                                    .spilled = groups->index.spilled});
    groups->backlog->has_written = true;
    groups->index.generation++;
    groups->purge_batch = commit_open(committer)->number;
    groups_set_complete(groups);
    EACH_GROUP (group, groups)
        rejoin(group);
}

void groups_each_ready(struct subqueue *subqueue, void (*visit)(void *context, struct entry *entry),
                       void *context) {
    EACH_GROUP (group, subqueue->backlog->groups) {
        const struct fifo *fifo = fifo_find(group, subqueue);
        for (size_t i = 0; fifo != NULL && i < fifo->returned.count; i++)
            visit(context, entry_heap_at(&fifo->returned, i));
        for (size_t i = 0; fifo != NULL && i < fifo->head.count; i++)
            visit(context, ring_at(&fifo->head, i));
    }
}

/* A group that has changed since the read began is still in memory. */
bool groups_is_cold(const struct subqueue *subqueue, const struct stored_message *found) {
    const struct groups *groups = subqueue->backlog->groups;
    const struct group *group = group_find(groups, found->terms.group);
    uint64_t sequence = found->place.sequence;
    if (commit_seen_by_reads(committer_of(subqueue)) < groups->purge_batch &&
        sequence < subqueue->cold_from)
        return false;
    if (group == NULL || !group->is_loaded)
        return !groups->is_complete;
    const struct fifo *fifo = fifo_find(group, subqueue);
    return fifo != NULL && fifo->cold_from <= sequence && sequence < fifo->cold_end;
}

/* Those before it may be left to the store again, and a read from there must not find it. */
void groups_note_taken(const struct entry *entry) {
    struct fifo *fifo = membership_of(entry)->fifo;
    fifo->ended++;
    fifo->group->readable_after = commit_open(committer_of(entry->subqueue))->number;
}

/* A job takes them in order, so they are mostly at the top of the heap. */
static void drop_ended(struct fifo *fifo) {
    size_t live = fifo->head.count + fifo->returned.count - fifo->ended;
    fifo->ended = 0;
    for (size_t count = fifo->head.count; count > 0; count--) {
        struct entry *entry = ring_pop_first(&fifo->head);
        if (!entry_is(entry, ENTRY_ENDED)) {
            ring_push(&fifo->head, entry);
            continue;
        }
        fifo->reserved -= membership_of(entry)->is_reserved;
        entry_free(entry);
    }
    entry_heap_trim(&fifo->returned);
    if (fifo->head.count + fifo->returned.count != live)
        entry_heap_sweep(&fifo->returned);
}

void groups_drop_ended(struct subqueue *subqueue) {
    subqueue->backlog->groups->needs_survey = true;
    survey_of(subqueue)->expires_at = 0;
    EACH_GROUP (group, subqueue->backlog->groups) {
        struct fifo *fifo = fifo_find(group, subqueue);
        if (fifo == NULL || (fifo->ended == 0 && !fifo->may_be_empty))
            continue;
        drop_ended(fifo);
        fifo->may_be_empty &= fifo->head.count + fifo->returned.count == 0;
        if (fifo->may_be_empty)
            group_await(group, commit_covering_batch(committer_of(subqueue)));
        group_update(group);
    }
}
