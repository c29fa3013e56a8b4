#include "server/broker/backlog/extract.h"

#include <stdlib.h>

#include "server/broker/backlog/internal.h"

struct extraction {
    struct subqueue *subqueue;
    const struct stored_message *found;
    bool needs_held, has_taken, has_taken_deferred;
};

static void each_in_memory(const struct backlog *backlog,
                           void (*visit)(void *context, struct entry *entry), void *context) {
    for (size_t i = 0; i < backlog->subqueue_count; i++) {
        struct subqueue *subqueue = backlog->subqueues[i];
        for (size_t j = 0; j < subqueue->returned.count; j++)
            visit(context, entry_heap_at(&subqueue->returned, j));
        for (size_t j = 0; j < subqueue->head.count; j++)
            visit(context, ring_at(&subqueue->head, j));
    }
    for (size_t i = 0; i < backlog->deferred.count; i++)
        visit(context, entry_heap_at(&backlog->deferred, i));
}

static void measure(void *size, struct entry *entry) {
    *(uint64_t *)size += entry_is(entry, ENTRY_WRITTEN) ? 0 : message_footprint(entry->message);
}

static void write_out(void *context, struct entry *entry) {
    (void)context;
    entry_write(entry);
}

void backlog_write_all(struct backlog *backlog) {
    each_in_memory(backlog, write_out, NULL);
}

uint64_t backlog_unwritten_size(const struct backlog *backlog) {
    uint64_t size = 0;
    each_in_memory(backlog, measure, &size);
    return size;
}

static size_t plan_scan(struct scan *scan, const struct subqueue *subqueue, unsigned states) {
    if (subqueue == NULL ||
        subqueue->queued.count + subqueue->held + subqueue->backlog->deferred.count == 0 ||
        (states != 0 && (states & subqueue_states(subqueue->number)) == 0))
        return 0;
    *scan = (struct scan){
        .subqueue = subqueue_id(subqueue),
        .schedule = subqueue->delays != NULL ? subqueue->delays->schedule : 0,
        .with_spilled = true,
        .sequence_end = subqueue->next_sequence,
        .ordered_from = subqueue->ordered_from,
        .ordered_end = subqueue->ordered_end,
    };
    return 1;
}

struct scan *backlog_plan_scans(const struct backlog *backlog, unsigned states, size_t *count) {
    struct scan *scans = must_calloc(backlog->subqueue_count + 4, sizeof *scans);
    *count = 0;
    for (size_t i = 0; i < backlog->subqueue_count; i++)
        *count += plan_scan(scans + *count, backlog->subqueues[i], states);
    *count += plan_scan(scans + *count, backlog->waiting, states);
    *count += plan_scan(scans + *count, backlog->delayed, states);
    *count += plan_scan(scans + *count, backlog->parked, states);
    if (backlog->history != NULL && subqueue_is_among(SUBQUEUE_FINISHED, states))
        scans[(*count)++] = (struct scan){.subqueue = {backlog->id, SUBQUEUE_FINISHED},
                                          .with_spilled = true,
                                          .sequence_end = UINT64_MAX};
    return scans;
}

void backlog_note_lowest_delayed(struct backlog *backlog, uint64_t sequence) {
    struct subqueue *delayed = backlog->delayed;
    if (delayed->undated_end == 0 || sequence < delayed->undated_end)
        return;
    delayed->undated_end = 0;
    subqueue_enlist(delayed);
}

static size_t note_extent(struct extent *extent, const struct subqueue *subqueue) {
    if (subqueue == NULL)
        return 0;
    const struct entry *first = subqueue_peek(subqueue);
    *extent = (struct extent){subqueue->number,
                              first != NULL                           ? first->sequence
                              : subqueue_is_grouped(subqueue->number) ? 0
                                                                      : subqueue->cold_from,
                              subqueue->next_sequence};
    return 1;
}

struct extent *backlog_extents(const struct backlog *backlog, size_t *count) {
    struct extent *extents = must_calloc(backlog->subqueue_count + 3, sizeof *extents);
    *count = 0;
    for (size_t i = 0; i < backlog->subqueue_count; i++)
        *count += note_extent(extents + *count, backlog->subqueues[i]);
    *count += note_extent(extents + *count, backlog->waiting);
    *count += note_extent(extents + *count, backlog->delayed);
    *count += note_extent(extents + *count, backlog->parked);
    return extents;
}

static bool is_cold(const struct subqueue *subqueue, const struct stored_message *found) {
    if (subqueue_is_grouped(subqueue->number))
        return groups_is_cold(subqueue, found);
    return subqueue->delays != NULL || found->place.sequence >= subqueue->cold_from;
}

static void add_to_index(void *index, struct entry *entry) {
    entry_index_add(index, entry);
}

