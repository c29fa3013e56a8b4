/* AMQP transactions. Publishes and verdicts are put by, and at the commit all join one batch. */
#include <inttypes.h>
#include <stdlib.h>

#include "server/broker/engine/engine.h"

enum { ALLOWANCE = 64 * 1024 }; /* what a transaction may hold, whatever the others do */

struct pending_publish {
    struct message *message;
    struct targets targets; /* retained */
    bool mandatory, is_staged;
};

struct pending_verdict {
    uint64_t tag;
    enum verdict verdict;
};

struct transaction {
    struct pending_publish *publishes;
    size_t publish_count, publish_capacity;
    struct pending_verdict *verdicts;
    size_t verdict_count, verdict_capacity;
    size_t settleable_count; /* the verdicts that are known to have the bodies that they need */
    uint64_t size;           /* in memory */
    uint64_t weight;         /* on disk */
};

bool channel_select_transactions(struct channel *channel, struct amqp_error *error) {
    if (channel->confirms.selected)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED, "cannot switch from confirm to tx mode");
    if (channel->transaction == NULL)
        channel->transaction = must_calloc(1, sizeof *channel->transaction);
    return true;
}

uint64_t transaction_size(const struct transaction *transaction) {
    return transaction->size;
}

bool transaction_has_room(const struct channel *channel, uint64_t size, struct amqp_error *error) {
    const struct transaction *transaction = channel->transaction;
    const struct broker *broker = channel->broker;
    uint64_t limit = broker->options.max_transaction_size;
    if (max_u64(transaction->size, transaction->weight) + size > limit)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                         "the transaction is larger than max-transaction-size (%" PRIu64 " bytes)",
                         limit);
    /* Waiting would not do: the others may be waiting too, and only a commit ends them. */
    uint64_t shared = max_u64(limit, broker->options.memory_limit);
    return transaction->size + size <= ALLOWANCE || broker->memory.transactions + size <= shared ||
           amqp_fail(error, AMQP_PRECONDITION_FAILED,
                     "the open transactions together are larger than memory-limit (%" PRIu64
                     " bytes)",
                     broker->options.memory_limit);
}

static void grow(struct channel *channel, uint64_t size) {
    channel->transaction->size += size;
    channel->broker->memory.transactions += size;
}

void transaction_add_publish(struct channel *channel, struct message *message, bool mandatory) {
    struct transaction *transaction = channel->transaction;
    struct intake *intake = &channel->intake;
    transaction->publishes =
        array_grow(transaction->publishes, transaction->publish_count,
                   &transaction->publish_capacity, sizeof *transaction->publishes);
    transaction->publishes[transaction->publish_count++] =
        (struct pending_publish){message, intake->targets, mandatory, intake->staged > 0};
    grow(channel, message_footprint(message) + sizeof(struct pending_publish) +
                      intake->targets.capacity * sizeof(struct target));
    transaction->weight += intake->staged > 0 ? intake->targets.count * BATCH_PAGE_WEIGHT
                                              : targets_weight(&intake->targets, message);
    intake->targets = (struct targets){0};
    intake->staged = 0;
}

bool transaction_add_verdict(struct channel *channel, struct holding *holding, enum verdict verdict,
                             struct amqp_error *error) {
    struct transaction *transaction = channel->transaction;
    struct entry *entry = holding->entry;
    bool needs_body =
        verdict == VERDICT_DISCARD && entry->subqueue->queue->settings.has_dead_letter_exchange;
    uint64_t size = sizeof(struct pending_verdict) + (needs_body ? entry->size : 0);
    if (!transaction_has_room(channel, size, error))
        return false;
    grow(channel, size);
    transaction->verdicts =
        array_grow(transaction->verdicts, transaction->verdict_count,
                   &transaction->verdict_capacity, sizeof *transaction->verdicts);
    transaction->verdicts[transaction->verdict_count++] =
        (struct pending_verdict){holding->tag, verdict};
    entry_set(entry, ENTRY_IN_TRANSACTION, true);
    return true;
}

static void clear(struct channel *channel) {
    struct transaction *transaction = channel->transaction;
    for (size_t i = 0; i < transaction->publish_count; i++) {
        struct pending_publish *publish = &transaction->publishes[i];
        if (publish->is_staged)
            body_unstage(channel->broker, publish->message);
        targets_release(&publish->targets);
        free(publish->targets.items);
        message_release(publish->message);
    }
    channel->broker->memory.transactions -= transaction->size;
    free(transaction->publishes);
    free(transaction->verdicts);
    *transaction = (struct transaction){0};
}

static bool check_selected(const struct channel *channel, struct amqp_error *error) {
    return channel->transaction != NULL ||
           amqp_fail(error, AMQP_PRECONDITION_FAILED, "channel is not transactional");
}

