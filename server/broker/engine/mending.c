#include "server/broker/engine/mending.h"

#include <stdlib.h>

#include "server/broker/engine/engine.h"
#include "server/broker/engine/rewrite.h"

static void each_holding(struct queue *queue, void (*visit)(struct holding *holding, void *context),
                         void *context) {
    if (queue->unacked.count == 0)
        return;
    struct channel *channel;
    LIST_FOREACH (channel, &queue->broker->channels, link) {
        for (size_t i = channel->ledger.first; i < channel->ledger.end; i++) {
            struct holding *holding = &channel->ledger.items[i];
            if (holding->entry != NULL && holding->entry->subqueue->queue == queue &&
                !holding_is_void(holding))
                visit(holding, context);
        }
    }
}

static void write_holding(struct holding *holding, void *context) {
    (void)context;
    bodies_write(holding);
}

void mending_write_all(struct queue *queue) {
    for (size_t i = 0; i < queue->subqueue_count; i++) {
        struct subqueue *subqueue = queue->subqueues[i];
        for (size_t j = 0; j < subqueue->returned.count; j++)
            entry_write(entry_heap_at(&subqueue->returned, j));
        for (size_t j = 0; j < subqueue->head.count; j++)
            entry_write(ring_at(&subqueue->head, j));
    }
    for (size_t i = 0; i < queue->leaving.count; i++)
        entry_write(entry_heap_at(&queue->leaving, i));
    each_holding(queue, write_holding, NULL);
}

bool mending_picks(const struct repair_request *request, struct amqp_bytes queue_name,
                   const struct stored_message *found) {
    if (!filter_matches(&request->filter, found))
        return false;
    if (request->action != REPAIR_REDRIVE || found->state == MESSAGE_PARKED)
        return true;
    /* One that died in this very queue is home already. */
    struct amqp_bytes home = rewrite_last_queue(found->message);
    return home.size > 0 && !bytes_equal(home, queue_name);
}

/* The matches of one slice, and the entries of those that were delivered once. */
struct matches {
    struct subqueue *subqueue;
    const struct stored_message *found;
    size_t count;
    struct located {
        struct entry *entry;
        bool is_waiting;
    } * located;
};

static int by_sequence(const void *sequence, const void *found) {
    uint64_t wanted = *(const uint64_t *)sequence;
    uint64_t other = ((const struct stored_message *)found)->place.sequence;
    return (wanted > other) - (wanted < other);
}

static void locate(struct matches *matches, struct entry *entry, bool is_waiting) {
    if (entry->subqueue != matches->subqueue)
        return;
    const struct stored_message *found =
        bsearch(&entry->sequence, matches->found, matches->count, sizeof *found, by_sequence);
    if (found != NULL)
        matches->located[found - matches->found] = (struct located){entry, is_waiting};
}

static void locate_holding(struct holding *holding, void *matches) {
    locate(matches, holding->entry, false);
}

static void locate_all(struct matches *matches) {
    struct subqueue *subqueue = matches->subqueue;
    struct queue *queue = subqueue->queue;
    for (size_t i = 0; i < subqueue->returned.count; i++)
        locate(matches, entry_heap_at(&subqueue->returned, i), true);
    for (size_t i = 0; i < queue->leaving.count; i++)
        locate(matches, entry_heap_at(&queue->leaving, i), false);
    each_holding(queue, locate_holding, matches);
}

static bool is_cold(const struct subqueue *subqueue, const struct stored_message *found) {
    return subqueue->schedule != NULL ? found->place.due_at > subqueue->schedule->horizon
                                      : found->place.sequence >= subqueue->cold_from;
}

/* The caller releases the message. */
static struct arrival take(struct subqueue *subqueue, const struct stored_message *found,
                           struct located located) {
    struct entry *entry = located.entry;
    if (entry == NULL) {
        message_retain(found->message);
        return subqueue_take_stored(subqueue, found);
    }
    if (entry_is(entry, ENTRY_HELD))
        entry_unhold(entry);
    if (located.is_waiting)
        subqueue_count_waiting(subqueue, (struct tally){1, entry->size}, false);
    entry_keep_message(entry, message_retain(found->message));
    struct arrival arrival = entry_depart(entry);
    entry_keep_message(entry, NULL);
    return arrival;
}

