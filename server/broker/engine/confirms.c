/* Publisher confirms. A stored message is confirmed after its commit, or as soon as every stored
 * copy of it has been acked, when there is nothing left to lose. */
#include <stdlib.h>

#include "server/broker/engine/engine.h"

/* For this long after an ack has beaten a commit, the next one is expected to. */
enum { HASTENING_US = 10 * 1000 };

bool channel_select_confirms(struct channel *channel, struct amqp_error *error) {
    if (channel->transaction != NULL)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED, "cannot switch from tx to confirm mode");
    channel->confirms.selected = true;
    return true;
}

static void accept_tag(struct channel *channel, uint64_t tag) {
    struct confirms *confirms = &channel->confirms;
    confirms->accepted = array_grow(confirms->accepted, confirms->accepted_count,
                                    &confirms->accepted_capacity, sizeof *confirms->accepted);
    confirms->accepted[confirms->accepted_count++] = tag;
    if (!confirms->is_sending)
        TAILQ_INSERT_TAIL(&channel->broker->confirms_sending, channel, confirms.sending_link);
    confirms->is_sending = true;
    channel->counters.confirmed++;
    channel->broker->stats.messages.confirmed++;
}

static bool acks_keep_up(const struct targets *targets, uint64_t now_us) {
    for (size_t i = 0; i < targets->count; i++)
        if (target_queue(&targets->items[i])->hastened_us + HASTENING_US < now_us)
            return false;
    return true;
}

void confirms_note(struct channel *channel, struct message *message, const struct targets *targets,
                   const struct spread *spread) {
    struct broker *broker = channel->broker;
    struct confirms *confirms = &channel->confirms;
    uint64_t tag = ++confirms->last_tag;
    if (spread->refused > 0) {
        channel->events->confirm(channel->context, tag, false, false);
        return;
    }
    /* A duplicate waits for the commit of the first, which may still be on its way. */
    size_t copies = spread->durable + spread->duplicates;
    uint64_t batch = journal_ticket(broker);
    if (copies == 0 || broker_is_synced(broker, batch)) {
        accept_tag(channel, tag);
        return;
    }
    if (!acks_keep_up(targets, broker->now_us))
        broker_sync(broker);
    struct receipt *receipt = must_malloc(sizeof *receipt);
    *receipt = (struct receipt){channel, message_retain(message), tag, batch, copies, {0}};
    message->receipt = receipt;
    TAILQ_INSERT_TAIL(&confirms->receipts, receipt, link);
    confirms->receipt_count++;
    if (!confirms->is_waiting)
        TAILQ_INSERT_TAIL(&broker->confirms_waiting, channel, confirms.waiting_link);
    confirms->is_waiting = true;
}

static void drop_receipt(struct receipt *receipt) {
    struct confirms *confirms = &receipt->channel->confirms;
    TAILQ_REMOVE(&confirms->receipts, receipt, link);
    confirms->receipt_count--;
    receipt->message->receipt = NULL;
    message_release(receipt->message);
    free(receipt);
}

void confirms_hasten(struct receipt *receipt, struct queue *queue) {
    queue->hastened_us = queue->broker->now_us;
    if (--receipt->copies > 0)
        return;
    accept_tag(receipt->channel, receipt->tag);
    drop_receipt(receipt);
}

/* Takes the receipts up to `batch`, and confirms them unless the channel is closing. */
static void take_receipts(struct channel *channel, uint64_t batch, bool confirm) {
    struct confirms *confirms = &channel->confirms;
    struct receipt *receipt = TAILQ_FIRST(&confirms->receipts);
    for (struct receipt *next; receipt != NULL && receipt->batch <= batch; receipt = next) {
        next = TAILQ_NEXT(receipt, link);
        if (confirm)
            accept_tag(channel, receipt->tag);
        drop_receipt(receipt);
    }
    if (receipt == NULL && confirms->is_waiting) {
        TAILQ_REMOVE(&channel->broker->confirms_waiting, channel, confirms.waiting_link);
        confirms->is_waiting = false;
    }
}

void confirms_committed(struct broker *broker) {
    for (struct channel *channel = TAILQ_FIRST(&broker->confirms_waiting), *next; channel != NULL;
         channel = next) {
        next = TAILQ_NEXT(channel, confirms.waiting_link);
        take_receipts(channel, broker->journal.committed, true);
    }
}

static void stop_sending(struct channel *channel) {
    if (channel->confirms.is_sending)
        TAILQ_REMOVE(&channel->broker->confirms_sending, channel, confirms.sending_link);
    channel->confirms.is_sending = false;
    channel->confirms.accepted_count = 0;
}

/* One ack covers all below the first tag that is undecided, as nacks have gone already. */
static void send_accepted(struct channel *channel) {
    const struct confirms *confirms = &channel->confirms;
    const struct receipt *first = TAILQ_FIRST(&confirms->receipts);
    uint64_t undecided = first != NULL ? first->tag : UINT64_MAX;
    uint64_t highest = 0;
    size_t covered = 0;
    for (size_t i = 0; i < confirms->accepted_count; i++) {
        if (confirms->accepted[i] < undecided) {
            highest = max_u64(highest, confirms->accepted[i]);
            covered++;
        }
    }
    if (covered > 0)
        channel->events->confirm(channel->context, highest, covered > 1, true);
    for (size_t i = 0; covered < confirms->accepted_count && i < confirms->accepted_count; i++)
        if (confirms->accepted[i] > undecided)
            channel->events->confirm(channel->context, confirms->accepted[i], false, true);
    stop_sending(channel);
}

void confirms_send(struct broker *broker) {
    while (!TAILQ_EMPTY(&broker->confirms_sending))
        send_accepted(TAILQ_FIRST(&broker->confirms_sending));
}

void confirms_close(struct channel *channel) {
    take_receipts(channel, UINT64_MAX, false);
    stop_sending(channel);
    free(channel->confirms.accepted);
}
