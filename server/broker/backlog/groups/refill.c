/* The read that deliveries wait for: more messages of loaded groups, and the groups whose turns
 * come next. A backlog has one at a time, for all that was wanted since the one before. */
#include <stdlib.h>

#include "server/broker/backlog/groups/state.h"

enum { TURNS_MIN = 16, MESSAGES_PER_TURN = 2 };

struct refill {
    struct load load;
    struct level *level; /* the event thread's alone; NULL if no turns are read */
    uint8_t priority;
    struct group_turn cold;
    uint64_t horizon;
    size_t turn_count;
    size_t fifo_count;
    struct {
        struct group_id id;
        uint16_t number;
        uint64_t from;
        size_t count;
    } fifos[];
};

static void find_turns(struct refill *refill, struct view *view) {
    struct group_turn turn = refill->cold;
    for (size_t i = 0;; i++) {
        if (!view_next_turn(view, &refill->load.index, refill->priority, &turn)) {
            refill->cold = (struct group_turn){.stamp = UINT64_MAX};
            return;
        }
        if (i == refill->turn_count || turn.stamp > refill->horizon)
            break;
        load_group(&refill->load, view, turn.id, MESSAGES_PER_TURN);
        refill->cold = turn;
    }
    if (turn.stamp > refill->cold.stamp)
        refill->cold = (struct group_turn){.stamp = turn.stamp};
}

static void find_wanted(struct load *load, struct view *view) {
    struct refill *refill = CONTAINER_OF(load, struct refill, load);
    for (size_t i = 0; i < refill->fifo_count; i++)
        load_fifo(load, view, refill->fifos[i].id, refill->fifos[i].number, refill->fifos[i].from,
                  refill->fifos[i].count);
    if (refill->turn_count > 0)
        find_turns(refill, view);
}

static bool has_cold_only_in_batches(const struct fifo *fifo) {
    return fifo->group->is_loaded && fifo_has_cold(fifo) &&
           fifo->cold_from >= fifo->subqueue->committed_next &&
           commit_has_batch(groups_committer(fifo->group->all), fifo->group->readable_after);
}

static void take_if_next(struct subqueue *subqueue, const struct pending_batch *pending,
                         const struct change *change) {
    const struct group *group = group_find(subqueue->backlog->groups, change->terms.group);
    struct fifo *fifo = group != NULL ? fifo_find(group, subqueue) : NULL;
    if (fifo == NULL || !has_cold_only_in_batches(fifo) || change->sequence < fifo->cold_from)
        return;
    fifo_push(fifo, entry_load_change(subqueue, pending, change));
    fifo->cold_from = change->sequence + 1;
}

/* Without this, workers could never catch up with a publisher that does not pause. */
static void take_from_batches(struct subqueue *subqueue) {
    uint64_t size = subqueue->cold.bytes + subqueue->cold.count * sizeof(struct message);
    if (subqueue->cache.memory + size <= GROUP_HEADS_SIZE && head_has_room(subqueue, size))
        subqueue_each_append(subqueue, take_if_next);
}

static void finish_refill(struct load *load, struct groups *groups, bool is_void) {
    const struct refill *refill = CONTAINER_OF(load, struct refill, load);
    struct level *level = refill->level;
    groups->is_reading = false;
    groups->deliveries_to_plan = 0;
    for (struct survey *survey = groups->surveys; survey != NULL && !is_void; survey = survey->next)
        if (survey->subqueue->cold.count > 0)
            take_from_batches(survey->subqueue);
    if (is_void || level == NULL || groups->is_complete)
        return;
    level->is_wanted = false;
    if (load->missed_until != 0) {
        groups->turns_readable_after = load->missed_until;
        return;
    }
    level->cold = refill->cold;
    if (level->cold_since_read != UINT64_MAX)
        level_note_cold(level, level->cold_since_read);
}

bool fifo_can_read(const struct fifo *fifo) {
    return fifo_has_cold(fifo) && fifo->cold_from < fifo->subqueue->committed_next &&
           commit_has_batch(groups_committer(fifo->group->all), fifo->group->readable_after);
}

void fifo_want(struct fifo *fifo, size_t count) {
    struct groups *groups = fifo->group->all;
    if (!fifo_can_read(fifo))
        return;
    if (fifo->wanted == 0) {
        TAILQ_INSERT_TAIL(&groups->wanted, fifo, wanted_link);
        groups->wanted_count++;
    }
    fifo->wanted = max_u64(fifo->wanted, count);
}

void groups_refill(struct groups *groups) {
    static const struct load_kind kind = {find_wanted, finish_refill};
    struct level *level = groups->levels;
    while (level != NULL && !level->is_wanted)
        level = level->next;
    if (groups->is_reading || (level == NULL && groups->wanted_count == 0))
        return;
    size_t count = min_u64(groups->wanted_count, groups_loaded_max(groups));
    struct refill *refill = must_calloc(1, sizeof *refill + count * sizeof *refill->fifos);
    for (; refill->fifo_count < count; refill->fifo_count++) {
        struct fifo *fifo = TAILQ_FIRST(&groups->wanted);
        refill->fifos[refill->fifo_count].id = fifo->group->id;
        refill->fifos[refill->fifo_count].number = fifo->subqueue->number;
        refill->fifos[refill->fifo_count].from = fifo->cold_from;
        refill->fifos[refill->fifo_count].count = fifo->wanted;
        fifo_unwant(fifo);
    }
    if (level != NULL) {
        level->is_wanted = false;
        level->cold_since_read = UINT64_MAX;
        refill->level = level;
        refill->priority = level->priority;
        refill->cold = level->cold;
        refill->horizon = groups_horizon(groups);
        refill->turn_count =
            min_u64(max_u64(groups_lead(groups), TURNS_MIN), groups_loaded_max(groups));
        refill->load.base.read.after_batch = groups->turns_readable_after;
    }
    groups->is_reading = true;
    load_start(groups, &refill->load, &kind, count + refill->turn_count);
}

struct entry *fifo_first(struct fifo *fifo, size_t count) {
    struct groups *groups = fifo->group->all;
    if (fifo->returned.count > 0)
        return fetch_first_of(&fifo->returned);
    if (fifo->head.count == 0 && has_cold_only_in_batches(fifo))
        take_from_batches(fifo->subqueue);
    if (fifo->head.count > 0)
        return ring_at(&fifo->head, 0);
    if (!fifo_can_read(fifo)) {
        commit_sync(groups_committer(groups));
        return NULL;
    }
    /* A read brings its first message whatever the size. */
    fifo_want(fifo, count);
    TAILQ_REMOVE(&groups->wanted, fifo, wanted_link);
    TAILQ_INSERT_HEAD(&groups->wanted, fifo, wanted_link);
    groups_refill(groups);
    return NULL;
}
