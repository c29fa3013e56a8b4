/* A subqueue's counts, which stand for its cold messages. */
#include "protocol/properties.h"
#include "server/broker/backlog/internal.h"

void subqueue_count_queued(struct subqueue *subqueue, struct tally tally, bool add) {
    struct tally *queued = &subqueue->queued;
    struct tally change = tally;
    if (!add)
        change = (struct tally){0 - min_u64(tally.count, queued->count),
                                0 - min_u64(tally.bytes, queued->bytes)};
    tally_add(queued, change);
    if (subqueue_delivers(subqueue))
        tally_add(&subqueue->backlog->ready, change);
}

struct entry *subqueue_peek(const struct subqueue *subqueue) {
    if (subqueue->returned.count > 0)
        return entry_heap_at(&subqueue->returned, 0);
    return subqueue->head.count > 0 ? ring_at(&subqueue->head, 0) : NULL;
}

uint64_t subqueue_oldest_at(struct subqueue *subqueue) {
    const struct entry *entry = subqueue_peek(subqueue);
    if (entry != NULL)
        subqueue->oldest_at = entry->enqueued_at;
    return subqueue->queued.count > 0 ? subqueue->oldest_at : 0;
}

void subqueue_forget_oldest(struct subqueue *subqueue) {
    if (subqueue_delivers(subqueue) && !subqueue_is_grouped(subqueue->number))
        subqueue->oldest_is_stale = subqueue->backlog->has_stale_age = true;
}

struct copy_terms subqueue_terms_of(const struct subqueue *subqueue,
                                    const struct stored_message *found) {
    struct copy_terms terms = found->terms;
    if (found->place.sequence < subqueue->undated_end && found->message != NULL)
        terms.deadline = deadline_of(found->message->enqueued_at, subqueue->undated_ttl_ms);
    return terms;
}

static struct tally tally_of(const struct stored_message *found) {
    return (struct tally){1, found->message != NULL ? found->message->body.size : 0};
}

/* Returns what the counts did not know of, as in a damaged store, so that it is added to them. */
static struct tally count_out(struct tally *cold, struct tally one) {
    struct tally unknown = one;
    tally_remove(&unknown, *cold);
    tally_remove(cold, one);
    return unknown;
}

void subqueue_count_out(struct subqueue *subqueue, const struct stored_message *found) {
    struct tally unknown = count_out(&subqueue->cold, tally_of(found));
    if (unknown.count + unknown.bytes > 0)
        subqueue_count_queued(subqueue, unknown, true);
    if (!found->place.spilled)
        tally_add(&subqueue->durable, count_out(&subqueue->cold_durable, tally_of(found)));
}

void subqueue_count_in(const struct entry *entry) {
    struct tally one = {1, entry->size};
    tally_add(&entry->subqueue->cold, one);
    if (entry_is(entry, ENTRY_DURABLE))
        tally_add(&entry->subqueue->cold_durable, one);
}

void subqueue_close_cold(struct subqueue *subqueue) {
    if (subqueue->cold.count + subqueue->cold.bytes > 0) {
        subqueue_count_queued(subqueue, subqueue->cold, false);
        tally_remove(&subqueue->durable, subqueue->cold_durable);
        subqueue_enlist(subqueue);
        backlog_wake(subqueue->backlog);
    }
    subqueue->cold = subqueue->cold_durable = (struct tally){0};
    subqueue->cold_from = subqueue->next_sequence;
}

struct arrival subqueue_take_cold(struct subqueue *subqueue, const struct stored_message *found) {
    struct change *change = subqueue_add_change(subqueue, found->place.sequence);
    change->time = found->place.due_at;
    change->flags = (uint16_t)(CHANGE_SETTLED | (found->place.spilled ? CHANGE_SPILLED : 0) |
                               (found->message == NULL ? CHANGE_SET_ASIDE : 0));
    if (subqueue_is_grouped(subqueue->number))
        group_hooks_of(subqueue)->note_cold_end(subqueue, found->terms.group, change);
    else if (found->terms.blocks_group)
        group_hooks_of(subqueue)->note_backoff(subqueue->backlog, found->terms.group, change);
    if (subqueue->delays != NULL) {
        bool is_indexed =
            found->message != NULL && properties_have(found->message->properties, AMQP_MESSAGE_ID);
        commit_edit(committer_of(subqueue))->weight +=
            is_indexed ? BATCH_PAGE_WEIGHT : BATCH_PAGE_WEIGHT / 4;
    }
    subqueue_count_out(subqueue, found);
    subqueue_count_queued(subqueue, tally_of(found), false);
    if (!found->place.spilled)
        tally_remove(&subqueue->durable, tally_of(found));
    if (found->has_key)
        dedup_release(subqueue->backlog, found->key, false);
    if (found->message == NULL)
        subqueue_report_damage(subqueue, found->place.sequence, found->damaged_id);
    return (struct arrival){
        .message = found->message,
        .durable = !found->place.spilled,
        .after_commit = true,
        .has_key = found->has_key,
        .key = found->key,
        .terms.deadline = subqueue_terms_of(subqueue, found).deadline,
        .terms.group = found->terms.group,
        .deliveries = (uint16_t)max_u64(found->deliveries, found->redelivered),
        .returns = (uint16_t)found->returns,
    };
}
