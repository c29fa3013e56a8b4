#include "server/broker/backlog/internal.h"

void subqueue_enlist(struct subqueue *subqueue) {
    struct backlogs *all = subqueue->backlog->all;
    uint64_t number = commit_open(all->committer)->number;
    if (subqueue->batch == number)
        return;
    subqueue->batch = number;
    subqueue->batch_slot =
        batch_add_subqueue(commit_edit(all->committer), subqueue_id(subqueue),
                           subqueue->delays != NULL ? subqueue->delays->schedule : 0);
    struct enlisted *enlisted = &all->enlisted[number % 2];
    enlisted->items = array_grow((void *)enlisted->items, enlisted->count, &enlisted->capacity,
                                 sizeof(struct subqueue *));
    enlisted->items[enlisted->count++] = subqueue;
    subqueue->backlog->references++;
}

struct change *subqueue_add_change(struct subqueue *subqueue, uint64_t sequence) {
    subqueue_enlist(subqueue);
    return batch_add_change(commit_edit(committer_of(subqueue)), subqueue->batch_slot, sequence);
}

void subqueue_record_append(struct subqueue *subqueue, struct change *change,
                            const struct arrival *arrival) {
    batch_append(commit_edit(committer_of(subqueue)), change, arrival->message,
                 is_staged(arrival->message));
    change->flags |=
        (uint16_t)((arrival->durable ? 0 : CHANGE_SPILLED) | (arrival->has_key ? CHANGE_KEYED : 0));
    change->key = arrival->key;
    change->terms = arrival->terms;
    change->deliveries = arrival->deliveries;
    change->returns = arrival->returns;
    subqueue->backlog->has_written = true;
}

void subqueue_report_damage(struct subqueue *subqueue, uint64_t sequence, uint64_t claimed_id) {
    struct backlog *backlog = subqueue->backlog;
    if (commit_yields_for_damage(committer_of(subqueue)))
        return;
    backlog->all->damaged++;
    backlog->events->damaged(backlog->queue, subqueue->number, sequence, claimed_id);
}
