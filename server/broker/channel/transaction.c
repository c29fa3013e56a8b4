/* AMQP transactions. Publishes and settlements are kept, and at the commit all join one batch. */
#include <inttypes.h>
#include <stdlib.h>

#include "server/broker/channel/internal.h"

enum { ALLOWANCE = 64 * 1024 }; /* what a transaction may hold, whatever the others do */

struct kept_publish {
    struct message *message;
    struct targets targets; /* retained */
    bool mandatory, is_staged;
};

struct kept_settlement {
    uint64_t tag;
    enum disposition disposition;
};

struct transaction {
    struct kept_publish *publishes;
    size_t publish_count, publish_capacity;
    struct kept_settlement *settlements;
    size_t settlement_count, settlement_capacity;
    size_t settleable_count; /* the settlements that are known to have the bodies that they need */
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
    const struct channels *all = channel->all;
    uint64_t limit = all->options->max_transaction_size;
    if (max_u64(transaction->size, transaction->weight) + size > limit)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                         "the transaction is larger than max-transaction-size (%" PRIu64 " bytes)",
                         limit);
    /* Waiting would not do: the others may be waiting too, and only a commit ends them. */
    uint64_t shared = max_u64(limit, all->options->memory_limit);
    return transaction->size + size <= ALLOWANCE || all->transaction_memory + size <= shared ||
           amqp_fail(error, AMQP_PRECONDITION_FAILED,
                     "the open transactions together are larger than memory-limit (%" PRIu64
                     " bytes)",
                     all->options->memory_limit);
}

static struct unacked *find(const struct channel *channel, uint64_t tag) {
    return unacked_table_find(&channel->unacked, tag);
}

static void grow(struct channel *channel, uint64_t size) {
    channel->transaction->size += size;
    channel->all->transaction_memory += size;
}

void transaction_add_publish(struct channel *channel, struct message *message, bool mandatory) {
    struct transaction *transaction = channel->transaction;
    struct pending_publish *pending = &channel->publish;
    transaction->publishes =
        array_grow(transaction->publishes, transaction->publish_count,
                   &transaction->publish_capacity, sizeof *transaction->publishes);
    transaction->publishes[transaction->publish_count++] =
        (struct kept_publish){message, pending->targets, mandatory, pending->staged > 0};
    grow(channel, message_footprint(message) + sizeof(struct kept_publish) +
                      pending->targets.capacity * sizeof(struct target));
    transaction->weight += pending->staged > 0 ? pending->targets.count * BATCH_PAGE_WEIGHT
                                               : targets_weight(&pending->targets, message);
    pending->targets = (struct targets){0};
    pending->staged = 0;
}

bool transaction_add_settlement(struct channel *channel, struct unacked *unacked,
                                enum disposition disposition, struct amqp_error *error) {
    struct transaction *transaction = channel->transaction;
    struct entry *entry = unacked->entry;
    bool needs_body = disposition == DISPOSITION_DISCARD &&
                      queue_settings(entry_queue(entry))->has_dead_letter_exchange;
    uint64_t size = sizeof(struct kept_settlement) + (needs_body ? entry_size(entry) : 0);
    if (!transaction_has_room(channel, size, error))
        return false;
    grow(channel, size);
    transaction->settlements =
        array_grow(transaction->settlements, transaction->settlement_count,
                   &transaction->settlement_capacity, sizeof *transaction->settlements);
    transaction->settlements[transaction->settlement_count++] =
        (struct kept_settlement){unacked->tag, disposition};
    unacked->in_transaction = true;
    return true;
}

static void clear(struct channel *channel) {
    struct transaction *transaction = channel->transaction;
    for (size_t i = 0; i < transaction->publish_count; i++) {
        struct kept_publish *publish = &transaction->publishes[i];
        if (publish->is_staged)
            body_unstage(channel->all, publish->message);
        targets_release(&publish->targets);
        free(publish->targets.items);
        message_release(publish->message);
    }
    channel->all->transaction_memory -= transaction->size;
    free(transaction->publishes);
    free(transaction->settlements);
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
        const struct kept_publish *publish = &transaction->publishes[i];
        for (size_t j = 0; j < publish->targets.count; j++) {
            struct queue *queue = publish->targets.items[j].queue;
            if (undo)
                queue_forget_plan(queue);
            else if (queue_plan(queue, publish->message->body.size))
                full = queue;
        }
    }
    return full;
}

