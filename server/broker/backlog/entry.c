#include "server/broker/backlog/entry.h"

#include <stdlib.h>

#include "server/broker/backlog/internal.h"

#define DEADLINE_MASK ((UINT64_C(1) << 48) - 1)

bool entry_is(const struct entry *entry, enum entry_flag flags) {
    return (entry->flags & flags) != 0;
}

void *entry_queue(const struct entry *entry) {
    return entry->subqueue->backlog->queue;
}

uint16_t entry_subqueue_number(const struct entry *entry) {
    return entry->subqueue->number;
}

struct message *entry_message(const struct entry *entry) {
    return entry->message;
}

uint32_t entry_size(const struct entry *entry) {
    return entry->size;
}

uint16_t entry_returns(const struct entry *entry) {
    return entry->returns;
}

uint64_t entry_expires_at(const struct entry *entry) {
    return expiry_of(entry->enqueued_at, entry->message->expiration_ms, entry->deadline);
}

static uint16_t count_up(uint16_t count) {
    return (uint16_t)(count + (count < UINT16_MAX));
}

static void charge(struct entry *entry, bool add) {
    if (entry->message == NULL)
        return;
    struct subqueue *subqueue = entry->subqueue;
    struct backlogs *all = subqueue->backlog->all;
    uint64_t size = message_footprint(entry->message);
    uint64_t change = add ? size : 0 - size;
    if (entry_is(entry, ENTRY_HELD)) {
        all->memory.held += change;
        return;
    }
    all->memory.heads += change;
    subqueue->cache.memory += change;
    if (!subqueue->cache.is_resident)
        LIST_INSERT_HEAD(&all->resident, subqueue, resident_link);
    subqueue->cache.is_resident = true;
}

struct entry *entry_new(struct subqueue *subqueue, uint64_t sequence,
                        const struct arrival *arrival) {
    bool is_grouped = subqueue_is_grouped(subqueue->number);
    struct entry *entry = must_malloc(sizeof *entry + (arrival->has_key ? sizeof *entry->key : 0) +
                                      (is_grouped ? sizeof(struct membership) : 0));
    *entry = (struct entry){
        .message = message_retain(arrival->message),
        .subqueue = subqueue,
        .sequence = sequence,
        .enqueued_at = arrival->message->enqueued_at,
        .size = (uint32_t)arrival->message->body.size,
        .deliveries = arrival->deliveries,
        .returns = arrival->returns,
        .deadline = arrival->terms.deadline & DEADLINE_MASK,
        .flags =
            (uint16_t)((arrival->durable ? ENTRY_DURABLE : 0) |
                       (arrival->has_key ? ENTRY_KEYED : 0) | (is_grouped ? ENTRY_GROUPED : 0) |
                       (arrival->deliveries > 0 ? ENTRY_REDELIVERED : 0)),
    };
    if (arrival->has_key)
        *entry->key = arrival->key;
    subqueue->backlog->all->memory.entries++;
    if (subqueue->backlog->index != NULL)
        entry_index_add(subqueue->backlog->index, entry);
    charge(entry, true);
    return entry;
}

void entry_keep_message(struct entry *entry, struct message *message) {
    charge(entry, false);
    message_release(entry->message);
    entry->message = message;
    charge(entry, true);
}

void entry_drop_body(struct entry *entry) {
    entry_keep_message(entry, NULL);
}

void entry_free(struct entry *entry) {
    if (entry->subqueue->backlog->index != NULL)
        entry_index_remove(entry->subqueue->backlog->index, entry);
    entry_drop_body(entry);
    if (entry_is(entry, ENTRY_FETCHING)) {
        entry_set(entry, ENTRY_ABANDONED, true);
        return;
    }
    entry->subqueue->backlog->all->memory.entries--;
    free(entry);
}

struct change *entry_open_change(struct entry *entry) {
    struct committer *committer = committer_of(entry->subqueue);
    const struct pending_batch *open = commit_open(committer);
    if (entry->change >= open->first_change)
        return &commit_edit(committer)->changes[entry->change - open->first_change];
    entry->change = open->first_change + open->batch.change_count;
    return subqueue_add_change(entry->subqueue, entry->sequence);
}

struct change *entry_record_state(struct entry *entry, unsigned state) {
    struct change *change = entry_open_change(entry);
    change->flags = (uint16_t)((change->flags & ~(unsigned)CHANGE_STATE) | state |
                               (entry_is(entry, ENTRY_DURABLE) ? 0 : CHANGE_SPILLED));
    change->deliveries = entry->deliveries;
    change->returns = entry->returns;
    return change;
}

static struct arrival arrival_of(const struct entry *entry) {
    struct arrival arrival = {
        .message = entry->message,
        .durable = entry_is(entry, ENTRY_DURABLE),
        .after_commit = true,
        .has_key = entry_is(entry, ENTRY_KEYED),
        .terms.deadline = entry->deadline,
        .deliveries = entry->deliveries,
        .returns = entry->returns,
    };
    if (arrival.has_key)
        arrival.key = *entry->key;
    if (entry_is(entry, ENTRY_GROUPED))
        arrival.terms.group = group_hooks_of(entry->subqueue)->entry_group(entry);
    if (arrival.deliveries == 0 && entry_is(entry, ENTRY_REDELIVERED))
        arrival.deliveries = 1;
    return arrival;
}

