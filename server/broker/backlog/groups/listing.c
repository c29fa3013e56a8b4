/* Lists groups by length. It reads every group's record, a slice at a time, and keeps the longest.
 */
#include <stdlib.h>

#include "server/broker/backlog/groups/state.h"

enum { SLICE_COUNT = 4096, MEMBERS_READ = 64 };

struct candidate {
    struct group_id id;
    uint64_t count, stamp;
    uint32_t backoffs;
};

/* While a slice is read, all but `done` and `context` is the reader's. */
struct group_listing {
    struct group_index index;
    size_t start, end;
    struct group_id *paused; /* those that no slice has met are listed as empty */
    size_t paused_count;
    struct group_id last;
    uint64_t total;
    struct candidate *candidates;
    size_t count, capacity;
    bool has_all;
    struct group_row *rows; /* for the candidates from `start` on */
    void (*done)(void *context, const struct group_page *page);
    void *context;
};

struct slice {
    struct backlog_read base;
    struct group_listing *listing;
};

static int by_length(const void *left, const void *right) {
    const struct candidate *a = left;
    const struct candidate *b = right;
    return a->count != b->count ? (a->count < b->count) - (a->count > b->count)
                                : group_id_compare(a->id, b->id);
}

static void add(struct group_listing *listing, struct candidate candidate) {
    listing->candidates =
        array_grow(listing->candidates, listing->count, &listing->capacity, sizeof candidate);
    listing->candidates[listing->count++] = candidate;
    listing->total++;
}

static bool is_listed(const struct group_record *record) {
    return record->count + record->backoffs > 0;
}

static bool note_time(void *time, const struct ready_message *found) {
    *(uint64_t *)time = found->enqueued_at;
    return false;
}

static uint64_t first_ready_at(struct view *view, const struct group_index *index,
                               struct group_id id, uint16_t number) {
    uint64_t sequences[MEMBERS_READ];
    uint64_t time = UINT64_MAX;
    for (size_t from = 0, count = MEMBERS_READ; count == MEMBERS_READ && time == UINT64_MAX;) {
        count = view_group_members(view, index, id, number, from, sequences, MEMBERS_READ);
        for (size_t i = 0; i < count && time == UINT64_MAX; from = sequences[i++] + 1)
            view_ready(view, group_place(index, number, sequences[i]), sequences[i] + 1, note_time,
                       &time);
    }
    return time;
}

static void describe(struct view *view, const struct group_index *index, struct group_id id,
                     struct group_row *row) {
    struct group_record record;
    row->key = group_key_find(id, (struct amqp_bytes){0});
    if (view_group(view, index, id, &record) && record.key.size > 0)
        memcpy(row->key.data, record.key.data, row->key.size = record.key.size);
    uint64_t oldest = UINT64_MAX;
    for (uint16_t number = UINT16_MAX; view_next_group_subqueue(view, index, id, &number);)
        oldest = min_u64(oldest, first_ready_at(view, index, id, number));
    row->oldest_enqueued_at = oldest != UINT64_MAX ? oldest : 0;
}

static void run_slice(struct store_read *job, struct view *view) {
    struct group_listing *listing = CONTAINER_OF(job, struct slice, base.read.job)->listing;
    struct group_record record;
    for (size_t i = 0; i < SLICE_COUNT && !listing->has_all; i++) {
        listing->has_all = !view_next_group(view, &listing->index, &listing->last, &record);
        if (!listing->has_all && is_listed(&record))
            add(listing,
                (struct candidate){listing->last, record.count, record.stamp, record.backoffs});
    }
    for (size_t i = 0; listing->has_all && i < listing->paused_count; i++)
        if (!view_group(view, &listing->index, listing->paused[i], &record) || !is_listed(&record))
            add(listing, (struct candidate){.id = listing->paused[i]});
    if (listing->count > 0)
        qsort(listing->candidates, listing->count, sizeof *listing->candidates, by_length);
    listing->count = min_u64(listing->count, listing->end);
    if (!listing->has_all)
        return;
    listing->start = min_u64(listing->start, listing->count);
    listing->rows = must_calloc(listing->count - listing->start + 1, sizeof *listing->rows);
    for (size_t i = listing->start; i < listing->count; i++)
        describe(view, &listing->index, listing->candidates[i].id,
                 &listing->rows[i - listing->start]);
}