static void begin_index(struct backlog *backlog) {
    backlog->index = entry_index_new();
    each_in_memory(backlog, add_to_index, backlog->index);
    for (size_t i = 0; i < backlog->subqueue_count; i++)
        if (subqueue_is_grouped(backlog->subqueues[i]->number))
            groups_each_ready(backlog->subqueues[i], add_to_index, backlog->index);
}

struct extraction *extraction_begin(struct backlog *backlog, const struct scan *scan,
                                    const struct stored_message *found) {
    struct subqueue *subqueue = subqueue_get(backlog, scan->subqueue.number);
    if (subqueue->delays != NULL && subqueue->delays->schedule != scan->schedule)
        return NULL;
    /* Then each is cold, or among those that were delivered, or gone. */
    while (subqueue->head.count > 0 &&
           ring_at(&subqueue->head, subqueue->head.count - 1)->sequence >= found[0].place.sequence)
        head_evict_last(subqueue);
    struct extraction *extraction = must_malloc(sizeof *extraction);
    *extraction = (struct extraction){.subqueue = subqueue, .found = found};
    extraction->needs_held =
        backlog->index == NULL && subqueue_delivers(subqueue) &&
        (subqueue_is_grouped(subqueue->number) || !is_cold(subqueue, &found[0]));
    if (extraction->needs_held)
        begin_index(backlog);
    return extraction;
}

bool extraction_needs_held(const struct extraction *extraction) {
    return extraction->needs_held;
}

void extraction_note_held(struct extraction *extraction, struct entry *entry) {
    entry_index_add(extraction->subqueue->backlog->index, entry);
}

/* NULL unless it was delivered once, and is still there. */
static struct entry *entry_of(const struct extraction *extraction, size_t index) {
    const struct subqueue *subqueue = extraction->subqueue;
    const struct stored_message *found = &extraction->found[index];
    if (subqueue->backlog->index == NULL || is_cold(subqueue, found))
        return NULL;
    struct entry *entry =
        entry_index_find(subqueue->backlog->index, subqueue, found->place.sequence);
    return entry != NULL && !entry_is(entry, ENTRY_ENDED) ? entry : NULL;
}

bool extraction_has(const struct extraction *extraction, size_t index) {
    return is_cold(extraction->subqueue, &extraction->found[index]) ||
           entry_of(extraction, index) != NULL;
}

bool extraction_is_held(const struct extraction *extraction, size_t index) {
    const struct entry *entry = entry_of(extraction, index);
    return entry != NULL && entry_is(entry, ENTRY_HELD);
}

struct amqp_bytes extraction_holder(const struct extraction *extraction, size_t index) {
    return extraction->found[index].held_by;
}

struct arrival extraction_take(struct extraction *extraction, size_t index) {
    const struct stored_message *found = &extraction->found[index];
    struct entry *entry = entry_of(extraction, index);
    extraction->has_taken = true;
    message_retain(found->message);
    if (entry == NULL)
        return subqueue_take_cold(extraction->subqueue, found);
    if (entry_is(entry, ENTRY_GROUPED) && !entry_is(entry, ENTRY_HELD | ENTRY_DEFERRED))
        groups_note_taken(entry);
    if (entry_is(entry, ENTRY_HELD))
        entry_unhold(entry);
    else if (entry_is(entry, ENTRY_DEFERRED))
        extraction->has_taken_deferred = true;
    else
        subqueue_count_queued(extraction->subqueue, (struct tally){1, entry->size}, false);
    entry_keep_message(entry, found->message);
    struct arrival arrival = entry_depart(entry);
    entry_drop_body(entry);
    entry_heap_trim(&extraction->subqueue->returned);
    return arrival;
}

/* A read of the subqueue that begins before the commit would bring back what has gone. */
static void renew_reads(struct subqueue *subqueue) {
    subqueue_enlist(subqueue);
    subqueue->cache.readable_after = subqueue->batch;
    subqueue->unexpired_until = 0;
    subqueue_forget_oldest(subqueue);
    if (subqueue->delays == NULL)
        subqueue->cache.version++;
    if (subqueue->cold.count == 0)
        subqueue_close_cold(subqueue);
    if (subqueue_is_grouped(subqueue->number))
        groups_drop_ended(subqueue);
}

void extraction_end(struct extraction *extraction) {
    if (extraction->has_taken)
        renew_reads(extraction->subqueue);
    if (extraction->has_taken_deferred)
        entry_heap_sweep(&extraction->subqueue->backlog->deferred);
    backlog_wake(extraction->subqueue->backlog);
    free(extraction);
}

void backlog_end_extractions(struct backlog *backlog) {
    if (backlog->index == NULL)
        return;
    entry_index_free(backlog->index);
    backlog->index = NULL;
    for (size_t i = 0; i < backlog->subqueue_count; i++)
        entry_heap_sweep(&backlog->subqueues[i]->returned);
}
