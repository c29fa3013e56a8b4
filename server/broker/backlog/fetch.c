/* Most messages are settled soon after their delivery. The bodies of the others are left to the
 * store, and read again for the few that come back or are dead-lettered. */
#include "server/broker/backlog/internal.h"

enum { FETCH_SIZE_MAX = 1 << 20 };

struct fetch {
    struct backlog_read base;
    size_t count, size;
    struct {
        struct entry *entry; /* the event thread's alone */
        struct subqueue_id subqueue;
        uint64_t sequence;
    } wanted[FETCH_COUNT_MAX];
};

static bool keep_found(void *context, struct stored_message *found) {
    read_keep(context, found);
    return false;
}

static void run_fetch(struct store_read *job, struct view *view) {
    struct fetch *fetch = CONTAINER_OF(job, struct fetch, base.read.job);
    struct read *read = &fetch->base.read;
    for (size_t i = 0; i < fetch->count; i++) {
        struct scan scan = {.subqueue = fetch->wanted[i].subqueue,
                            .with_spilled = true,
                            .sequence = fetch->wanted[i].sequence,
                            .sequence_end = fetch->wanted[i].sequence + 1};
        view_scan(view, &scan, keep_found, read);
        if (read->count == i)
            read_keep(read, &(struct stored_message){0});
    }
}

static void finish_fetch(struct backlog_read *base) {
    struct fetch *fetch = CONTAINER_OF(base, struct fetch, base);
    for (size_t i = 0; i < fetch->count; i++) {
        struct entry *entry = fetch->wanted[i].entry;
        struct message *message = i < base->read.count ? base->read.found[i].message : NULL;
        entry_set(entry, ENTRY_FETCHING, false);
        entry->subqueue->cache.used_us = base->backlog->all->clock->now_us;
        if (entry_is(entry, ENTRY_ABANDONED))
            entry_free(entry);
        else if (message == NULL)
            entry_set(entry, ENTRY_DAMAGED, true);
        else if (!entry_is(entry, ENTRY_ENDED))
            entry_keep_message(entry, message_retain(message));
    }
}

struct fetch *fetch_new(const struct entry *first) {
    if (entry_is(first, ENTRY_FETCHING))
        return NULL;
    struct fetch *fetch = must_malloc(sizeof *fetch);
    fetch->base = (struct backlog_read){
        .read.job.run = run_fetch, .backlog = first->subqueue->backlog, .done = finish_fetch};
    fetch->count = fetch->size = 0;
    return fetch;
}

bool fetch_add(struct fetch *fetch, struct entry *entry) {
    const struct committer *committer = committer_of(entry->subqueue);
    if (entry->message != NULL || entry->subqueue->backlog != fetch->base.backlog ||
        entry_is(entry, ENTRY_FETCHING | ENTRY_DAMAGED | ENTRY_ENDED))
        return true;
    entry_set(entry, ENTRY_FETCHING, true);
    if (!commit_has_change(committer, entry->change))
        fetch->base.read.after_batch = commit_covering_batch(committer);
    fetch->wanted[fetch->count].entry = entry;
    fetch->wanted[fetch->count].subqueue = subqueue_id(entry->subqueue);
    fetch->wanted[fetch->count].sequence = entry->sequence;
    fetch->size += entry->size;
    return ++fetch->count < FETCH_COUNT_MAX && fetch->size < FETCH_SIZE_MAX;
}

void fetch_start(struct fetch *fetch) {
    backlog_start_read(&fetch->base);
}

struct entry *fetch_first_of(struct heap *heap) {
    struct entry *entry = entry_heap_at(heap, 0);
    if (entry->message != NULL || entry_is(entry, ENTRY_DAMAGED))
        return entry;
    struct fetch *fetch = fetch_new(entry);
    if (fetch == NULL)
        return NULL;
    struct entry *first[FETCH_COUNT_MAX];
    size_t count = 0;
    for (bool more = true; more && count < FETCH_COUNT_MAX && heap->count > 0; count++) {
        first[count] = entry_heap_pop(heap);
        more = fetch_add(fetch, first[count]) && !heads_are_over_budget(fetch->base.backlog->all);
    }
    while (count > 0)
        entry_heap_push(heap, first[--count]);
    fetch_start(fetch);
    return NULL;
}
