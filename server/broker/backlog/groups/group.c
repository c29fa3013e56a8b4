/* One group in memory, and its places in the heaps, the cache and the open batch. */
#include <stdlib.h>

#include "server/broker/backlog/groups/state.h"

enum { LENGTH_BITS = 24, SEQUENCE_BITS = 64 - LENGTH_BITS };

struct level *level_get(struct groups *groups, uint8_t priority) {
    struct level **at = &groups->levels;
    while (*at != NULL && (*at)->priority > priority)
        at = &(*at)->next;
    if (*at != NULL && (*at)->priority == priority)
        return *at;
    struct level *level = must_malloc(sizeof *level);
    *level = (struct level){.next = *at,
                            .priority = priority,
                            .cold.stamp = groups->is_complete ? UINT64_MAX : 0,
                            .cold_in_batch = {UINT64_MAX, UINT64_MAX}};
    return *at = level;
}

void level_note_cold(struct level *level, uint64_t stamp) {
    if (stamp <= level->cold.stamp)
        level->cold = (struct group_turn){.stamp = stamp};
    level->cold_since_read = min_u64(level->cold_since_read, stamp);
}

void groups_set_complete(struct groups *groups) {
    groups->is_complete = true;
    for (struct level *level = groups->levels; level != NULL; level = level->next) {
        level->cold = (struct group_turn){.stamp = UINT64_MAX};
        level->is_wanted = false;
    }
}

static int by_id(const void *left, const void *right) {
    return group_id_compare(*(const struct group_id *)left, *(const struct group_id *)right);
}

bool groups_have_paused(const struct groups *groups, struct group_id id) {
    return groups->paused_count > 0 &&
           bsearch(&id, groups->paused, groups->paused_count, sizeof id, by_id) != NULL;
}

void groups_sort_paused(struct groups *groups) {
    if (groups->paused_count > 0)
        qsort(groups->paused, groups->paused_count, sizeof *groups->paused, by_id);
}

struct group *group_find(const struct groups *groups, struct group_id id) {
    return name_index_find(&groups->by_id, (struct amqp_bytes){id.bytes, sizeof id.bytes});
}

struct group *group_get(struct groups *groups, struct group_id id) {
    struct group *group = group_find(groups, id);
    if (group != NULL)
        return group;
    group = must_malloc(sizeof *group);
    *group = (struct group){.id = id,
                            .all = groups,
                            .is_loaded = groups->is_complete,
                            .is_paused = groups_have_paused(groups, id),
                            .first_batch = commit_open(groups_committer(groups))->number};
    name_index_add(&groups->by_id, &group->by_id,
                   (struct amqp_bytes){group->id.bytes, sizeof id.bytes});
    return group;
}

struct fifo *fifo_find(const struct group *group, const struct subqueue *subqueue) {
    struct fifo *fifo = group->fifos;
    while (fifo != NULL && fifo->subqueue != subqueue)
        fifo = fifo->next;
    return fifo;
}

struct fifo *fifo_get(struct group *group, struct subqueue *subqueue) {
    struct fifo **at = &group->fifos;
    while (*at != NULL && (*at)->subqueue->number > subqueue->number)
        at = &(*at)->next;
    if (*at != NULL && (*at)->subqueue == subqueue)
        return *at;
    struct fifo *fifo = must_malloc(sizeof *fifo);
    *fifo = (struct fifo){.group = group, .subqueue = subqueue, .next = *at};
    return *at = fifo;
}

void fifo_push(struct fifo *fifo, struct entry *entry) {
    *membership_of(entry) = (struct membership){.fifo = fifo, .entry = entry};
    ring_push(&fifo->head, entry);
}

void fifo_unwant(struct fifo *fifo) {
    struct groups *groups = fifo->group->all;
    if (fifo->wanted == 0)
        return;
    TAILQ_REMOVE(&groups->wanted, fifo, wanted_link);
    groups->wanted_count--;
    fifo->wanted = 0;
}

uint32_t group_record(struct group *group) {
    struct groups *groups = group->all;
    struct batch *batch = commit_edit(groups_committer(groups));
    uint64_t number = commit_open(groups_committer(groups))->number;
    if (group->slot_batch != number) {
        group->slot_batch = group->last_batch = number;
        group->slot = batch_add_group(batch, &groups->index, group->id);
        if (!group->is_loaded)
            group->stamp = groups_new_stamp(groups);
    }
    struct batch_group *part = &batch->groups[group->slot - 1];
    part->stamp = group->stamp;
    part->horizon = groups->horizon;
    part->is_loaded = group->is_loaded;
    part->must_write =
        group->stamp > groups->horizon || group->taken_count > 0 || group_first_fifo(group) != NULL;
    return group->slot;
}

