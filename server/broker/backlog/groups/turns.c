/* Whose turn it is. */
#include "server/broker/backlog/groups/state.h"

static enum outcome outcome_of(const struct entry *entry) {
    return entry != NULL ? OUTCOME_DONE : OUTCOME_LATER;
}

static enum outcome next_in(struct groups *groups, struct level *level, struct entry **entry) {
    if (level->turns.count == 0 || level->cold.stamp < level->turns.items[0].key) {
        level->is_wanted = true;
        groups_refill(groups);
        return OUTCOME_LATER;
    }
    struct fifo *fifo = group_first_fifo(level->turns.items[0].value);
    /* The others are likely to run out too, and one read can serve them all. */
    if (fifo->head.count + fifo->returned.count == 0 && !groups->is_reading && fifo_can_read(fifo))
        groups_plan(groups, level);
    *entry = fifo_first(fifo, 2);
    return outcome_of(*entry);
}

enum outcome groups_next(struct backlog *backlog, struct entry **entry) {
    struct groups *groups = backlog->groups;
    struct subqueue *plain =
        groups->is_plain_paused ? NULL : backlog_highest(backlog, SUBQUEUE_PARKED);
    int plain_priority = plain != NULL ? subqueue_priority(plain->number) : -1;
    uint64_t horizon = groups_horizon(groups);
    uint64_t soonest = UINT64_MAX;
    *entry = NULL;
    for (struct level *level = groups->levels; level != NULL && level->priority >= plain_priority;
         level = level->next) {
        uint64_t first = level->cold.stamp;
        if (level->turns.count > 0)
            first = min_u64(first, level->turns.items[0].key);
        if (level->priority == plain_priority && groups->plain_stamp <= first)
            break;
        if (first <= horizon)
            return next_in(groups, level, entry);
        soonest = min_u64(soonest, first);
    }
    if (plain != NULL) {
        *entry = subqueue_first(plain);
        return outcome_of(*entry);
    }
    if (soonest != UINT64_MAX)
        groups_wake_at(groups, soonest);
    const struct group *group;
    TAILQ_FOREACH (group, &groups->awaiting, awaiting_link) {
        if (group->length > 0) {
            commit_sync(groups_committer(groups));
            return OUTCOME_LATER;
        }
    }
    return OUTCOME_DONE;
}

bool groups_await_arrivals(struct backlog *backlog) {
    struct groups *groups = backlog->groups;
    struct committer *committer = groups_committer(groups);
    if (groups->get_batch == 0)
        groups->get_batch = groups->last_batch;
    if (commit_has_batch(committer, groups->get_batch)) {
        groups->get_batch = 0;
        return false;
    }
    commit_sync(committer);
    return true;
}

void groups_pass_turn(struct backlog *backlog, const struct entry *entry) {
    struct groups *groups = backlog->groups;
    groups->get_batch = 0;
    if (!entry_is(entry, ENTRY_GROUPED)) {
        groups->plain_stamp = groups_new_stamp(groups);
        return;
    }
    struct group *group = membership_of(entry)->fifo->group;
    group->stamp = groups_stamp_after(groups, group->stamp);
}
