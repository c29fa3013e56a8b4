#include "tools/wqdump/plan.h"

#include <stdlib.h>

#include "base/memory.h"
#include "protocol/table.h"
#include "tools/common/terminal.h"
#include "tools/wqdump/reading.h"

struct planner {
    struct plan *plan;
    const struct options *options;
    struct view *view;
    const struct definition *owner; /* whose subqueues are being added */
    bool has_vhost;

    /* Of the best match so far for the name that was asked for. */
    int rank;
    bool is_ambiguous;
};

static void add_subqueue(void *context, uint16_t number, const struct subqueue_record *record) {
    const struct planner *planner = context;
    const struct definition *owner = planner->owner;
    struct plan *plan = planner->plan;
    if (record->count == 0 || !subqueue_is_among(number, planner->options->filter.states))
        return;
    plan->messages += record->count;
    plan->parts = array_grow(plan->parts, plan->count, &plan->capacity, sizeof *plan->parts);
    plan->parts[plan->count++] = (struct part){
        .scan = {.subqueue = {owner->id, number},
                 .schedule = record->schedule,
                 .sequence_end = record->next_sequence,
                 .ordered_from = record->next_sequence - record->ordered_count,
                 .ordered_end = record->next_sequence,
                 .wants_any = planner->options->filter.id_count == 1},
        .vhost = bytes_copy(table_text(owner->fields, "vhost")),
        .name = bytes_copy(table_text(owner->fields, "name")),
        .is_exchange = owner->kind == DEFINITION_EXCHANGE,
    };
}

static void add_owner(struct planner *planner, const struct definition *owner) {
    struct plan *plan = planner->plan;
    size_t first = plan->count;
    struct history_counts history = view_history(planner->view, owner->id, false);
    planner->owner = owner;
    view_subqueues(planner->view, owner->id, add_subqueue, planner);
    add_subqueue(
        planner, SUBQUEUE_FINISHED,
        &(struct subqueue_record){.count = history.count, .next_sequence = history.next_sequence});
    if (plan->count > first)
        qsort(plan->parts + first, plan->count - first, sizeof *plan->parts, scan_compare);
}

static void clear(struct plan *plan) {
    for (; plan->count > 0; plan->count--) {
        bytes_free(plan->parts[plan->count - 1].vhost);
        bytes_free(plan->parts[plan->count - 1].name);
    }
    plan->messages = 0;
}

/* A queue beats an exchange of the same name, and the default vhost beats the others. */
static void consider_name(struct planner *planner, const struct definition *owner) {
    int rank = 1 + 2 * (owner->kind == DEFINITION_QUEUE) +
               bytes_are(table_text(owner->fields, "vhost"), "/");
    if (rank < planner->rank ||
        !bytes_are(table_text(owner->fields, "name"), planner->options->queue))
        return;
    planner->is_ambiguous = rank == planner->rank;
    planner->rank = rank;
    clear(planner->plan);
    add_owner(planner, owner);
}

static bool consider(void *context, const struct definition *definition) {
    struct planner *planner = context;
    const struct options *options = planner->options;
    const char *vhost_key = definition->kind == DEFINITION_VHOST ? "name" : "vhost";
    if (options->vhost != NULL &&
        !bytes_are(table_text(definition->fields, vhost_key), options->vhost))
        return true;
    planner->has_vhost = true;
    if (!holds_messages(definition) || (options->exchange && definition->kind == DEFINITION_QUEUE))
        return true;
    if (options->queue != NULL)
        consider_name(planner, definition);
    else
        add_owner(planner, definition);
    return true;
}

static bool explain(const struct planner *planner) {
    const struct options *options = planner->options;
    const char *kind = options->exchange ? "delaying exchange" : "durable queue";
    bool is_missing = options->queue != NULL && planner->rank == 0;
    if (planner->is_ambiguous)
        complain("several vhosts have a '%s': choose one with --vhost", options->queue);
    else if (is_missing && options->vhost != NULL)
        complain("there is no %s '%s' in vhost '%s'", kind, options->queue, options->vhost);
    else if (is_missing)
        complain("there is no %s '%s' in %s", kind, options->queue, options->directory);
    else if (options->vhost != NULL && !planner->has_vhost)
        complain("there is no vhost '%s' in %s", options->vhost, options->directory);
    else
        return true;
    return false;
}

bool plan_make(struct plan *plan, const struct options *options) {
    struct planner planner = {plan, options, .view = reading_begin(options->directory)};
    if (planner.view == NULL)
        return false;
    plan->now = reading_now(planner.view);
    view_definitions(planner.view, 0, consider, &planner);
    return reading_end(planner.view, options->directory) && explain(&planner);
}

void plan_free(struct plan *plan) {
    clear(plan);
    free(plan->parts);
}
