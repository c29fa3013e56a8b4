/* A message's way through its group: it joins, is taken, may be put back, and ends. */
#include "server/broker/backlog/groups/state.h"

/* The writer may give a turn to a group that is not loaded: at one priority, or at any. */
static uint32_t record_unseen(struct group *group, const struct subqueue *only_for) {
    struct groups *groups = group->all;
    uint32_t slot = group_record(group);
    if (group->is_loaded)
        return slot;
    groups->last_batch = group->last_batch;
    groups->needs_survey = true;
    for (struct level *level = groups->levels; level != NULL; level = level->next) {
        uint64_t *stamp = &level->cold_in_batch[group->last_batch % 2];
        if (only_for == NULL || level->priority == subqueue_priority(only_for->number))
            *stamp = min_u64(*stamp, group->stamp);
    }
    return slot;
}

static bool admits(const struct fifo *fifo, const struct message *message) {
    const struct subqueue *subqueue = fifo->subqueue;
    const struct backlog *backlog = subqueue->backlog;
    if (!fifo->group->is_loaded || fifo_has_cold(fifo))
        return false;
    return (subqueue->cache.memory < GROUP_HEADS_SIZE / 2 &&
            head_has_room(subqueue, message_footprint(message))) ||
           (subqueue->queued.count == 0 && backlog->events->has_demand(backlog->queue));
}

static struct change *append_to_head(struct fifo *fifo, uint64_t sequence,
                                     const struct arrival *arrival) {
    struct entry *entry = entry_arrive(fifo->subqueue, sequence, arrival);
    fifo_push(fifo, entry);
    entry_write(entry);
    fifo_reserve_arrival(fifo);
    return entry_open_change(entry);
}

static struct change *append_cold(struct fifo *fifo, uint64_t sequence,
                                  const struct arrival *arrival) {
    if (!fifo_has_cold(fifo))
        fifo->cold_from = sequence;
    fifo->cold_end = sequence + 1;
    return subqueue_append_cold(fifo->subqueue, sequence, arrival);
}

void groups_append(struct subqueue *subqueue, uint64_t sequence, const struct arrival *arrival) {
    struct groups *groups = subqueue->backlog->groups;
    struct group *group = group_get(groups, arrival->terms.group);
    struct fifo *fifo = fifo_get(group, subqueue);
    const struct message *message = arrival->message;
    if (group->is_loaded && group->length + group->taken_count == 0)
        group->stamp = max_u64(group->stamp, groups_new_stamp(groups));
    if (subqueue->queued.count == 0)
        survey_of(subqueue)->expires_at =
            expiry_of(message->enqueued_at, message->expiration_ms, arrival->terms.deadline);
    struct change *change = admits(fifo, message) ? append_to_head(fifo, sequence, arrival)
                                                  : append_cold(fifo, sequence, arrival);
    group->length++;
    change->group = record_unseen(group, subqueue);
    group_update(group);
}

void groups_pop(struct entry *first) {
    struct membership *membership = membership_of(first);
    struct fifo *fifo = membership->fifo;
    struct group *group = fifo->group;
    if (fifo->returned.count > 0) {
        entry_heap_pop(&fifo->returned);
    } else {
        ring_pop_first(&fifo->head);
        fifo->reserved -= fifo->reserved > 0;
    }
    membership->is_taken = true;
    LIST_INSERT_HEAD(&group->taken, membership, link);
    group->taken_count++;
    group->length -= group->length > 0;
    group->all->needs_survey = true;
    group_update(group);
}

static void end_taking(struct membership *membership) {
    LIST_REMOVE(membership, link);
    membership->is_taken = false;
    membership->fifo->group->taken_count--;
}

void groups_put_back(struct entry *entry) {
    struct membership *membership = membership_of(entry);
    struct group *group = membership->fifo->group;
    struct survey *survey = survey_of(entry->subqueue);
    end_taking(membership);
    entry_heap_push(&membership->fifo->returned, entry);
    group->length++;
    group->last_batch = commit_covering_batch(committer_of(entry->subqueue));
    group->all->needs_survey = true;
    survey->expires_at =
        entry->message != NULL ? min_u64(survey->expires_at, entry_expires_at(entry)) : 0;
    if (entry->subqueue->queued.count == 0 || entry->enqueued_at < entry->subqueue->oldest_at)
        entry->subqueue->oldest_at = entry->enqueued_at;
    group_update(group);
}

/* With a concurrency of 1 the next message waits for the commit. Otherwise a crash could bring this
 * one back after that had been worked on. */
void groups_note_end(struct entry *entry, struct change *change) {
    struct membership *membership = membership_of(entry);
    struct group *group = membership->fifo->group;
    bool awaits_commit = membership->is_taken && group->all->concurrency == 1 &&
                         entry->deliveries + entry->returns > 0 && !(change->flags & CHANGE_APPEND);
    bool was_taken = membership->is_taken;
    if (was_taken)
        end_taking(membership);
    else
        group->length -= group->length > 0;
    group->all->needs_survey |= !group->all->is_complete || !was_taken;
    change->group = group_record(group);
    struct fifo *next = group_first_fifo(group);
    if (awaits_commit)
        group_await(group, group->last_batch);
    if (awaits_commit && next != NULL && fifo_is_near_turn(next))
        fifo_reserve(next, 1);
    group_update(group);
    if (next != NULL || group->all->needs_survey)
        backlog_wake(group->all->backlog);
}

struct group_id entry_group(const struct entry *entry) {
    return membership_of(entry)->fifo->group->id;
}

void groups_note_backoff(struct backlog *backlog, struct group_id id, struct change *change) {
    struct group *group = group_get(groups_of(backlog), id);
    if (change->flags & CHANGE_APPEND)
        group->backoffs++;
    else
        group->backoffs -= group->backoffs > 0;
    change->group = record_unseen(group, NULL);
    if (!group->is_loaded)
        group->readable_after = group->last_batch;
    group_update(group);
}

void groups_note_cold_end(struct subqueue *subqueue, struct group_id id, struct change *change) {
    struct group *group = group_get(subqueue->backlog->groups, id);
    struct fifo *fifo = fifo_find(group, subqueue);
    if (fifo != NULL)
        fifo->may_be_empty = group->is_loaded;
    group->length -= group->length > 0;
    change->group = record_unseen(group, NULL);
    group->readable_after = group->last_batch;
    group->all->needs_survey = true;
    group_update(group);
}
