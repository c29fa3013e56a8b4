/* Acks, rejects and nacks. */
#include <inttypes.h>

#include "server/broker/engine/engine.h"

bool holding_is_settleable(struct channel *channel, const struct holding *holding,
                           enum verdict verdict, uint64_t last_tag) {
    const struct entry *entry = holding->entry;
    if (verdict != VERDICT_DISCARD || holding_is_void(holding) || entry_is(entry, ENTRY_DAMAGED) ||
        !entry->subqueue->queue->settings.has_dead_letter_exchange)
        return true;
    if (entry->message != NULL)
        return disk_admits_copies(channel->broker);
    bodies_fetch_held(channel, holding, last_tag);
    return false;
}

static void carry_out(struct channel *channel, struct entry *entry, enum verdict verdict) {
    entry_unhold(entry);
    switch (verdict) {
    case VERDICT_ACK:
        COUNT_MESSAGE(channel, entry->subqueue->queue, acked);
        entry_end(entry, ENDING_ACKED);
        entry_free(entry);
        break;
    case VERDICT_DISCARD:
        entry_die(entry, DEATH_REJECTED);
        break;
    case VERDICT_REJECT_REQUEUE:
        entry_give_back(entry, RETRY_FAILED);
        break;
    case VERDICT_NACK_REQUEUE:
        entry_give_back(entry, RETRY_RETURNED);
        break;
    }
}

void holding_settle(struct channel *channel, struct holding *holding, enum verdict verdict) {
    struct entry *entry = holding->entry;
    struct queue *queue = entry->subqueue->queue;
    if (holding_is_void(holding))
        entry_free(entry);
    else
        carry_out(channel, entry, verdict);
    consumer_settled(holding->consumer);
    ledger_remove(&channel->ledger, holding);
    queue_release(queue);
}

void holdings_give_back(struct channel *channel, enum verdict verdict) {
    struct ledger *ledger = &channel->ledger;
    for (size_t i = ledger->first; i < ledger->end; i++)
        if (ledger->items[i].entry != NULL &&
            !entry_is(ledger->items[i].entry, ENTRY_IN_TRANSACTION))
            holding_settle(channel, &ledger->items[i], verdict);
}

void holdings_settled(struct channel *channel) {
    ledger_trim(&channel->ledger);
    consumers_resume(channel);
    broker_work(channel->broker);
}

static enum outcome settle_one(struct channel *channel, struct holding *holding,
                               enum verdict verdict, uint64_t last_tag, struct amqp_error *error) {
    if (channel->transaction != NULL)
        return transaction_add_verdict(channel, holding, verdict, error) ? OUTCOME_DONE
                                                                         : OUTCOME_FAILED;
    if (!broker_has_room(channel->broker) ||
        !holding_is_settleable(channel, holding, verdict, last_tag))
        return OUTCOME_LATER;
    holding_settle(channel, holding, verdict);
    return OUTCOME_DONE;
}

enum outcome channel_settle(struct channel *channel, uint64_t tag, bool multiple,
                            enum verdict verdict, struct amqp_error *error) {
    struct ledger *ledger = &channel->ledger;
    size_t from = ledger->first;
    if (multiple && tag == 0) {
        tag = UINT64_MAX;
    } else {
        const struct holding *named = ledger_find(ledger, tag);
        if (named == NULL || entry_is(named->entry, ENTRY_IN_TRANSACTION)) {
            amqp_fail(error, AMQP_PRECONDITION_FAILED, "unknown delivery tag %" PRIu64, tag);
            return OUTCOME_FAILED;
        }
        if (!multiple)
            from = (size_t)(named - ledger->items);
    }
    enum outcome outcome = OUTCOME_DONE;
    for (size_t i = from; i < ledger->end && ledger->items[i].tag <= tag && outcome == OUTCOME_DONE;
         i++) {
        struct holding *holding = &ledger->items[i];
        if (holding->entry != NULL && !entry_is(holding->entry, ENTRY_IN_TRANSACTION))
            outcome = settle_one(channel, holding, verdict, tag, error);
    }
    /* A delivery now would come under "all" when the call is made again, unseen by the client. */
    channel->is_settling_all = outcome == OUTCOME_LATER && tag == UINT64_MAX;
    holdings_settled(channel);
    return outcome;
}

void channel_recover(struct channel *channel) {
    holdings_give_back(channel, VERDICT_NACK_REQUEUE);
    holdings_settled(channel);
}

void channel_abandon(struct channel *channel) {
    holdings_give_back(channel, VERDICT_REJECT_REQUEUE);
    holdings_settled(channel);
}
