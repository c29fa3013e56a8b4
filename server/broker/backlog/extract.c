#include "server/broker/backlog/extract.h"

#include <stdlib.h>

#include "server/broker/backlog/internal.h"

struct extraction {
    struct subqueue *subqueue;
    const struct stored_message *found;
    size_t count;
    bool has_taken;
    /* For each of `found` that was delivered once, its entry. */
    struct located {
        struct entry *entry;
        bool is_queued;
        struct amqp_bytes holder;
    } located[];
};

static void each_in_memory(const struct backlog *backlog,
                           void (*visit)(struct entry *entry, uint64_t *size), uint64_t *size) {
    for (size_t i = 0; i < backlog->subqueue_count; i++) {
        struct subqueue *subqueue = backlog->subqueues[i];
        for (size_t j = 0; j < subqueue->returned.count; j++)
            visit(entry_heap_at(&subqueue->returned, j), size);
        for (size_t j = 0; j < subqueue->head.count; j++)
            visit(ring_at(&subqueue->head, j), size);
    }
    for (size_t i = 0; i < backlog->deferred.count; i++)
        visit(entry_heap_at(&backlog->deferred, i), size);
}

static void measure(struct entry *entry, uint64_t *size) {
    *size += entry_is(entry, ENTRY_WRITTEN) ? 0 : message_footprint(entry->message);
}

static void write_out(struct entry *entry, uint64_t *size) {
    measure(entry, size);
    entry_write(entry);
}

void backlog_write_all(struct backlog *backlog) {
    each_in_memory(backlog, write_out, &(uint64_t){0});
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
    };
    return 1;
}

struct scan *backlog_plan_scans(const struct backlog *backlog, unsigned states, size_t *count) {
    struct scan *scans = must_calloc(backlog->subqueue_count + 3, sizeof *scans);
    *count = 0;
    for (size_t i = 0; i < backlog->subqueue_count; i++)
        *count += plan_scan(scans + *count, backlog->subqueues[i], states);
    *count += plan_scan(scans + *count, backlog->waiting, states);
    *count += plan_scan(scans + *count, backlog->delayed, states);
    *count += plan_scan(scans + *count, backlog->parked, states);
    return scans;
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

static int by_sequence(const void *sequence, const void *found) {
    uint64_t wanted = *(const uint64_t *)sequence;
    uint64_t other = ((const struct stored_message *)found)->place.sequence;
    return (wanted > other) - (wanted < other);
}

static void locate(struct extraction *extraction, struct located located) {
    const struct entry *entry = located.entry;
    if (entry->subqueue != extraction->subqueue)
        return;
    const struct stored_message *found =
        bsearch(&entry->sequence, extraction->found, extraction->count, sizeof *found, by_sequence);
    if (found != NULL)
        extraction->located[found - extraction->found] = located;
}

static bool is_cold(const struct subqueue *subqueue, const struct stored_message *found) {
    if (subqueue_is_grouped(subqueue->number))
        return groups_is_cold(subqueue, found);
    return subqueue->delays != NULL || found->place.sequence >= subqueue->cold_from;
}

bool extraction_needs_held(const struct extraction *extraction) {
    const struct subqueue *subqueue = extraction->subqueue;
    return subqueue_is_grouped(subqueue->number) ||
           (subqueue_delivers(subqueue) && !is_cold(subqueue, &extraction->found[0]));
}

static void locate_queued(void *extraction, struct entry *entry) {
    locate(extraction, (struct located){entry, .is_queued = true});
}

struct extraction *extraction_begin(struct backlog *backlog, const struct scan *scan,
                                    const struct stored_message *found, size_t count) {
    struct subqueue *subqueue = subqueue_get(backlog, scan->subqueue.number);
    if (subqueue->delays != NULL && subqueue->delays->schedule != scan->schedule)
        return NULL;
    /* Then each is cold, or among those that were delivered, or gone. */
    while (subqueue->head.count > 0 &&
           ring_at(&subqueue->head, subqueue->head.count - 1)->sequence >= found[0].place.sequence)
        head_evict_last(subqueue);
    struct extraction *extraction =
        must_calloc(1, sizeof *extraction + count * sizeof *extraction->located);
    *extraction = (struct extraction){.subqueue = subqueue, .found = found, .count = count};
    if (!extraction_needs_held(extraction))
        return extraction;
    for (size_t i = 0; i < subqueue->returned.count; i++)
        locate_queued(extraction, entry_heap_at(&subqueue->returned, i));
    if (subqueue_is_grouped(subqueue->number))
        groups_each_ready(subqueue, locate_queued, extraction);
    for (size_t i = 0; i < backlog->deferred.count; i++)
        locate(extraction, (struct located){.entry = entry_heap_at(&backlog->deferred, i)});
    return extraction;
}

void extraction_note_held(struct extraction *extraction, struct entry *entry,
                          struct amqp_bytes holder) {
    locate(extraction, (struct located){entry, .holder = holder});
}

bool extraction_has(const struct extraction *extraction, size_t index) {
    return is_cold(extraction->subqueue, &extraction->found[index]) ||
           extraction->located[index].entry != NULL;
}

bool extraction_is_held(const struct extraction *extraction, size_t index) {
    const struct entry *entry = extraction->located[index].entry;
    return entry != NULL && entry_is(entry, ENTRY_HELD);
}

struct amqp_bytes extraction_holder(const struct extraction *extraction, size_t index) {
    return extraction->found[index].held_by;
}

struct arrival extraction_take(struct extraction *extraction, size_t index) {
    const struct stored_message *found = &extraction->found[index];
    struct entry *entry = extraction->located[index].entry;
    extraction->has_taken = true;
    message_retain(found->message);
    if (entry == NULL)
        return subqueue_take_cold(extraction->subqueue, found);
    if (entry_is(entry, ENTRY_HELD))
        entry_unhold(entry);
    if (extraction->located[index].is_queued)
        subqueue_count_queued(extraction->subqueue, (struct tally){1, entry->size}, false);
    entry_keep_message(entry, found->message);
    struct arrival arrival = entry_depart(entry);
    entry_drop_body(entry);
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
    entry_heap_sweep(&subqueue->returned);
    if (subqueue_is_grouped(subqueue->number))
        groups_drop_ended(subqueue);
    entry_heap_sweep(&subqueue->backlog->deferred);
}

void extraction_end(struct extraction *extraction) {
    if (extraction->has_taken)
        renew_reads(extraction->subqueue);
    backlog_wake(extraction->subqueue->backlog);
    free(extraction);
}
