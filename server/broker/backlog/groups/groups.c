/* The life and the settings of a backlog's groups. */
#include <stdlib.h>

#include "server/broker/backlog/groups/state.h"

static void on_timer(struct timer *timer) {
    backlog_wake(CONTAINER_OF(timer, struct groups, timer)->backlog);
}

static void begin(struct backlog *backlog, const struct group_summary *summary) {
    struct groups *groups = backlog->groups = must_malloc(sizeof *groups);
    *groups = (struct groups){
        .backlog = backlog,
        .index = {backlog->id, summary->generation, !backlog->stored},
        .is_complete = summary->records == 0,
        .needs_survey = summary->records > 0,
        .stored_count = summary->groups,
        .concurrency = UINT64_MAX,
        .horizon = summary->last_stamp,
        .timer.fire = on_timer,
    };
    TAILQ_INIT(&groups->awaiting);
    TAILQ_INIT(&groups->wanted);
    groups_set_rate(groups, (struct rate){0});
}

struct groups *groups_of(struct backlog *backlog) {
    if (backlog->groups == NULL)
        begin(backlog, &(struct group_summary){0});
    return backlog->groups;
}

void groups_recover(struct backlog *backlog, struct view *view) {
    struct group_summary summary;
    if (view_group_summary(view, backlog->id, false, &summary))
        begin(backlog, &summary);
}

void groups_add_subqueue(struct subqueue *subqueue) {
    struct groups *groups = groups_of(subqueue->backlog);
    struct survey *survey = must_malloc(sizeof *survey);
    *survey = (struct survey){.next = groups->surveys, .subqueue = subqueue};
    groups->surveys = survey;
    level_get(groups, subqueue_priority(subqueue->number));
}

/* A paused group that was forgotten has left no trace among the turns to read. */
static void set_paused(struct groups *groups, struct amqp_bytes keys) {
    size_t capacity = 0;
    free(groups->paused);
    groups->paused = NULL;
    groups->paused_count = groups->paused_keys.size = 0;
    put_bytes(&groups->paused_keys, keys);
    struct amqp_value key;
    for (struct cursor cursor = cursor_over(keys); array_next(&cursor, &key);) {
        groups->paused =
            array_grow(groups->paused, groups->paused_count, &capacity, sizeof *groups->paused);
        groups->paused[groups->paused_count++] = group_id_of(key.bytes);
    }
    groups_sort_paused(groups);
    groups->is_plain_paused = groups_have_paused(groups, (struct group_id){0});
    for (struct level *level = groups->levels; level != NULL && !groups->is_complete;
         level = level->next)
        level_note_cold(level, 0);
}

void backlog_configure_groups(struct backlog *backlog, const struct group_settings *settings) {
    if (backlog->groups == NULL && !settings->is_on)
        return;
    struct groups *groups = groups_of(backlog);
    groups->is_on = settings->is_on;
    if (settings->rate.interval != groups->rate.interval)
        groups_set_rate(groups, settings->rate);
    if (!bytes_equal(settings->paused, buffer_bytes(&groups->paused_keys)))
        set_paused(groups, settings->paused);
    else if (settings->concurrency == groups->concurrency)
        return;
    groups->concurrency = settings->concurrency;
    EACH_GROUP (group, groups) {
        group->is_paused = groups_have_paused(groups, group->id);
        group_update(group);
    }
}

bool backlog_is_grouped(const struct backlog *backlog) {
    return backlog->groups != NULL && (backlog->groups->is_on || groups_ready(backlog->groups) > 0);
}

static void read_if_emptied(struct group *group) {
    for (struct fifo *fifo = group->fifos; fifo != NULL; fifo = fifo->next) {
        if (!fifo->may_be_empty)
            continue;
        fifo->may_be_empty = false;
        fifo_want(fifo, 1);
        groups_refill(group->all);
    }
}

void groups_committed(struct groups *groups, uint64_t batch) {
    for (struct level *level = groups->levels; level != NULL; level = level->next) {
        uint64_t *stamp = &level->cold_in_batch[batch % 2];
        if (*stamp != UINT64_MAX && !groups->is_complete)
            level_note_cold(level, *stamp);
        *stamp = UINT64_MAX;
    }
    for (struct group *group;
         (group = TAILQ_FIRST(&groups->awaiting)) != NULL && group->awaited_batch <= batch;) {
        group_await(group, 0);
        group_update(group);
        read_if_emptied(group);
    }
}

/* The taken entries are only freed from now on, which does not look at their groups. */
void groups_close(struct groups *groups) {
    for (struct group *group; (group = name_index_first(&groups->by_id)) != NULL;)
        group_free(group);
    timer_cancel(&groups_clock(groups)->steady_timers, &groups->timer);
}

void groups_free(struct groups *groups) {
    for (struct level *level = groups->levels, *next; level != NULL; level = next) {
        next = level->next;
        heap_free(&level->turns);
        free(level);
    }
    for (struct survey *survey = groups->surveys, *next; survey != NULL; survey = next) {
        next = survey->next;
        free(survey->expired);
        free(survey);
    }
    heap_free(&groups->lengths);
    buffer_free(&groups->paused_keys);
    free(groups->paused);
    free(groups);
}