static bool is_ready(struct channel *channel) {
    struct transaction *transaction = channel->transaction;
    for (; transaction->settleable_count < transaction->settlement_count;
         transaction->settleable_count++) {
        const struct kept_settlement *pending =
            &transaction->settlements[transaction->settleable_count];
        if (!unacked_can_settle(channel, find(channel, pending->tag), pending->disposition,
                                pending->tag))
            return false;
    }
    /* Acks alone go through an alarm, as they are what ends it. */
    return transaction->publish_count > 0
               ? disk_admits(channel->all->committer, transaction->weight)
               : commit_has_room(channel->all->committer);
}

/* As in RabbitMQ, a full queue drops for the publishes before it takes anything back. The other
 * way round, a small requeued message would go along with a large one that made room enough. */
static void trim_before_requeues(struct channel *channel) {
    const struct transaction *transaction = channel->transaction;
    for (size_t i = 0; i < transaction->settlement_count; i++) {
        const struct kept_settlement *pending = &transaction->settlements[i];
        if (pending->disposition == DISPOSITION_REJECT_REQUEUE ||
            pending->disposition == DISPOSITION_NACK_REQUEUE)
            queue_trim_unless_wanted(entry_queue(find(channel, pending->tag)->entry));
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
    if (full != NULL && queue_is_catching_up(full))
        return OUTCOME_LATER;
    if (full != NULL) {
        amqp_fail(error, AMQP_PRECONDITION_FAILED,
                  QUEUE_FORMAT " is full, so no part of the transaction was committed",
                  QUEUE_ARGS(queue_identity(full)));
        return OUTCOME_FAILED;
    }
    for (size_t i = 0; i < transaction->settlement_count; i++)
        if (transaction->settlements[i].disposition == DISPOSITION_ACK)
            unacked_settle(channel, find(channel, transaction->settlements[i].tag),
                           DISPOSITION_ACK);
    for (size_t i = 0; i < transaction->publish_count; i++) {
        struct kept_publish *publish = &transaction->publishes[i];
        publish->message->enqueued_at = channel->all->clock->now;
        publish_to(channel, &publish->targets, publish->message, publish->mandatory);
    }
    if (transaction->publish_count > 0)
        trim_before_requeues(channel);
    /* These come last, as a message that they move could take the place that was planned. */
    for (size_t i = 0; i < transaction->settlement_count; i++)
        if (transaction->settlements[i].disposition != DISPOSITION_ACK)
            unacked_settle(channel, find(channel, transaction->settlements[i].tag),
                           transaction->settlements[i].disposition);
    commit_require_proof(channel->all->committer);
    clear(channel);
    unacked_end_settling(channel);
    return OUTCOME_DONE;
}

bool channel_rollback(struct channel *channel, struct amqp_error *error) {
    if (!check_selected(channel, error))
        return false;
    const struct transaction *transaction = channel->transaction;
    for (size_t i = 0; i < transaction->settlement_count; i++) {
        uint64_t tag = transaction->settlements[i].tag;
        find(channel, tag)->in_transaction = false;
        channel->bodies_from = min_u64(channel->bodies_from, tag);
        channel->open_from = min_u64(channel->open_from, tag);
    }
    clear(channel);
    return true;
}

void transaction_describe(const struct transaction *transaction, struct channel_info *info) {
    info->transactional = true;
    info->uncommitted_messages = transaction->publish_count;
    info->uncommitted_acks = transaction->settlement_count;
}

void transaction_close(struct channel *channel) {
    struct amqp_error not_selected;
    channel_rollback(channel, &not_selected);
    free(channel->transaction);
    channel->transaction = NULL;
}
