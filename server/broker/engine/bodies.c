/* An unacked message keeps its body for a while, as most are settled soon. Past a budget the bodies
 * are left to the store, and read again for the few that come back or are dead-lettered. */
#include "server/broker/engine/engine.h"

enum { FETCH_COUNT_MAX = 512, FETCH_SIZE_MAX = 1 << 20 };

void bodies_write(struct holding *holding) {
    struct entry *entry = holding->entry;
    if (entry_is(entry, ENTRY_WRITTEN))
        return;
    entry_write(entry);
    entry_record_holder(entry, holding->consumer, holding->since);
}

static void drop_held_bodies(struct channel *channel) {
    struct ledger *ledger = &channel->ledger;
    for (size_t i = ledger_seek(ledger, channel->bodies_from); i < ledger->end; i++) {
        struct entry *entry = ledger->items[i].entry;
        if (entry == NULL || entry->message == NULL || entry_is(entry, ENTRY_IN_TRANSACTION))
            continue;
        if (!queue_is_deleted(entry->subqueue->queue)) {
            if (!entry_is(entry, ENTRY_WRITTEN) && channel->broker->alarms & ALARM_DISK)
                continue;
            bodies_write(&ledger->items[i]);
        }
        entry_keep_message(entry, NULL);
    }
    channel->bodies_from = channel->last_tag + 1;
    bodies_forget_channel(channel);
}

/* All go at once, so that those held for long cannot keep the budget from the rest. */
void bodies_note_delivery(struct channel *channel) {
    struct memory *memory = &channel->broker->memory;
    if (!channel->has_bodies)
        LIST_INSERT_HEAD(&memory->channels_with_bodies, channel, bodies_link);
    channel->has_bodies = true;
    if (memory->held <= memory->held_budget)
        return;
    while (!LIST_EMPTY(&memory->channels_with_bodies))
        drop_held_bodies(LIST_FIRST(&memory->channels_with_bodies));
}

void bodies_forget_channel(struct channel *channel) {
    if (channel->has_bodies)
        LIST_REMOVE(channel, bodies_link);
    channel->has_bodies = false;
}

struct fetch {
    struct read read;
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
    struct fetch *fetch = CONTAINER_OF(job, struct fetch, read.job);
    for (size_t i = 0; i < fetch->count; i++) {
        struct scan scan = {.subqueue = fetch->wanted[i].subqueue,
                            .with_spilled = true,
                            .sequence = fetch->wanted[i].sequence,
                            .sequence_end = fetch->wanted[i].sequence + 1};
        view_scan(view, &scan, keep_found, &fetch->read);
        if (fetch->read.count == i)
            read_keep(&fetch->read, &(struct stored_message){0});
    }
}

static void finish_fetch(struct read *read) {
    struct fetch *fetch = CONTAINER_OF(read, struct fetch, read);
    for (size_t i = 0; i < fetch->count; i++) {
        struct entry *entry = fetch->wanted[i].entry;
        struct message *message = i < read->count ? read->found[i].message : NULL;
        entry_set(entry, ENTRY_FETCHING, false);
        entry->subqueue->used_us = read->queue->broker->now_us;
        if (entry_is(entry, ENTRY_ABANDONED))
            entry_free(entry);
        else if (message == NULL)
            entry_set(entry, ENTRY_DAMAGED, true);
        else if (!entry_is(entry, ENTRY_ENDED))
            entry_keep_message(entry, message_retain(message));
    }
}

static struct fetch *fetch_new(struct queue *queue) {
    struct fetch *fetch = must_malloc(sizeof *fetch);
    fetch->read = (struct read){.job.run = run_fetch, .done = finish_fetch, .queue = queue};
    fetch->count = fetch->size = 0;
    return fetch;
}

/* Returns whether the fetch has room for more. */
static bool fetch_add(struct fetch *fetch, struct entry *entry) {
    struct broker *broker = fetch->read.queue->broker;
    if (entry->message != NULL || entry->subqueue->queue != fetch->read.queue ||
        entry_is(entry, ENTRY_FETCHING | ENTRY_DAMAGED | ENTRY_ENDED))
        return true;
    entry_set(entry, ENTRY_FETCHING, true);
    if (entry->operation >= broker->journal.committed_operations)
        fetch->read.after_batch = journal_ticket(broker);
    fetch->wanted[fetch->count].entry = entry;
    fetch->wanted[fetch->count].subqueue = subqueue_id(entry->subqueue);
    fetch->wanted[fetch->count].sequence = entry->sequence;
    fetch->size += entry->size;
    return ++fetch->count < FETCH_COUNT_MAX && fetch->size < FETCH_SIZE_MAX;
}

void bodies_fetch_heap(struct queue *queue, struct heap *heap) {
    if (entry_is(entry_heap_at(heap, 0), ENTRY_FETCHING))
        return;
    struct fetch *fetch = fetch_new(queue);
    struct entry *first[FETCH_COUNT_MAX];
    size_t count = 0;
    for (bool more = true; more && count < FETCH_COUNT_MAX && heap->count > 0; count++) {
        first[count] = entry_heap_pop(heap);
        more = fetch_add(fetch, first[count]) && !windows_are_crowded(queue->broker);
    }
    while (count > 0)
        entry_heap_push(heap, first[--count]);
    read_start(&fetch->read);
}

void bodies_fetch_held(struct channel *channel, const struct holding *first, uint64_t last_tag) {
    if (entry_is(first->entry, ENTRY_FETCHING))
        return;
    struct fetch *fetch = fetch_new(first->entry->subqueue->queue);
    const struct holding *end = channel->ledger.items + channel->ledger.end;
    for (const struct holding *holding = first;
         holding < end && holding->tag <= last_tag && holding - first < FETCH_COUNT_MAX; holding++)
        if (holding->entry != NULL && !fetch_add(fetch, holding->entry))
            break;
    read_start(&fetch->read);
}
