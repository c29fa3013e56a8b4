/* Which group a length limit drops from. The lengths of the loaded groups are known. If there are
 * others, the longest of those are loaded now and then. */
#include <stdlib.h>

#include "server/broker/backlog/groups/state.h"

enum { FRESH_MS = 100, DROPS_READ = 256 };

struct longest {
    struct load load;
    size_t count;
    uint64_t length_min;
    struct view *view;
};

static bool add_oldest(void *context, const struct ready_message *found) {
    struct longest *longest = context;
    load_group(&longest->load, longest->view, found->terms.group, 1);
    return --longest->count > 0;
}

/* The index leaves out the short groups. Among those, the oldest messages go first. */
static void find_longest(struct load *load, struct view *view) {
    struct longest *longest = CONTAINER_OF(load, struct longest, load);
    struct group_id *ids = must_calloc(longest->count, sizeof *ids);
    size_t found =
        view_longest_groups(view, &load->index, ids, longest->count, &longest->length_min);
    for (size_t i = 0; i < found; i++)
        load_group(load, view, ids[i], 1);
    free(ids);
    longest->count -= found;
    longest->view = view;
    if (longest->count > 0)
        longest->length_min = 1;
    for (size_t i = 0; i < load->end_count && longest->count > 0; i++)
        view_ready(view, group_place(&load->index, load->ends[i].number, 0), UINT64_MAX, add_oldest,
                   longest);
}

static void finish_longest(struct load *load, struct groups *groups, bool is_void) {
    groups->is_finding_longest = false;
    groups->has_found_longest = !is_void;
    groups->longest_min = CONTAINER_OF(load, struct longest, load)->length_min;
    groups->longest_until = groups_clock(groups)->steady + FRESH_MS;
}

static void start_finding(struct groups *groups) {
    static const struct load_kind kind = {find_longest, finish_longest};
    struct longest *longest = must_calloc(1, sizeof *longest);
    longest->count = groups_loaded_max(groups);
    longest->load.base.read.after_batch = commit_covering_batch(groups_committer(groups));
    groups->is_finding_longest = true;
    load_start(groups, &longest->load, &kind, longest->count);
}

static struct group *longest_loaded(struct groups *groups) {
    if (!groups->tracks_lengths) {
        groups->tracks_lengths = true;
        EACH_GROUP (group, groups)
            group_update(group);
    }
    return groups->lengths.count > 0 ? groups->lengths.items[0].value : NULL;
}

enum outcome groups_next_to_drop(struct backlog *backlog, bool lowest_priority,
                                 struct entry **entry) {
    struct groups *groups = backlog->groups;
    const struct group *group = longest_loaded(groups);
    uint64_t grouped = groups_ready(groups);
    uint64_t plain = backlog->ready.count - grouped;
    uint64_t length = max_u64(plain, group != NULL ? group->length : 0);
    bool is_fresh =
        groups->has_found_longest ||
        (groups_clock(groups)->steady < groups->longest_until && length >= groups->longest_min);
    *entry = NULL;
    if (plain < grouped && !groups->is_complete && (!is_fresh || length == 0)) {
        groups->has_found_longest = false;
        if (!groups->is_finding_longest)
            start_finding(groups);
        return OUTCOME_LATER;
    }
    if (group == NULL || plain >= min_u64(group->length, grouped)) {
        groups->has_found_longest = false;
        return OUTCOME_DONE;
    }
    struct fifo *fifo = group_first_fifo(group);
    for (struct fifo *lower = fifo; lowest_priority && lower != NULL; lower = lower->next)
        if (fifo_has_ready(lower) &&
            subqueue_priority(lower->subqueue->number) < subqueue_priority(fifo->subqueue->number))
            fifo = lower;
    *entry = fifo_first(fifo, DROPS_READ);
    groups->has_found_longest &= *entry == NULL;
    return *entry != NULL ? OUTCOME_DONE : OUTCOME_LATER;
}
