/* A client's acks, rejects and nacks: which deliveries they name, and when they take effect. */
#include <inttypes.h>

#include "server/broker/channel/internal.h"

static enum outcome settle_one(struct channel *channel, struct unacked *unacked,
                               enum disposition disposition, uint64_t last_tag,
                               struct amqp_error *error) {
    if (channel->transaction != NULL)
        return transaction_add_settlement(channel, unacked, disposition, error) ? OUTCOME_DONE
                                                                                : OUTCOME_FAILED;
    if (!commit_has_room(channel->all->committer) ||
        !unacked_can_settle(channel, unacked, disposition, last_tag))
        return OUTCOME_LATER;
    unacked_settle(channel, unacked, disposition);
    return OUTCOME_DONE;
}

enum outcome channel_settle(struct channel *channel, uint64_t tag, bool multiple,
                            enum disposition disposition, struct amqp_error *error) {
    struct unacked_table *table = &channel->unacked;
    size_t from = multiple ? unacked_table_seek(table, channel->open_from) : 0;
    if (multiple && tag == 0) {
        tag = UINT64_MAX;
    } else {
        const struct unacked *named = unacked_table_find(table, tag);
        if (named == NULL || !unacked_is_open(named)) {
            amqp_fail(error, AMQP_PRECONDITION_FAILED, "unknown delivery tag %" PRIu64, tag);
            return OUTCOME_FAILED;
        }
        if (!multiple)
            from = (size_t)(named - table->items);
    }
    enum outcome outcome = OUTCOME_DONE;
    size_t count = 0;
    for (size_t i = from; i < table->end && table->items[i].tag <= tag; i++) {
        struct unacked *unacked = &table->items[i];
        if (!unacked_is_open(unacked))
            continue;
        bool must_wait = ++count > BULK_THRESHOLD && channel->transaction == NULL &&
                         !commit_take_bulk_step(channel->all->committer);
        outcome = must_wait ? OUTCOME_LATER : settle_one(channel, unacked, disposition, tag, error);
        if (outcome != OUTCOME_DONE)
            break;
        if (multiple)
            channel->open_from = unacked->tag + 1;
    }
    /* A delivery now would come under "all" when the call is made again, unseen by the client. */
    channel->is_settling_all = outcome == OUTCOME_LATER && tag == UINT64_MAX;
    unacked_end_settling(channel);
    return outcome;
}

void channel_recover(struct channel *channel) {
    returns_begin(channel, DISPOSITION_NACK_REQUEUE);
    unacked_end_settling(channel);
}

void channel_abandon(struct channel *channel) {
    returns_begin(channel, DISPOSITION_REJECT_REQUEUE);
    unacked_end_settling(channel);
}