static bool is_unparked(const struct repair_request *request, const struct subqueue *subqueue) {
    return request->action == REPAIR_REDRIVE && subqueue->number == SUBQUEUE_PARKED;
}

/* NULL if the message has nowhere to go without a loss. */
static struct queue *destination(const struct repair_request *request,
                                 const struct subqueue *subqueue, struct message *message) {
    struct queue *queue = subqueue->queue;
    if (is_unparked(request, subqueue))
        return queue_overflows(queue, (struct tally){1, message->body.size}) ? NULL : queue;
    struct queue *target = vhost_queue_named(
        queue->identity->vhost,
        request->action == REPAIR_MOVE ? request->target : rewrite_last_queue(message));
    return target != NULL && queue_has_place(target, message) ? target : NULL;
}

static void put(const struct repair_request *request, const struct subqueue *source,
                struct queue *target, struct arrival arrival) {
    struct message_parts parts = message_parts_of(arrival.message);
    bool is_revived = request->action == REPAIR_REDRIVE && !is_unparked(request, source);
    arrival.message =
        is_revived ? rewrite_revived(arrival.message) : message_derive(arrival.message, &parts);
    arrival.message->enqueued_at = target->broker->now;
    arrival.returns = 0;
    if (target == source->queue) {
        subqueue_append(queue_subqueue_for(target, arrival.message, false), &arrival);
    } else {
        /* Its copy from a fanout, with the same id, may be there already. */
        arrival.message->id = broker_new_id(target->broker);
        queue_accept(target, arrival, &(struct spread){0});
    }
    message_release(arrival.message);
}

static void mend(const struct repair_request *request, struct subqueue *subqueue,
                 const struct stored_message *found, struct located located,
                 struct repair_result *result) {
    bool is_held = located.entry != NULL && entry_is(located.entry, ENTRY_HELD);
    struct queue *target = NULL;
    result->matched++;
    if (request->action != REPAIR_REMOVE &&
        (is_held || (target = destination(request, subqueue, found->message)) == NULL)) {
        result->skipped++;
        return;
    }
    result->done++;
    if (request->dry_run)
        return;
    struct arrival arrival = take(subqueue, found, located);
    if (target != NULL)
        put(request, subqueue, target, arrival);
    message_release(arrival.message);
}

/* A read of the subqueue that begins before the commit would bring back what has gone. */
static void renew_reads(struct subqueue *subqueue) {
    journal_enlist(subqueue);
    subqueue->readable_after = subqueue->batch;
    subqueue->unexpired_until = 0;
    if (subqueue->schedule == NULL)
        subqueue->generation++;
    if (subqueue->cold.count == 0)
        window_close_cold(subqueue);
    entry_heap_sweep(&subqueue->returned);
    entry_heap_sweep(&subqueue->queue->leaving);
    queue_wake(subqueue->queue);
}

void mending_apply(const struct repair_request *request, struct subqueue *subqueue,
                   const struct stored_message *found, size_t count, struct repair_result *result) {
    /* Then each match is cold, or among those that were delivered, or gone. */
    while (subqueue->head.count > 0 &&
           ring_at(&subqueue->head, subqueue->head.count - 1)->sequence >= found[0].place.sequence)
        window_fold_last(subqueue);
    struct matches matches = {subqueue, found, count, must_calloc(count, sizeof *matches.located)};
    if (subqueue_delivers(subqueue) && !is_cold(subqueue, &found[0]))
        locate_all(&matches);
    uint64_t done_before = result->done;
    for (size_t i = 0; i < count; i++)
        if (is_cold(subqueue, &found[i]) || matches.located[i].entry != NULL)
            mend(request, subqueue, &found[i], matches.located[i], result);
    free(matches.located);
    if (result->done > done_before && !request->dry_run)
        renew_reads(subqueue);
}
