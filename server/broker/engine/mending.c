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
            if (holding->entry != NULL && holding->entry->lane->queue == queue &&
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
    for (size_t i = 0; i < queue->lane_count; i++) {
        struct lane *lane = queue->lanes[i];
        for (size_t j = 0; j < lane->returned.count; j++)
            entry_write(lane->returned.items[j]);
        for (size_t j = 0; j < lane->head.count; j++)
            entry_write(ring_at(&lane->head, j));
    }
    for (size_t i = 0; i < queue->leaving.count; i++)
        entry_write(queue->leaving.items[i]);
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
    struct lane *lane;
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
    if (entry->lane != matches->lane)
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
    struct lane *lane = matches->lane;
    struct queue *queue = lane->queue;
    for (size_t i = 0; i < lane->returned.count; i++)
        locate(matches, lane->returned.items[i], true);
    for (size_t i = 0; i < queue->leaving.count; i++)
        locate(matches, queue->leaving.items[i], false);
    each_holding(queue, locate_holding, matches);
}

static bool is_cold(const struct lane *lane, const struct stored_message *found) {
    return lane->schedule != NULL ? found->place.due_at > lane->schedule->horizon
                                  : found->place.sequence >= lane->cold_from;
}

/* The caller releases the message. */
static struct arrival take(struct lane *lane, const struct stored_message *found,
                           struct located located) {
    struct entry *entry = located.entry;
    if (entry == NULL) {
        message_retain(found->message);
        return lane_take_stored(lane, found);
    }
    if (entry_is(entry, ENTRY_HELD))
        entry_unhold(entry);
    if (located.is_waiting)
        lane_count_waiting(lane, (struct tally){1, entry->size}, false);
    entry_keep_message(entry, message_retain(found->message));
    struct arrival arrival = entry_depart(entry);
    entry_keep_message(entry, NULL);
    return arrival;
}

static bool is_unparked(const struct repair_request *request, const struct lane *lane) {
    return request->action == REPAIR_REDRIVE && lane->number == LANE_PARKED;
}

/* NULL if the message has nowhere to go without a loss. */
static struct queue *destination(const struct repair_request *request, const struct lane *lane,
                                 struct message *message) {
    struct queue *queue = lane->queue;
    if (is_unparked(request, lane))
        return queue_overflows(queue, (struct tally){1, message->body.size}) ? NULL : queue;
    struct queue *target = vhost_queue_named(
        queue->identity->vhost,
        request->action == REPAIR_MOVE ? request->target : rewrite_last_queue(message));
    return target != NULL && queue_has_place(target, message) ? target : NULL;
}

static void put(const struct repair_request *request, const struct lane *source,
                struct queue *target, struct arrival arrival) {
    struct message_parts parts = message_parts_of(arrival.message);
    bool is_revived = request->action == REPAIR_REDRIVE && !is_unparked(request, source);
    arrival.message =
        is_revived ? rewrite_revived(arrival.message) : message_derive(arrival.message, &parts);
    arrival.message->enqueued_at = target->broker->now;
    arrival.returns = 0;
    if (target == source->queue) {
        lane_append(queue_lane_for(target, arrival.message, false), &arrival);
    } else {
        /* Its copy from a fanout, with the same id, may be there already. */
        arrival.message->id = broker_new_id(target->broker);
        queue_accept(target, arrival, &(struct spread){0});
    }
    message_release(arrival.message);
}

static void mend(const struct repair_request *request, struct lane *lane,
                 const struct stored_message *found, struct located located,
                 struct repair_result *result) {
    bool is_held = located.entry != NULL && entry_is(located.entry, ENTRY_HELD);
    struct queue *target = NULL;
    result->matched++;
    if (request->action != REPAIR_REMOVE &&
        (is_held || (target = destination(request, lane, found->message)) == NULL)) {
        result->skipped++;
        return;
    }
    result->done++;
    if (request->dry_run)
        return;
    struct arrival arrival = take(lane, found, located);
    if (target != NULL)
        put(request, lane, target, arrival);
    message_release(arrival.message);
}

/* A read of the lane that begins before the commit would bring back what has gone. */
static void renew_reads(struct lane *lane) {
    journal_enlist(lane);
    lane->readable_after = lane->batch;
    lane->unexpired_until = 0;
    if (lane->schedule == NULL)
        lane->generation++;
    if (lane->cold.count == 0)
        window_close_cold(lane);
    heap_sweep(&lane->returned);
    heap_sweep(&lane->queue->leaving);
    queue_wake(lane->queue);
}

void mending_apply(const struct repair_request *request, struct lane *lane,
                   const struct stored_message *found, size_t count, struct repair_result *result) {
    /* Then each match is cold, or among those that were delivered, or gone. */
    while (lane->head.count > 0 &&
           ring_at(&lane->head, lane->head.count - 1)->sequence >= found[0].place.sequence)
        window_fold_last(lane);
    struct matches matches = {lane, found, count, must_calloc(count, sizeof *matches.located)};
    if (lane_delivers(lane) && !is_cold(lane, &found[0]))
        locate_all(&matches);
    uint64_t done_before = result->done;
    for (size_t i = 0; i < count; i++)
        if (is_cold(lane, &found[i]) || matches.located[i].entry != NULL)
            mend(request, lane, &found[i], matches.located[i], result);
    free(matches.located);
    if (result->done > done_before && !request->dry_run)
        renew_reads(lane);
}
