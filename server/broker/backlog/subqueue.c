/* A subqueue's order. */
#include "server/broker/backlog/history.h"
#include "server/broker/backlog/internal.h"

static void reset_delays(struct subqueue *subqueue, uint64_t schedule, uint64_t next_due) {
    *subqueue->delays = (struct delays){
        .schedule = schedule != 0 ? schedule : commit_new_id(committer_of(subqueue)),
        .next_due = next_due,
        .open_due = UINT64_MAX,
        .sealed_due = UINT64_MAX,
    };
}

static void insert_by_number(struct backlog *backlog, struct subqueue *subqueue) {
    backlog->subqueues = must_realloc((void *)backlog->subqueues,
                                      (backlog->subqueue_count + 1) * sizeof(struct subqueue *));
    size_t at = backlog->subqueue_count++;
    for (; at > 0 && backlog->subqueues[at - 1]->number < subqueue->number; at--)
        backlog->subqueues[at] = backlog->subqueues[at - 1];
    backlog->subqueues[at] = subqueue;
}

static void restore_order(struct subqueue *subqueue, const struct subqueue_record *record) {
    subqueue->ordered_end = record->next_sequence;
    subqueue->ordered_from = record->next_sequence - record->ordered_count;
    subqueue->last_id = (uint64_t)store_boot(commit_store(committer_of(subqueue))) << 32;
}

/* Delayed messages do not lie in the order of their sequence numbers. */
static void note_order(struct subqueue *subqueue, uint64_t sequence, uint64_t id) {
    if (subqueue->delays != NULL)
        return;
    if (id <= subqueue->last_id || sequence != subqueue->ordered_end)
        subqueue->ordered_from = sequence;
    subqueue->ordered_end = sequence + 1;
    subqueue->last_id = id;
}

struct subqueue *subqueue_restore(struct backlog *backlog, uint16_t number,
                                  const struct subqueue_record *record) {
    struct subqueue *subqueue = must_malloc(sizeof *subqueue);
    struct tally stored = {record->count, record->bytes};
    *subqueue = (struct subqueue){
        .backlog = backlog,
        .number = number,
        .next_sequence = record->next_sequence,
        .sealed_next = record->next_sequence,
        .committed_next = record->next_sequence,
        .cold_from = stored.count > 0 ? 0 : record->next_sequence,
        .cold = stored,
        .cold_durable = stored,
        .durable = stored,
        .needs_record = stored.count > 0,
        .oldest_at = record->oldest_at,
        .may_expire = record->may_expire,
        .watermark.redelivered_below = record->redelivered_below,
    };
    if (record->undated_end > 0 && stored.count > 0) {
        subqueue->undated_end = record->undated_end;
        subqueue->undated_ttl_ms = record->undated_ttl_ms != TTL_UNDECIDED
                                       ? record->undated_ttl_ms
                                       : backlog->settings.message_ttl_ms;
        subqueue->may_expire |= subqueue->undated_ttl_ms != MESSAGE_NEVER_EXPIRES;
    }
    restore_order(subqueue, record);
    if (record->oldest_is_stale)
        subqueue_forget_oldest(subqueue);
    subqueue_count_queued(subqueue, stored, true);
    backlog->may_expire |= subqueue->may_expire;
    if (number == SUBQUEUE_DELAYED) {
        backlog->delayed = subqueue;
        subqueue->delays = must_malloc(sizeof *subqueue->delays);
        reset_delays(subqueue, record->schedule, stored.count > 0 ? 0 : UINT64_MAX);
    } else if (number == SUBQUEUE_PARKED) {
        backlog->parked = subqueue;
    } else if (number == SUBQUEUE_WAITING) {
        backlog->waiting = subqueue;
    } else {
        insert_by_number(backlog, subqueue);
    }
    if (subqueue_is_grouped(number))
        group_hooks_of(subqueue)->add_subqueue(subqueue);
    return subqueue;
}

struct subqueue *subqueue_get(struct backlog *backlog, uint16_t number) {
    struct subqueue *subqueue = number == SUBQUEUE_DELAYED   ? backlog->delayed
                                : number == SUBQUEUE_PARKED  ? backlog->parked
                                : number == SUBQUEUE_WAITING ? backlog->waiting
                                                             : NULL;
    for (size_t i = 0; subqueue == NULL && i < backlog->subqueue_count; i++)
        if (backlog->subqueues[i]->number == number)
            subqueue = backlog->subqueues[i];
    return subqueue != NULL ? subqueue
                            : subqueue_restore(backlog, number, &(struct subqueue_record){0});
}

void subqueue_clear(struct subqueue *subqueue) {
    entry_heap_free(&subqueue->returned);
    ring_free(&subqueue->head);
    watermark_deactivate(subqueue);
}

