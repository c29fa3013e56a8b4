/* What only the store knows of a queue's groups: which ready messages are the oldest, and so expire
 * first, and how many groups there are. A survey reads that, ten times a second while it changes,
 * and at once when messages have expired. If the groups are few it loads them all. */
#include <stdlib.h>

#include "server/broker/backlog/groups/state.h"

enum { SURVEY_INTERVAL_MS = 100, EXPIRED_READ = 256 };

struct findings {
    struct surveying *surveying;
    uint16_t number;
    uint64_t oldest_at, expires_at;
    struct due_message *expired;
    size_t expired_count, expired_capacity;
};

struct surveying {
    struct load load;
    struct view *view;
    uint64_t now;
    size_t group_count_max; /* to load for expired messages */
    size_t room;            /* for loading all; 0 if they are */
    struct group_summary summary;
    bool has_all;
    size_t count;
    struct findings findings[];
};

static bool note_ready(void *context, const struct ready_message *found) {
    struct findings *findings = context;
    struct surveying *surveying = findings->surveying;
    if (findings->oldest_at == 0)
        findings->oldest_at = found->enqueued_at;
    uint64_t expires_at =
        expiry_of(found->enqueued_at, found->expiration_ms, found->terms.deadline);
    findings->expires_at = min_u64(findings->expires_at, expires_at);
    if (expires_at > surveying->now)
        return false;
    findings->expired = array_grow(findings->expired, findings->expired_count,
                                   &findings->expired_capacity, sizeof *findings->expired);
    struct due_message *due = &findings->expired[findings->expired_count++];
    *due = (struct due_message){found->terms.group, found->sequence};
    if (findings->expired_count == 1 || group_id_compare(due[-1].group, due->group) != 0)
        load_group(&surveying->load, surveying->view, due->group, 2);
    return findings->expired_count < surveying->group_count_max;
}

static void run_survey(struct load *load, struct view *view) {
    struct surveying *surveying = CONTAINER_OF(load, struct surveying, load);
    const struct group_index *index = &load->index;
    surveying->view = view;
    for (size_t i = 0; i < surveying->count; i++)
        view_ready(view, group_place(index, surveying->findings[i].number, 0), UINT64_MAX,
                   note_ready, &surveying->findings[i]);
    view_group_summary(view, index->owner, index->spilled, &surveying->summary);
    surveying->has_all = surveying->summary.records < surveying->room;
    struct group_record record;
    for (struct group_id id = {0};
         surveying->has_all && view_next_group(view, index, &id, &record);)
        load_group(load, view, id, 0);
}

/* Those that are still not loaded had no record. */
static void complete(struct groups *groups, uint64_t seen_batch) {
    EACH_GROUP (group, groups)
        if (!group->is_loaded && group->readable_after > seen_batch)
            return;
    EACH_GROUP (group, groups) {
        if (group->is_loaded)
            continue;
        group_set_loaded(group, &(struct group_record){.level = GROUP_LEVEL_NONE}, seen_batch);
        group_update(group);
    }
    groups_set_complete(groups);
}

static void take_findings(struct groups *groups, struct findings *findings) {
    struct subqueue *subqueue = subqueue_get(groups->backlog, findings->number);
    struct survey *survey = survey_of(subqueue);
    if (findings->oldest_at != 0 && findings->oldest_at != subqueue->oldest_at) {
        subqueue->oldest_at = findings->oldest_at;
        subqueue_enlist(subqueue);
    }
    survey->expires_at = min_u64(survey->expires_at, findings->expires_at);
    struct due_message *done = survey->expired;
    survey->expired = findings->expired;
    survey->expired_count = findings->expired_count;
    survey->expired_done = 0;
    findings->expired = done;
}

static void finish_survey(struct load *load, struct groups *groups, bool is_void) {
    struct surveying *surveying = CONTAINER_OF(load, struct surveying, load);
    groups->is_surveying = false;
    for (size_t i = 0; i < surveying->count; i++) {
        if (!is_void)
            take_findings(groups, &surveying->findings[i]);
        free(surveying->findings[i].expired);
    }
    if (is_void)
        return;
    groups->stored_count = surveying->summary.groups;
    if (surveying->has_all)
        complete(groups, load->base.read.seen_batch);
}

static void start_survey(struct groups *groups) {
    static const struct load_kind kind = {run_survey, finish_survey};
    const struct backlog *backlog = groups->backlog;
    struct surveying *surveying =
        must_calloc(1, sizeof *surveying + backlog->subqueue_count * sizeof *surveying->findings);
    surveying->now = groups_clock(groups)->now;
    surveying->group_count_max = groups_loaded_max(groups);
    size_t others = backlog->all->groups.idle_count -
                    min_u64(backlog->all->groups.idle_count, name_index_count(&groups->by_id));
    if (!groups->is_complete)
        surveying->room = time_until(groups_cached_max(backlog->all) * 3 / 4, others) + 1;
    for (struct survey *survey = groups->surveys; survey != NULL; survey = survey->next) {
        if (survey->subqueue->queued.count == 0)
            continue;
        survey->expires_at = UINT64_MAX;
        surveying->findings[surveying->count++] = (struct findings){
            .surveying = surveying, .number = survey->subqueue->number, .expires_at = UINT64_MAX};
    }
    surveying->load.base.read.after_batch = commit_covering_batch(groups_committer(groups));
    groups->is_surveying = true;
    groups->needs_survey = false;
    groups->survey_at = groups_clock(groups)->steady + SURVEY_INTERVAL_MS;
    load_start(groups, &surveying->load, &kind, surveying->group_count_max);
}

void groups_refresh(struct groups *groups) {
    if (!groups->needs_survey || groups->is_surveying)
        return;
    struct broker_clock *clock = groups_clock(groups);
    if (groups->is_complete && groups_ready(groups) == 0)
        groups->needs_survey = false;
    else if (clock->steady >= groups->survey_at)
        start_survey(groups);
    else
        timer_fire_by(&clock->steady_timers, &groups->timer, groups->survey_at);
}

struct entry *groups_first_expired(struct subqueue *subqueue, uint64_t *next) {
    struct groups *groups = subqueue->backlog->groups;
    struct survey *survey = survey_of(subqueue);
    uint64_t now = groups_clock(groups)->now;
    for (; survey->expired_done < survey->expired_count; survey->expired_done++) {
        const struct due_message *due = &survey->expired[survey->expired_done];
        const struct group *group = group_find(groups, due->group);
        struct fifo *fifo = group != NULL && group->is_loaded ? fifo_find(group, subqueue) : NULL;
        if (fifo == NULL || !fifo_has_ready(fifo) || fifo_first_sequence(fifo) > due->sequence)
            continue;
        struct entry *entry = fifo_first(fifo, EXPIRED_READ);
        if (entry == NULL || entry_is(entry, ENTRY_DAMAGED) || entry_expires_at(entry) <= now)
            return entry;
    }
    if (survey->expires_at > now)
        *next = min_u64(*next, survey->expires_at);
    else if (!groups->is_surveying)
        start_survey(groups);
    return NULL;
}

uint64_t groups_count(const struct backlog *backlog) {
    const struct groups *groups = backlog->groups;
    if (groups == NULL)
        return 0;
    if (!groups->is_complete)
        return groups->stored_count;
    uint64_t count = 0;
    EACH_GROUP (group, groups)
        count += group->length + group->taken_count > 0;
    return count;
}
