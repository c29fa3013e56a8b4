/* Only the head of each subqueue is in memory, and all heads share one budget. */
#include "server/broker/backlog/internal.h"

enum {
    HEAD_IDLE = 64 * 1024, /* for a queue that nothing is taking messages from */
    HEAD_BUSY = 8 << 20,
    LOAD_SIZE_MIN = 16 * 1024,
    LOAD_SIZE_MAX = 1 << 20,
};

struct load {
    struct backlog_read base;
    struct subqueue *subqueue;
    struct scan scan;
    uint64_t version;
    size_t size;
};

static uint64_t head_size(const struct backlog *backlog) {
    return backlog->settings.is_busy || backlog->may_expire ? HEAD_BUSY : HEAD_IDLE;
}

static bool budget_allows(const struct subqueue *subqueue, uint64_t size) {
    const struct backlogs *all = subqueue->backlog->all;
    return all->memory.heads + all->memory.reading + size <= all->memory.head_budget;
}

bool head_has_room(const struct subqueue *subqueue, uint64_t size) {
    return budget_allows(subqueue, size) &&
           subqueue->cache.memory + size <= head_size(subqueue->backlog);
}

bool head_admits(const struct subqueue *subqueue, const struct arrival *arrival) {
    const struct backlog *backlog = subqueue->backlog;
    if (!subqueue_delivers(subqueue) || subqueue->cold_from < subqueue->next_sequence)
        return false;
    uint64_t size = message_footprint(arrival->message);
    if (arrival->durable ? head_has_room(subqueue, size) : budget_allows(subqueue, size))
        return true;
    return subqueue->queued.count == 0 && backlog->events->has_demand(backlog->queue);
}

struct entry *entry_load(struct subqueue *subqueue, const struct stored_message *found) {
    struct arrival arrival = {
        .message = found->message,
        .durable = !found->place.spilled,
        .has_key = found->has_key,
        .key = found->key,
        .terms = subqueue_terms_of(subqueue, found),
        .deliveries = (uint16_t)found->deliveries,
        .returns = (uint16_t)found->returns,
    };
    struct entry *entry = entry_new(subqueue, found->place.sequence, &arrival);
    entry->flags |= (uint16_t)(ENTRY_WRITTEN | (found->redelivered ? ENTRY_REDELIVERED : 0));
    subqueue_count_out(subqueue, found);
    return entry;
}

static bool keep_found(void *context, struct stored_message *found) {
    struct load *load = context;
    read_keep(&load->base.read, found);
    return load->base.read.bytes < load->size;
}

static void run_load(struct store_read *job, struct view *view) {
    struct load *load = CONTAINER_OF(job, struct load, base.read.job);
    view_scan(view, &load->scan, keep_found, load);
}

static void finish_load(struct backlog_read *base) {
    struct load *load = CONTAINER_OF(base, struct load, base);
    const struct read *read = &base->read;
    struct subqueue *subqueue = load->subqueue;
    struct backlogs *all = base->backlog->all;
    all->memory.reading -= load->size;
    subqueue->cache.is_loading = false;
    if (backlog_read_is_void(base) || load->version != subqueue->cache.version)
        return;
    for (size_t i = 0; i < read->count; i++) {
        if (read->found[i].message != NULL)
            ring_push(&subqueue->head, entry_load(subqueue, &read->found[i]));
        else
            subqueue_take_cold(subqueue, &read->found[i]);
    }
    subqueue->cache.used_us = all->clock->now_us;
    subqueue->cold_from = load->scan.finished ? load->scan.sequence_end : load->scan.sequence;
    if (subqueue->cold_from == subqueue->next_sequence)
        subqueue_close_cold(subqueue);
}

static void start_load(struct subqueue *subqueue, size_t size) {
    struct load *load = must_malloc(sizeof *load);
    *load = (struct load){
        .base = {.read.job.run = run_load, .backlog = subqueue->backlog, .done = finish_load},
        .subqueue = subqueue,
        .scan = {.subqueue = subqueue_id(subqueue),
                 .with_spilled = true,
                 .sequence = subqueue->cold_from,
                 .sequence_end = subqueue->committed_next},
        .version = subqueue->cache.version,
        .size = size,
    };
    subqueue->cache.is_loading = true;
    subqueue->backlog->all->memory.reading += size;
    backlog_start_read(&load->base);
}

struct entry *entry_load_change(struct subqueue *subqueue, const struct pending_batch *pending,
                                const struct change *change) {
    struct stored_message found = {
        .message = change->message,
        .place = {.sequence = change->sequence, .spilled = change->flags & CHANGE_SPILLED},
        .deliveries = change->deliveries,
        .returns = change->returns,
        .has_key = change->flags & CHANGE_KEYED,
        .key = change->key,
        .terms = change->terms,
    };
    struct entry *entry = entry_load(subqueue, &found);
    entry->change = pending->first_change + (uint64_t)(change - pending->batch.changes);
    /* Its change does not tell whether it was moved. */
    entry_set(entry, ENTRY_UNCOMMITTED, true);
    return entry;
}