static struct group_row plain_row(struct backlog *backlog) {
    struct group_row row = {0};
    for (size_t i = 0; i < backlog->subqueue_count; i++) {
        struct subqueue *subqueue = backlog->subqueues[i];
        if (subqueue_is_grouped(subqueue->number))
            continue;
        uint64_t oldest_at = subqueue_oldest_at(subqueue);
        row.ready += subqueue->queued.count;
        row.unacked += subqueue->held;
        if (oldest_at != 0 && (row.oldest_enqueued_at == 0 || oldest_at < row.oldest_enqueued_at))
            row.oldest_enqueued_at = oldest_at;
    }
    row.hold =
        backlog->groups != NULL && backlog->groups->is_plain_paused ? HOLD_PAUSED : HOLD_NONE;
    return row;
}

/* An empty group has no record to tell a long key. */
static void name_paused(const struct groups *groups, struct group_id id, struct group_key *name) {
    struct amqp_value key;
    for (struct cursor keys = cursor_over(buffer_bytes(&groups->paused_keys));
         name->size == 0 && array_next(&keys, &key);)
        if (group_id_compare(group_id_of(key.bytes), id) == 0)
            memcpy(name->data, key.bytes.data, name->size = min_u64(key.bytes.size, GROUP_KEY_MAX));
}

static void complete_row(struct groups *groups, const struct candidate *candidate,
                         struct group_row *row) {
    const struct group *group = group_find(groups, candidate->id);
    row->unacked = group != NULL ? min_u64(group->taken_count, candidate->count) : 0;
    row->ready = candidate->count - row->unacked;
    if (groups_have_paused(groups, candidate->id)) {
        row->hold = HOLD_PAUSED;
        name_paused(groups, candidate->id, &row->key);
    } else if (candidate->backoffs > 0) {
        row->hold = HOLD_BACKOFF;
    } else if (row->ready > 0 && row->unacked >= groups->concurrency) {
        row->hold = HOLD_CONCURRENCY;
    } else if (row->ready > 0 && candidate->stamp > groups_horizon(groups)) {
        row->hold = HOLD_RATE;
    }
}

static void report(struct backlog *backlog, struct group_listing *listing) {
    struct group_page page = {listing->rows, listing->count - listing->start, listing->total};
    for (size_t i = 0; i < page.count; i++) {
        const struct candidate *candidate = &listing->candidates[listing->start + i];
        if (group_id_is_none(candidate->id))
            listing->rows[i] = plain_row(backlog);
        else
            complete_row(backlog->groups, candidate, &listing->rows[i]);
    }
    listing->done(listing->context, &page);
}

static struct slice *slice_new(struct backlog *backlog, struct group_listing *listing);

static void finish_slice(struct backlog_read *base) {
    struct group_listing *listing = CONTAINER_OF(base, struct slice, base)->listing;
    if (listing->done != NULL && backlog_read_is_void(base)) {
        listing->done(listing->context, NULL);
    } else if (listing->done != NULL && listing->has_all) {
        report(base->backlog, listing);
    } else if (listing->done != NULL) {
        backlog_start_read(&slice_new(base->backlog, listing)->base);
        return;
    }
    free(listing->paused);
    free(listing->candidates);
    free(listing->rows);
    free(listing);
}

static struct slice *slice_new(struct backlog *backlog, struct group_listing *listing) {
    struct slice *slice = must_malloc(sizeof *slice);
    *slice = (struct slice){
        .base = {.read.job.run = run_slice, .backlog = backlog, .done = finish_slice},
        .listing = listing};
    return slice;
}

struct group_listing *
group_listing_start(struct backlog *backlog, size_t start, size_t end,
                    void (*done)(void *context, const struct group_page *page), void *context) {
    const struct groups *groups = backlog->groups;
    struct group_listing *listing = must_malloc(sizeof *listing);
    *listing = (struct group_listing){.index = {backlog->id, .spilled = !backlog->stored},
                                      .start = start,
                                      .end = end,
                                      .done = done,
                                      .context = context};
    if (groups != NULL) {
        listing->index = groups->index;
        listing->paused = must_calloc(groups->paused_count + 1, sizeof *listing->paused);
        for (size_t i = groups->is_plain_paused; i < groups->paused_count; i++)
            listing->paused[listing->paused_count++] = groups->paused[i];
    }
    struct group_row plain = plain_row(backlog);
    if (plain.ready + plain.unacked > 0 || plain.hold != HOLD_NONE)
        add(listing, (struct candidate){.count = plain.ready + plain.unacked});
    struct slice *slice = slice_new(backlog, listing);
    slice->base.read.after_batch = commit_covering_batch(backlog->all->committer);
    backlog_start_read(&slice->base);
    return listing;
}

void group_listing_cancel(struct group_listing *listing) {
    listing->done = NULL;
}