static void track_turn(void *group, size_t index) {
    ((struct group *)group)->turn_index = index;
}

static void place_turn(struct group *group, struct level *level) {
    if (level != NULL && level == group->level) {
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in that heap
        if (level->turns.items[group->turn_index].key != group->stamp)
            heap_change_key(&level->turns, group->turn_index, group->stamp, track_turn);
        return;
    }
    if (group->level != NULL)
        heap_remove(&group->level->turns, group->turn_index, track_turn);
    if (level != NULL)
        heap_push(&level->turns, group->stamp, group, track_turn);
    group->level = level;
}

void level_list_first(struct level *level, uint64_t stamp_max, struct group **first,
                      size_t *count) {
    struct heap *turns = &level->turns;
    struct heap next = {0};
    size_t found = 0;
    if (turns->count > 0)
        heap_push(&next, turns->items[0].key, turns->items[0].value, NULL);
    while (found < *count && next.count > 0 && next.items[0].key <= stamp_max) {
        struct group *group = first[found++] = heap_remove(&next, 0, NULL);
        for (size_t child = 2 * group->turn_index + 1;
             child <= 2 * group->turn_index + 2 && child < turns->count; child++)
            heap_push(&next, turns->items[child].key, turns->items[child].value, NULL);
    }
    heap_free(&next);
    *count = found;
}

static void track_length(void *group, size_t index) {
    ((struct group *)group)->length_position = index + 1;
}

/* The longest first, and of those the one with the oldest message. */
static void place_length(struct group *group, const struct fifo *first) {
    struct heap *lengths = &group->all->lengths;
    if (first == NULL) {
        if (group->length_position != 0)
            heap_remove(lengths, group->length_position - 1, track_length);
        group->length_position = 0;
        return;
    }
    uint64_t key = ~min_u64(group->length, (1U << LENGTH_BITS) - 1) << SEQUENCE_BITS |
                   (fifo_first_sequence(first) & UINT64_MAX >> LENGTH_BITS);
    if (group->length_position != 0)
        heap_change_key(lengths, group->length_position - 1, key, track_length);
    else
        heap_push(lengths, key, group, track_length);
}

static void place_last(struct group *group, struct group_list *list) {
    struct group_cache *cache = &group->all->backlog->all->groups;
    if (group->list != NULL)
        TAILQ_REMOVE(group->list, group, cache_link);
    if (list != NULL)
        TAILQ_INSERT_TAIL(list, group, cache_link);
    cache->idle_count += (size_t)(list == &cache->idle) - (group->list == &cache->idle);
    group->list = list;
}

void group_update(struct group *group) {
    struct groups *groups = group->all;
    struct group_cache *cache = &groups->backlog->all->groups;
    const struct fifo *first = group->is_loaded ? group_first_fifo(group) : NULL;
    bool has_turn = first != NULL && !group->is_paused && group->backoffs == 0 &&
                    group->awaited_batch == 0 && group->taken_count < groups->concurrency;
    place_turn(group,
               has_turn ? level_get(groups, subqueue_priority(first->subqueue->number)) : NULL);
    uint64_t in_memory = 0;
    bool has_cold = !group->is_loaded;
    bool has_reserved = false;
    for (const struct fifo *fifo = group->fifos; fifo != NULL; fifo = fifo->next) {
        in_memory += fifo->head.count + fifo->returned.count;
        has_cold |= fifo_has_cold(fifo);
        has_reserved |= fifo->reserved > 0;
    }
    group->length = has_cold ? max_u64(group->length, in_memory + group->is_loaded) : in_memory;
    if (groups->tracks_lengths)
        place_length(group, first);
    group->used_us = groups_clock(groups)->now_us;
    place_last(group, has_reserved              ? &cache->reserving
                      : group->taken_count == 0 ? &cache->idle
                                                : NULL);
}

void group_await(struct group *group, uint64_t batch) {
    if (group->awaited_batch != 0)
        TAILQ_REMOVE(&group->all->awaiting, group, awaiting_link);
    if (batch != 0)
        TAILQ_INSERT_TAIL(&group->all->awaiting, group, awaiting_link);
    group->awaited_batch = batch;
}

void group_free(struct group *group) {
    place_turn(group, NULL);
    place_length(group, NULL);
    place_last(group, NULL);
    group_await(group, 0);
    for (struct fifo *fifo = group->fifos, *next; fifo != NULL; fifo = next) {
        next = fifo->next;
        fifo_unwant(fifo);
        entry_heap_free(&fifo->returned);
        ring_free(&fifo->head);
        free(fifo);
    }
    name_index_remove(&group->all->by_id, &group->by_id);
    free(group);
}