/* Adds up what each queue would get, or with `undo` forgets that. Returns one that would refuse. */
static const struct queue *plan(const struct transaction *transaction, bool undo) {
    const struct queue *full = NULL;
    for (size_t i = 0; i < transaction->publish_count; i++) {
        const struct pending_publish *publish = &transaction->publishes[i];
        for (size_t j = 0; j < publish->targets.count; j++) {
            struct queue *queue = target_queue(&publish->targets.items[j]);
            if (queue_is_deleted(queue) || queue->settings.overflow == OVERFLOW_DROP_HEAD)
                continue;
            tally_add(&queue->planned, (struct tally){1, publish->message->body.size});
            if (queue_overflows(queue, queue->planned))
                full = queue;
            if (undo)
                queue->planned = (struct tally){0};
        }
    }
    return full;
}

static bool is_ready(struct channel *channel) {
    struct transaction *transaction = channel->transaction;
    for (; transaction->settleable_count < transaction->verdict_count;
         transaction->settleable_count++) {
        const struct pending_verdict *pending =
            &transaction->verdicts[transaction->settleable_count];
        if (!holding_is_settleable(channel, ledger_find(&channel->ledger, pending->tag),
                                   pending->verdict, pending->tag))
            return false;
    }
    /* Acks alone go through an alarm, as they are what ends it. */
    return transaction->publish_count > 0 ? disk_admits(channel->broker, transaction->weight)
                                          : broker_has_room(channel->broker);
}

/* As in RabbitMQ, a full queue drops for the publishes before it takes anything back. The other
 * way round, a small requeued message would go along with a large one that made room enough. */
static void trim_before_requeues(struct channel *channel) {
    const struct transaction *transaction = channel->transaction;
    for (size_t i = 0; i < transaction->verdict_count; i++) {
        const struct pending_verdict *pending = &transaction->verdicts[i];
        if (pending->verdict == VERDICT_REJECT_REQUEUE || pending->verdict == VERDICT_NACK_REQUEUE)
            queue_trim_unless_wanted(
                ledger_find(&channel->ledger, pending->tag)->entry->subqueue->queue);
    }
}

enum outcome channel_commit(struct channel *channel, struct amqp_error *error) {
    struct transaction *transaction = channel->transaction;
    if (!check_selected(channel, error))
        return OUTCOME_FAILED;
    if (!is_ready(channel))
        return OUTCOME_LATER;
    const struct queue *full = plan(transaction, false);
    plan(transaction, true);
    if (full != NULL) {
        amqp_fail(error, AMQP_PRECONDITION_FAILED,
                  QUEUE_FORMAT " is full, so no part of the transaction was committed",
                  QUEUE_ARGS(full));
        return OUTCOME_FAILED;
    }
    for (size_t i = 0; i < transaction->verdict_count; i++)
        if (transaction->verdicts[i].verdict == VERDICT_ACK)
            holding_settle(channel, ledger_find(&channel->ledger, transaction->verdicts[i].tag),
                           VERDICT_ACK);
    for (size_t i = 0; i < transaction->publish_count; i++) {
        struct pending_publish *publish = &transaction->publishes[i];
        publish->message->enqueued_at = channel->broker->now;
        publish_to(channel, &publish->targets, publish->message, publish->mandatory);
    }
    if (transaction->publish_count > 0)
        trim_before_requeues(channel);
    /* These come last, as a message that they move could take the place that was planned. */
    for (size_t i = 0; i < transaction->verdict_count; i++)
        if (transaction->verdicts[i].verdict != VERDICT_ACK)
            holding_settle(channel, ledger_find(&channel->ledger, transaction->verdicts[i].tag),
                           transaction->verdicts[i].verdict);
    clear(channel);
    holdings_settled(channel);
    return OUTCOME_DONE;
}

bool channel_rollback(struct channel *channel, struct amqp_error *error) {
    if (!check_selected(channel, error))
        return false;
    const struct transaction *transaction = channel->transaction;
    for (size_t i = 0; i < transaction->verdict_count; i++) {
        uint64_t tag = transaction->verdicts[i].tag;
        entry_set(ledger_find(&channel->ledger, tag)->entry, ENTRY_IN_TRANSACTION, false);
        channel->bodies_from = min_u64(channel->bodies_from, tag);
    }
    clear(channel);
    return true;
}

void transaction_describe(const struct transaction *transaction, struct channel_info *info) {
    info->transactional = true;
    info->uncommitted_messages = transaction->publish_count;
    info->uncommitted_acks = transaction->verdict_count;
}

void transaction_close(struct channel *channel) {
    struct amqp_error not_selected;
    channel_rollback(channel, &not_selected);
    free(channel->transaction);
    channel->transaction = NULL;
}