void subqueue_each_append(struct subqueue *subqueue, append_visitor *visit) {
    struct committer *committer = committer_of(subqueue);
    const struct pending_batch *both[] = {commit_sealed(committer), commit_open(committer)};
    for (size_t which = both[0] == NULL; which < ARRAY_COUNT(both); which++) {
        const struct pending_batch *pending = both[which];
        const struct enlisted *enlisted = &subqueue->backlog->all->enlisted[pending->number % 2];
        for (size_t i = 0; i < pending->batch.change_count; i++) {
            const struct change *change = &pending->batch.changes[i];
            if (change->flags & CHANGE_APPEND && enlisted->items[change->subqueue] == subqueue)
                visit(subqueue, pending, change);
        }
    }
}

/* The last cold messages come straight from their batches. Waiting to read them would keep a
 * subqueue cold for as long as its publisher goes on. */
static void take_if_cold(struct subqueue *subqueue, const struct pending_batch *pending,
                         const struct change *change) {
    if (change->sequence >= subqueue->cold_from)
        ring_push(&subqueue->head, entry_load_change(subqueue, pending, change));
}

void head_fill(struct subqueue *subqueue) {
    struct committer *committer = committer_of(subqueue);
    struct head_cache *cache = &subqueue->cache;
    if (cache->is_loading)
        return;
    if (!commit_has_batch(committer, cache->readable_after)) {
        commit_sync(committer);
    } else if (subqueue->cold_from < subqueue->committed_next) {
        cache->load_size = min_u64(max_u64(2 * cache->load_size, LOAD_SIZE_MIN),
                                   min_u64(head_size(subqueue->backlog), LOAD_SIZE_MAX));
        start_load(subqueue, budget_allows(subqueue, cache->load_size) ? cache->load_size : 1);
    } else if (budget_allows(subqueue, subqueue->cold.bytes +
                                           subqueue->cold.count * sizeof(struct message))) {
        subqueue_each_append(subqueue, take_if_cold);
        subqueue_close_cold(subqueue);
    } else {
        commit_sync(committer);
    }
}

void head_read_ahead(struct subqueue *subqueue) {
    const struct head_cache *cache = &subqueue->cache;
    uint64_t low = min_u64(head_size(subqueue->backlog) / 2, 2 * cache->load_size + LOAD_SIZE_MIN);
    if (!cache->is_loading && cache->memory < low && budget_allows(subqueue, LOAD_SIZE_MAX))
        head_fill(subqueue);
}

void head_evict_last(struct subqueue *subqueue) {
    subqueue_oldest_at(subqueue);
    struct entry *entry = ring_pop_last(&subqueue->head);
    entry_write(entry);
    if (!commit_has_change(committer_of(subqueue), entry->change)) {
        subqueue_enlist(subqueue);
        subqueue->cache.readable_after = subqueue->batch;
    }
    subqueue_count_in(entry);
    subqueue->cold_from = entry->sequence;
    subqueue->cache.version++;
    entry_free(entry);
}

/* With a full disk, only what is written already can go. */
static bool may_evict(const struct entry *entry) {
    struct committer *committer = committer_of(entry->subqueue);
    return entry_is(entry, ENTRY_WRITTEN) || (!(commit_alarms(committer) & ALARM_DISK) &&
                                              commit_is_lighter_than(committer, BATCH_LIMIT));
}

/* A subqueue in use keeps its next message: one larger than the budget could never be delivered. */
static void shed(struct subqueue *subqueue, bool is_in_use) {
    if (subqueue_is_grouped(subqueue->number))
        group_hooks_of(subqueue)->shed(subqueue, is_in_use);
    subqueue->cache.load_size = 0;
    while (subqueue->head.count > (is_in_use && subqueue->returned.count == 0) &&
           may_evict(ring_at(&subqueue->head, subqueue->head.count - 1)))
        head_evict_last(subqueue);
    for (size_t i = is_in_use; i < subqueue->returned.count; i++) {
        struct entry *entry = entry_heap_at(&subqueue->returned, i);
        if (entry->message != NULL && may_evict(entry)) {
            entry_write(entry);
            entry_drop_body(entry);
        }
    }
}

bool heads_are_over_budget(const struct backlogs *backlogs) {
    return backlogs->memory.heads > backlogs->memory.head_budget / 4 * 3;
}

void heads_shed(struct backlogs *backlogs) {
    uint64_t budget = backlogs->memory.head_budget;
    struct subqueue *next =
        heads_are_over_budget(backlogs) ? LIST_FIRST(&backlogs->resident) : NULL;
    for (struct subqueue *subqueue;
         (subqueue = next) != NULL && backlogs->memory.heads > budget / 2;) {
        next = LIST_NEXT(subqueue, resident_link);
        bool is_in_use = subqueue->watermark.is_active ||
                         subqueue->cache.used_us + IDLE_US > backlogs->clock->now_us;
        if (!is_in_use || backlogs->memory.heads > 2 * budget)
            shed(subqueue, is_in_use);
        if (subqueue->cache.memory == 0) {
            LIST_REMOVE(subqueue, resident_link);
            subqueue->cache.is_resident = false;
        }
    }
}