uint16_t subqueue_number_of(const struct subqueue *subqueue) {
    return subqueue->number;
}

static void append_to_head(struct subqueue *subqueue, uint64_t sequence,
                           const struct arrival *arrival) {
    struct entry *entry = entry_arrive(subqueue, sequence, arrival);
    if (arrival->durable || is_staged(arrival->message))
        entry_write(entry);
    ring_push(&subqueue->head, entry);
    subqueue->cold_from = sequence + 1;
}

struct change *subqueue_append_cold(struct subqueue *subqueue, uint64_t sequence,
                                    const struct arrival *arrival) {
    struct tally one = {1, arrival->message->body.size};
    struct change *change = subqueue_add_change(subqueue, sequence);
    subqueue_record_append(subqueue, change, arrival);
    tally_add(&subqueue->cold, one);
    if (arrival->durable)
        tally_add(&subqueue->cold_durable, one);
    return change;
}

void subqueue_append(struct subqueue *subqueue, const struct arrival *arrival, uint64_t due_at) {
    struct backlog *backlog = subqueue->backlog;
    const struct message *message = arrival->message;
    struct tally one = {1, message->body.size};
    uint64_t sequence = subqueue->next_sequence;
    if (subqueue_is_grouped(subqueue->number)) {
        group_hooks_of(subqueue)->append(subqueue, sequence, arrival);
    } else if (head_admits(subqueue, arrival)) {
        append_to_head(subqueue, sequence, arrival);
    } else {
        struct change *change = subqueue_append_cold(subqueue, sequence, arrival);
        change->time = due_at;
        if (arrival->terms.blocks_group)
            group_hooks_of(subqueue)->note_backoff(backlog, arrival->terms.group, change);
    }
    subqueue->next_sequence++;
    note_order(subqueue, sequence, message->id);
    if (subqueue->queued.count == 0) {
        subqueue->oldest_at = message->enqueued_at;
        subqueue->unexpired_until = 0;
        subqueue->may_expire = subqueue->may_expire && subqueue->held > 0;
    }
    if (message->expiration_ms != MESSAGE_NEVER_EXPIRES || arrival->terms.deadline != 0)
        subqueue->may_expire = backlog->may_expire = true;
    subqueue_count_queued(subqueue, one, true);
    if (arrival->durable)
        tally_add(&subqueue->durable, one);
    if (arrival->has_key)
        dedup_claim(subqueue, arrival->key, sequence);
    if (arrival->after_commit)
        backlog_note_move(
            backlog, commit_open(backlog->all->committer)->number,
            subqueue->delays != NULL
                ? due_at
                : expiry_of(message->enqueued_at, message->expiration_ms, arrival->terms.deadline));
    backlog_wake(backlog);
}

struct entry *subqueue_first(struct subqueue *subqueue) {
    if (subqueue->returned.count > 0)
        return fetch_first_of(&subqueue->returned);
    if (subqueue->head.count == 0)
        head_fill(subqueue);
    return subqueue_peek(subqueue);
}

uint64_t subqueue_next_new_id(const struct subqueue *subqueue) {
    return subqueue->head.count > 0 ? ring_at(&subqueue->head, 0)->message->id : 0;
}

void subqueue_pop(struct entry *first) {
    struct subqueue *subqueue = first->subqueue;
    subqueue_count_queued(subqueue, (struct tally){1, first->size}, false);
    subqueue->cache.used_us = subqueue->backlog->all->clock->now_us;
    if (entry_is(first, ENTRY_GROUPED)) {
        group_hooks_of(subqueue)->pop(first);
        return;
    }
    if (subqueue->returned.count > 0)
        entry_heap_pop(&subqueue->returned);
    else
        ring_pop_first(&subqueue->head);
    subqueue->oldest_at = first->enqueued_at;
    subqueue->unexpired_until = 0;
    if (subqueue->cold_from < subqueue->next_sequence)
        head_read_ahead(subqueue);
    if (subqueue->queued.count > 0 && subqueue_peek(subqueue) == NULL)
        subqueue_forget_oldest(subqueue);
}

void subqueue_put_back(struct entry *entry) {
    struct subqueue *subqueue = entry->subqueue;
    if (entry_is(entry, ENTRY_GROUPED))
        group_hooks_of(entry->subqueue)->put_back(entry);
    else
        entry_heap_push(&subqueue->returned, entry);
    subqueue_count_queued(subqueue, (struct tally){1, entry->size}, true);
    subqueue->unexpired_until = 0;
}

