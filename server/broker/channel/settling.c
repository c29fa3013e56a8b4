/* Carrying out an ack, a reject or a nack. */
#include "server/broker/channel/internal.h"
#include "server/broker/queue/cold_keys.h"

bool unacked_can_settle(struct channel *channel, const struct unacked *unacked,
                        enum disposition disposition, uint64_t last_tag) {
    struct entry *entry = unacked->entry;
    if (disposition == DISPOSITION_ACK || unacked_is_void(unacked) ||
        entry_is(entry, ENTRY_DAMAGED) ||
        !queue_settings(entry_queue(entry))->has_dead_letter_exchange)
        return true;
    if (disposition != DISPOSITION_DISCARD)
        return entry_return_is_probed(entry);
    if (entry_message(entry) != NULL)
        return disk_admits_copies(channel->all->committer) && entry_letter_is_probed(entry);
    bodies_fetch(channel, unacked, last_tag);
    return false;
}

static void carry_out(struct channel *channel, const struct unacked *unacked,
                      enum disposition disposition) {
    struct entry *entry = unacked->entry;
    struct last_holder holder = {unacked->consumer->holder.encoded, unacked_since(unacked)};
    entry_unhold(entry);
    switch (disposition) {
    case DISPOSITION_ACK:
        COUNT_MESSAGE(channel, entry_queue(entry), acked);
        /* A transaction's ack is not final before its commit, as what replaces the message is not.
         */
        if (!unacked->in_transaction)
            confirms_note_ack(entry);
        queue_ack(entry, holder);
        break;
    case DISPOSITION_DISCARD:
        queue_reject(entry, holder);
        break;
    case DISPOSITION_REJECT_REQUEUE:
        if (channel->is_closed_by_client)
            queue_hand_back(entry, holder);
        else
            queue_requeue(entry, RETRY_FAILED, holder);
        break;
    case DISPOSITION_NACK_REQUEUE:
        queue_requeue(entry, RETRY_RETURNED, holder);
        break;
    }
}

void unacked_settle(struct channel *channel, struct unacked *unacked,
                    enum disposition disposition) {
    struct queue *queue = entry_queue(unacked->entry);
    if (!queue_is_deleted(queue))
        unacked_times_remove(&queue_consumers(queue)->unacked_times, unacked->since);
    if (unacked_is_void(unacked))
        entry_free(unacked->entry);
    else
        carry_out(channel, unacked, disposition);
    consumer_settled(unacked->consumer);
    unacked_table_remove(&channel->unacked, unacked);
    queue_release(queue);
}

void unacked_end_settling(struct channel *channel) {
    unacked_table_trim(&channel->unacked);
    ready_resume(channel);
    queues_work(channel->all->queues);
}