void entry_write(struct entry *entry) {
    if (entry_is(entry, ENTRY_WRITTEN))
        return;
    entry_set(entry, ENTRY_WRITTEN, true);
    struct arrival arrival = arrival_of(entry);
    subqueue_record_append(entry->subqueue, entry_open_change(entry), &arrival);
}

void entry_await_commit(struct entry *entry) {
    entry_set(entry, ENTRY_UNCOMMITTED, true);
    entry_open_change(entry);
}

struct entry *entry_arrive(struct subqueue *subqueue, uint64_t sequence,
                           const struct arrival *arrival) {
    const struct backlog *backlog = subqueue->backlog;
    struct entry *entry = entry_new(subqueue, sequence, arrival);
    if (entry_expires_at(entry) == deadline_of(0, 0))
        entry_set(entry, ENTRY_AWAITED, backlog->events->has_demand(backlog->queue));
    if (arrival->after_commit)
        entry_await_commit(entry);
    return entry;
}

bool entry_is_deliverable(struct entry *entry) {
    if (entry_is(entry, ENTRY_UNCOMMITTED)) {
        struct committer *committer = committer_of(entry->subqueue);
        if (!commit_has_change(committer, entry->change)) {
            commit_sync(committer);
            return false;
        }
        entry_set(entry, ENTRY_UNCOMMITTED, false);
    }
    return entry_is(entry, ENTRY_GROUPED) ? group_hooks_of(entry->subqueue)->allow(entry)
                                          : watermark_allows(entry);
}

void entry_note_delivery(const struct entry *entry) {
    if (entry_is(entry, ENTRY_GROUPED))
        group_hooks_of(entry->subqueue)->note_delivery(entry);
    else
        watermark_note_delivery(entry);
}

static void count_hold(struct entry *entry, bool held) {
    charge(entry, false);
    entry_set(entry, ENTRY_HELD, held);
    charge(entry, true);
    struct subqueue *subqueue = entry->subqueue;
    uint64_t change = held ? 1 : UINT64_MAX;
    subqueue->held += change;
    subqueue->durable_held += entry_is(entry, ENTRY_DURABLE) ? change : 0;
    subqueue->backlog->unacked.count += change;
    subqueue->backlog->all->unacked += change;
    subqueue->backlog->unacked.bytes += change * entry->size;
}

static void record_holder(struct entry *entry, struct holder_record *holder, uint64_t since) {
    struct committer *committer = committer_of(entry->subqueue);
    if (holder->batch != commit_open(committer)->number) {
        holder->batch = commit_open(committer)->number;
        holder->index = batch_add_holder(commit_edit(committer), holder->encoded);
    }
    struct change *change = entry_record_state(entry, CHANGE_HELD);
    change->holder = holder->index;
    change->time = since;
}

void entry_count_delivery(struct entry *entry) {
    entry->deliveries = count_up(entry->deliveries);
}

void entry_hold(struct entry *entry, struct holder_record *holder) {
    count_hold(entry, true);
    entry_count_delivery(entry);
    if (entry_is(entry, ENTRY_WRITTEN))
        record_holder(entry, holder, entry->subqueue->backlog->all->clock->now);
}

void entry_write_held(struct entry *entry, struct holder_record *holder, uint64_t since) {
    if (entry_is(entry, ENTRY_WRITTEN))
        return;
    entry_write(entry);
    record_holder(entry, holder, since);
}

void entry_unhold(struct entry *entry) {
    count_hold(entry, false);
}

void entry_record_return(struct entry *entry, bool counts) {
    if (counts)
        entry->returns = count_up(entry->returns);
    entry_set(entry, ENTRY_REDELIVERED, true);
    entry_set(entry, ENTRY_AWAITED, false);
    if (entry_is(entry, ENTRY_WRITTEN))
        entry_record_state(entry, CHANGE_RETURNED);
}

static void record_end(struct entry *entry, enum ending ending) {
    struct backlogs *all = entry->subqueue->backlog->all;
    struct change *change = entry_record_state(entry, CHANGE_SETTLED);
    if (ending == ENDING_DAMAGED)
        change->flags |= CHANGE_SET_ASIDE;
    if (entry_is(entry, ENTRY_GROUPED)) {
        group_hooks_of(entry->subqueue)->note_end(entry, change);
        change = entry_open_change(entry);
    }
    if (change->flags & CHANGE_APPEND) {
        commit_cancel(all->committer, change, is_staged(change->message));
        all->acked_before_written += ending == ENDING_ACKED;
    }
}

void entry_end(struct entry *entry, enum ending ending) {
    struct subqueue *subqueue = entry->subqueue;
    entry_set(entry, ENTRY_ENDED, true);
    if (entry_is(entry, ENTRY_WRITTEN))
        record_end(entry, ending);
    if (entry_is(entry, ENTRY_KEYED))
        dedup_release(subqueue->backlog, *entry->key, ending == ENDING_ACKED);
    if (ending == ENDING_DAMAGED)
        subqueue_report_damage(subqueue, entry->sequence, 0);
    if (entry_is(entry, ENTRY_DURABLE))
        tally_remove(&subqueue->durable, (struct tally){1, entry->size});
}

struct arrival entry_depart(struct entry *entry) {
    struct arrival arrival = arrival_of(entry);
    message_retain(arrival.message);
    entry_end(entry, ENDING_DROPPED);
    return arrival;
}
