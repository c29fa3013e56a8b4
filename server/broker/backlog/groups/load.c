/* Brings groups and their next messages in from the store.
 *
 * A read sees some batch, and changes go on meanwhile. Appends do no harm, as a read keeps to what
 * was committed when it began. Any other change to what is not in memory sets the group's
 * `readable_after`, and a group stays in memory until every running read has seen its changes. */
#include <stdlib.h>

#include "server/broker/backlog/groups/state.h"

enum { LOAD_SIZE = 1 << 20, FIFO_COUNT_MAX = 1024 };

struct loaded_group {
    struct group_id id;
    struct group_record record; /* but for its key */
    size_t first_fifo, fifo_end;
};

struct loaded_fifo {
    struct group_id id;
    uint16_t number;
    bool is_refill;
    uint64_t from;
    size_t first_pick, pick_end;
    uint64_t next; /* the member after those; UINT64_MAX if there is none */
};

static uint64_t end_of(const struct load *load, uint16_t number) {
    for (size_t i = 0; i < load->end_count; i++)
        if (load->ends[i].number == number)
            return load->ends[i].sequence;
    return 0;
}

void load_fifo(struct load *load, struct view *view, struct group_id id, uint16_t number,
               uint64_t from, size_t count) {
    uint64_t sequences[FIFO_COUNT_MAX + 1];
    count = min_u64(count, load->per_fifo);
    size_t found = view_group_members(view, &load->index, id, number, from, sequences, count + 1);
    uint64_t end = end_of(load, number);
    count = min_u64(count, found);
    while (count > 0 && sequences[count - 1] >= end)
        count--;
    load->fifos =
        array_grow(load->fifos, load->fifo_count, &load->fifo_capacity, sizeof *load->fifos);
    struct loaded_fifo *fifo = &load->fifos[load->fifo_count++];
    *fifo = (struct loaded_fifo){.id = id,
                                 .number = number,
                                 .is_refill = true,
                                 .from = from,
                                 .first_pick = load->pick_count,
                                 .next = found > count ? sequences[count] : UINT64_MAX};
    for (size_t i = 0; i < count; i++) {
        load->picks =
            array_grow(load->picks, load->pick_count, &load->pick_capacity, sizeof *load->picks);
        load->picks[load->pick_count++] =
            (struct pick){.found.place = group_place(&load->index, number, sequences[i])};
    }
    fifo->pick_end = load->pick_count;
}

void load_group(struct load *load, struct view *view, struct group_id id, size_t count) {
    struct loaded_group group = {.id = id, .first_fifo = load->fifo_count};
    view_group(view, &load->index, id, &group.record);
    for (uint16_t number = UINT16_MAX;
         group.record.count > 0 && view_next_group_subqueue(view, &load->index, id, &number);) {
        load_fifo(load, view, id, number, 0, count);
        load->fifos[load->fifo_count - 1].is_refill = false;
    }
    group.fifo_end = load->fifo_count;
    load->groups =
        array_grow(load->groups, load->group_count, &load->group_capacity, sizeof *load->groups);
    load->groups[load->group_count++] = group;
}

static void run_load(struct store_read *job, struct view *view) {
    struct load *load = CONTAINER_OF(job, struct load, base.read.job);
    load->kind->find(load, view);
    view_pick(view, load->picks, load->pick_count, load->size);
}

static void take_pick(struct load *load, struct fifo *fifo, struct pick *pick) {
    struct stored_message *found = &pick->found;
    found->terms.group = fifo->group->id;
    if (found->message != NULL)
        fifo_push(fifo, entry_load(fifo->subqueue, found));
    else
        load->damaged[load->damaged_count++] = found;
}

static void fill(struct load *load, const struct loaded_fifo *loaded, struct fifo *fifo) {
    uint64_t next = loaded->next;
    for (size_t i = loaded->first_pick; i < loaded->pick_end; i++) {
        if (!load->picks[i].is_read) {
            next = load->picks[i].found.place.sequence;
            break;
        }
        take_pick(load, fifo, &load->picks[i]);
    }
    fifo->cold_from = next != UINT64_MAX ? next : end_of(load, loaded->number);
    if (next != UINT64_MAX && fifo->cold_end <= next)
        fifo->cold_end = fifo->subqueue->next_sequence;
    fifo->subqueue->cache.used_us = groups_clock(fifo->group->all)->now_us;
}

static bool is_current(struct load *load, const struct group *group) {
    if (group->readable_after <= load->base.read.seen_batch)
        return true;
    load->missed_until = max_u64(load->missed_until, group->readable_after);
    return false;
}