void subqueue_purge_entry(struct entry *entry) {
    if (entry_is(entry, ENTRY_ENDED)) {
        entry_free(entry);
        return;
    }
    subqueue_count_queued(entry->subqueue, (struct tally){1, entry->size}, false);
    history_add_entry(entry, (struct finish){.outcome = FINISH_PURGED});
    entry_end(entry, ENDING_DROPPED);
    entry_free(entry);
}

void subqueue_purge_range(struct subqueue *subqueue, uint64_t from, uint64_t to) {
    struct command command = {.kind = COMMAND_DROP_RANGE,
                              .subqueue = subqueue_id(subqueue),
                              .from = from,
                              .to = to,
                              .purged_at = history_note_purge(subqueue->backlog)};
    commit_add_command(committer_of(subqueue), &command);
    command.spilled = true;
    commit_add_command(committer_of(subqueue), &command);
}

void subqueue_end_purge(struct subqueue *subqueue) {
    subqueue_enlist(subqueue);
    subqueue->needs_record = true;
    subqueue->cache.version++;
    subqueue->backlog->purge_batch = subqueue->batch;
    subqueue_close_cold(subqueue);
}

bool subqueue_prepare_purge(struct subqueue *subqueue) {
    struct heap *returned = &subqueue->returned;
    while (returned->count > BULK_THRESHOLD && commit_take_bulk_step(committer_of(subqueue)))
        subqueue_purge_entry(heap_remove(returned, returned->count - 1, NULL));
    return returned->count <= BULK_THRESHOLD;
}

static void purge_cold(struct subqueue *subqueue) {
    if (subqueue->delays != NULL) {
        commit_add_command(committer_of(subqueue),
                           &(struct command){.kind = COMMAND_DROP_SCHEDULE,
                                             .subqueue = subqueue_id(subqueue),
                                             .id = subqueue->delays->schedule,
                                             .purged_at = history_note_purge(subqueue->backlog)});
        reset_delays(subqueue, 0, UINT64_MAX);
        subqueue->batch = 0; /* Its part in the open batch is under the old schedule. */
    } else {
        subqueue_purge_range(subqueue, subqueue->cold_from, subqueue->next_sequence);
    }
    subqueue_end_purge(subqueue);
}

void subqueue_purge(struct subqueue *subqueue) {
    while (subqueue->returned.count > 0)
        subqueue_purge_entry(entry_heap_pop(&subqueue->returned));
    while (subqueue->head.count > 0)
        subqueue_purge_entry(ring_pop_first(&subqueue->head));
    if (subqueue->cold.count > 0)
        purge_cold(subqueue);
}

void subqueue_seal(struct subqueue *subqueue, struct batch_subqueue *part) {
    subqueue->sealed_next = subqueue->next_sequence;
    if (subqueue->delays != NULL) {
        subqueue->delays->sealed_due = subqueue->delays->open_due;
        subqueue->delays->open_due = UINT64_MAX;
        subqueue->delays->scattered = subqueue->delays->indexed = 0;
    }
    /* A subqueue that was empty and is again needs no write, whatever has passed through it. */
    part->has_record =
        subqueue->backlog->stored && (subqueue->needs_record || subqueue->durable.count > 0);
    subqueue->needs_record = subqueue->durable.count > 0;
    if (subqueue->durable.count == 0)
        subqueue->undated_end = 0;
    part->record = (struct subqueue_record){
        .next_sequence = subqueue->next_sequence,
        .watermark = watermark_seal(subqueue),
        .redelivered_below = subqueue->watermark.redelivered_below,
        .count = subqueue->durable.count,
        .bytes = subqueue->durable.bytes,
        .unacked = subqueue->durable_held,
        .oldest_at = subqueue_oldest_at(subqueue),
        .schedule = part->schedule,
        .boot = store_boot(commit_store(committer_of(subqueue))),
        .may_expire = subqueue->may_expire,
        .oldest_is_stale = subqueue->oldest_is_stale,
        .undated_end = subqueue->undated_end,
        .undated_ttl_ms = subqueue->undated_ttl_ms,
        .ordered_count = subqueue->ordered_end == subqueue->next_sequence
                             ? subqueue->ordered_end - subqueue->ordered_from
                             : 0,
    };
}

void subqueue_committed(struct subqueue *subqueue, uint64_t batch) {
    struct delays *delays = subqueue->delays;
    subqueue->committed_next = subqueue->sealed_next;
    watermark_committed(subqueue, batch);
    if (subqueue->backlog->groups != NULL)
        group_hooks_of(subqueue)->committed(subqueue->backlog->groups, batch);
    if (delays != NULL) {
        delays->next_due = min_u64(delays->next_due, delays->sealed_due);
        delays->sealed_due = UINT64_MAX;
    }
    backlog_wake(subqueue->backlog);
}