void group_set_loaded(struct group *group, const struct group_record *record, uint64_t seen_batch) {
    bool has_turn = record->level < GROUP_LEVEL_EMPTY;
    group->is_loaded = true;
    group->backoffs = record->backoffs;
    group->stamp = has_turn ? record->stamp : max_u64(record->stamp, group->stamp);
    group->length = group->first_batch > seen_batch ? record->count + group->length
                                                    : max_u64(record->count, group->length);
    /* The writer was left to choose its stamp, and may have chosen another. */
    if (group->last_batch > seen_batch)
        group_record(group);
}

static void take_group(struct load *load, struct groups *groups,
                       const struct loaded_group *loaded) {
    struct group *group = group_get(groups, loaded->id);
    if (!group->is_loaded && is_current(load, group)) {
        for (size_t i = loaded->first_fifo; i < loaded->fifo_end; i++)
            fill(load, &load->fifos[i],
                 fifo_get(group, subqueue_get(groups->backlog, load->fifos[i].number)));
        group_set_loaded(group, &loaded->record, load->base.read.seen_batch);
    }
    group_update(group);
}

static void take_refill(struct load *load, struct groups *groups,
                        const struct loaded_fifo *loaded) {
    struct group *group = group_find(groups, loaded->id);
    if (group == NULL || !group->is_loaded || !is_current(load, group))
        return;
    struct fifo *fifo = fifo_find(group, subqueue_get(groups->backlog, loaded->number));
    if (fifo == NULL || !fifo_has_cold(fifo) || fifo->cold_from != loaded->from)
        return;
    fill(load, loaded, fifo);
    fifo_unwant(fifo);
    group_update(group);
}

static void set_aside(struct backlog *backlog, const struct stored_message *found) {
    struct subqueue *subqueue = subqueue_get(backlog, found->place.subqueue.number);
    subqueue_take_cold(subqueue, found);
    if (subqueue->cold.count == 0)
        subqueue_close_cold(subqueue);
}

static void finish_load(struct backlog_read *base) {
    struct load *load = CONTAINER_OF(base, struct load, base);
    struct groups *groups = base->backlog->groups;
    base->backlog->all->memory.reading -= load->size;
    load->damaged =
        (const struct stored_message **)must_calloc(load->pick_count + 1, sizeof(void *));
    bool is_void = backlog_read_is_void(base) || load->index.generation != groups->index.generation;
    for (size_t i = 0; !is_void && i < load->fifo_count; i++)
        if (load->fifos[i].is_refill)
            take_refill(load, groups, &load->fifos[i]);
    for (size_t i = 0; !is_void && i < load->group_count; i++)
        take_group(load, groups, &load->groups[i]);
    for (size_t i = 0; i < load->damaged_count; i++)
        set_aside(base->backlog, load->damaged[i]);
    for (size_t i = 0; i < load->pick_count; i++)
        message_release(load->picks[i].found.message);
    load->kind->done(load, groups, is_void);
    free(load->ends);
    free(load->groups);
    free(load->fifos);
    free(load->picks);
    free((void *)load->damaged);
}

bool groups_may_read_ahead(const struct groups *groups) {
    const struct backlogs *all = groups->backlog->all;
    uint64_t own = 0;
    for (const struct survey *survey = groups->surveys; survey != NULL; survey = survey->next)
        own += survey->subqueue->cache.memory;
    return own < GROUP_HEADS_SIZE && all->memory.heads + all->memory.reading +
                                             min_u64(LOAD_SIZE, all->memory.head_budget / 4) <=
                                         all->memory.head_budget;
}

void load_start(struct groups *groups, struct load *load, const struct load_kind *kind,
                size_t shares) {
    struct backlog *backlog = groups->backlog;
    struct backlogs *all = backlog->all;
    load->base.read.job.run = run_load;
    load->base.backlog = backlog;
    load->base.done = finish_load;
    load->kind = kind;
    load->index = groups->index;
    load->size =
        groups_may_read_ahead(groups) ? min_u64(LOAD_SIZE, all->memory.head_budget / 4) : 0;
    uint64_t usual_size =
        backlog->ready.bytes / max_u64(backlog->ready.count, 1) + sizeof(struct message);
    load->per_fifo = min_u64(load->size / usual_size / max_u64(shares, 1) + 1, FIFO_COUNT_MAX);
    load->ends = must_calloc(backlog->subqueue_count + 1, sizeof *load->ends);
    for (const struct survey *survey = groups->surveys; survey != NULL; survey = survey->next)
        load->ends[load->end_count++] =
            (struct load_end){survey->subqueue->number, survey->subqueue->committed_next};
    load->base.read.after_batch = max_u64(load->base.read.after_batch, groups->purge_batch);
    all->memory.reading += load->size;
    backlog_start_read(&load->base);
}
