/* Publisher confirms. A stored message is confirmed after its commit, or as soon as every stored
 * copy of it has been acked, when there is nothing left to lose. In a cluster every confirm
 * also waits for a proof that this node still led when the publish came. */
#include <stdlib.h>

#include "server/broker/channel/internal.h"

/* For this long after an ack has beaten a commit, the next one is expected to. */
enum { EARLY_CONFIRM_US = 10 * 1000 };

/* A publish whose confirm waits for a commit. */
struct pending_confirm {
    struct channel *channel;
    struct message *message;
    uint64_t tag, batch, proof;
    size_t copies; /* stored, and not acked yet */
    TAILQ_ENTRY(pending_confirm) link;
};

/* One that waits only for its proof. */
struct unproven_confirm {
    uint64_t tag, proof;
    bool goes_alone;
};

bool channel_select_confirms(struct channel *channel, struct amqp_error *error) {
    if (channel->transaction != NULL)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED, "cannot switch from tx to confirm mode");
    channel->confirms.selected = true;
    return true;
}

static void count_confirm(struct channel *channel) {
    channel->counters.confirmed++;
    channel->all->counters.confirmed++;
}

static void accept_tag(struct channel *channel, uint64_t tag) {
    struct confirms *confirms = &channel->confirms;
    confirms->accepted = array_grow(confirms->accepted, confirms->accepted_count,
                                    &confirms->accepted_capacity, sizeof *confirms->accepted);
    confirms->accepted[confirms->accepted_count++] = tag;
    if (!confirms->is_sending)
        TAILQ_INSERT_TAIL(&channel->all->confirms_sending, channel, confirms.sending_link);
    confirms->is_sending = true;
    count_confirm(channel);
}

static void stop_sending(struct channel *channel) {
    if (channel->confirms.is_sending)
        TAILQ_REMOVE(&channel->all->confirms_sending, channel, confirms.sending_link);
    channel->confirms.is_sending = false;
    channel->confirms.accepted_count = 0;
}

/* One ack covers all below the first tag that is undecided, as nacks have gone already. */
static void send_accepted(struct channel *channel) {
    const struct confirms *confirms = &channel->confirms;
    const struct pending_confirm *first = TAILQ_FIRST(&confirms->pending);
    uint64_t undecided = first != NULL ? first->tag : UINT64_MAX;
    if (confirms->unproven_count > 0)
        undecided = min_u64(undecided, confirms->lowest_unproven);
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

/* As in RabbitMQ, right behind its return: some clients wait once for each return and its confirm.
 */
static void send_alone(struct channel *channel, uint64_t tag) {
    send_accepted(channel);
    accept_tag(channel, tag);
    send_accepted(channel);
}

static void keep_unproven(struct confirms *confirms, struct unproven_confirm confirm) {
    if (confirms->unproven_count == 0 || confirm.tag < confirms->lowest_unproven)
        confirms->lowest_unproven = confirm.tag;
    confirms->unproven[confirms->unproven_count++] = confirm;
}

static void confirm_when_proven(struct channel *channel, struct unproven_confirm confirm) {
    struct confirms *confirms = &channel->confirms;
    if (commit_is_proven(channel->all->committer, confirm.proof)) {
        (confirm.goes_alone ? send_alone : accept_tag)(channel, confirm.tag);
        return;
    }
    commit_hurry_proof(channel->all->committer, confirm.proof);
    if (confirms->unproven_count == 0)
        TAILQ_INSERT_TAIL(&channel->all->confirms_unproven, channel, confirms.unproven_link);
    confirms->unproven = array_grow(confirms->unproven, confirms->unproven_count,
                                    &confirms->unproven_capacity, sizeof *confirms->unproven);
    keep_unproven(confirms, confirm);
}

static void take_proven(struct channel *channel) {
    struct confirms *confirms = &channel->confirms;
    size_t count = confirms->unproven_count;
    confirms->unproven_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct unproven_confirm confirm = confirms->unproven[i];
        if (!commit_is_proven(channel->all->committer, confirm.proof)) {
            keep_unproven(confirms, confirm);
        } else if (!confirm.goes_alone) {
            accept_tag(channel, confirm.tag);
        } else {
            count_confirm(channel);
            channel->events->confirm(channel->context, confirm.tag, false, true);
        }
    }
    if (confirms->unproven_count == 0)
        TAILQ_REMOVE(&channel->all->confirms_unproven, channel, confirms.unproven_link);
}

void confirms_proven(struct channels *channels) {
    for (struct channel *channel = TAILQ_FIRST(&channels->confirms_unproven), *next;
         channel != NULL; channel = next) {
        next = TAILQ_NEXT(channel, confirms.unproven_link);
        take_proven(channel);
    }
}

static bool acks_keep_up(const struct targets *targets, uint64_t now_us) {
    for (size_t i = 0; i < targets->count; i++) {
        const struct consumer_set *set = queue_consumers(targets->items[i].queue);
        if (set == NULL || set->early_confirm_us + EARLY_CONFIRM_US < now_us)
            return false;
    }
    return true;
}

void confirms_note(struct channel *channel, struct message *message, const struct targets *targets,
                   const struct enqueue_result *result) {
    struct channels *all = channel->all;
    struct confirms *confirms = &channel->confirms;
    uint64_t tag = ++confirms->last_tag;
    if (result->refused > 0) {
        channel->events->confirm(channel->context, tag, false, false);
        return;
    }
    uint64_t proof = commit_next_proof(all->committer);
    if (result->accepted + result->duplicates == 0) {
        confirm_when_proven(channel, (struct unproven_confirm){tag, proof, true});
        return;
    }
    /* A duplicate waits for the commit of the first, which may still be on its way. */
    size_t copies = result->durable + result->duplicates;
    uint64_t batch = commit_covering_batch(all->committer);
    if (copies == 0 || commit_has_batch(all->committer, batch)) {
        confirm_when_proven(channel, (struct unproven_confirm){tag, proof, false});
        return;
    }
    if (acks_keep_up(targets, all->clock->now_us))
        commit_hurry_proof(all->committer, proof);
    else
        commit_sync(all->committer);
    struct pending_confirm *pending = must_malloc(sizeof *pending);
    *pending =
        (struct pending_confirm){channel, message_retain(message), tag, batch, proof, copies, {0}};
    message->confirm = pending;
    TAILQ_INSERT_TAIL(&confirms->pending, pending, link);
    confirms->pending_count++;
    if (!confirms->is_waiting)
        TAILQ_INSERT_TAIL(&all->confirms_waiting, channel, confirms.waiting_link);
    confirms->is_waiting = true;
}

static void drop_pending(struct pending_confirm *pending) {
    struct confirms *confirms = &pending->channel->confirms;
    TAILQ_REMOVE(&confirms->pending, pending, link);
    confirms->pending_count--;
    pending->message->confirm = NULL;
    message_release(pending->message);
    free(pending);
}

void confirms_note_ack(const struct entry *entry) {
    const struct message *message = entry_message(entry);
    if (message == NULL || message->confirm == NULL || !entry_is(entry, ENTRY_DURABLE))
        return;
    /* A crash before the commit would leave a confirmed message in neither queue nor history. */
    if (queue_settings(entry_queue(entry))->history_max_bytes != 0)
        return;
    struct pending_confirm *pending = message->confirm;
    queue_consumers(entry_queue(entry))->early_confirm_us = pending->channel->all->clock->now_us;
    if (--pending->copies > 0)
        return;
    confirm_when_proven(pending->channel,
                        (struct unproven_confirm){pending->tag, pending->proof, false});
    drop_pending(pending);
}

/* Takes those up to `batch`, and confirms them unless the channel is closing. */
static void take_pending(struct channel *channel, uint64_t batch, bool confirm) {
    struct confirms *confirms = &channel->confirms;
    struct pending_confirm *pending = TAILQ_FIRST(&confirms->pending);
    for (struct pending_confirm *next; pending != NULL && pending->batch <= batch; pending = next) {
        next = TAILQ_NEXT(pending, link);
        if (confirm)
            confirm_when_proven(channel,
                                (struct unproven_confirm){pending->tag, pending->proof, false});
        drop_pending(pending);
    }
    if (pending == NULL && confirms->is_waiting) {
        TAILQ_REMOVE(&channel->all->confirms_waiting, channel, confirms.waiting_link);
        confirms->is_waiting = false;
    }
}

void confirms_committed(struct channels *channels, uint64_t batch) {
    for (struct channel *channel = TAILQ_FIRST(&channels->confirms_waiting), *next; channel != NULL;
         channel = next) {
        next = TAILQ_NEXT(channel, confirms.waiting_link);
        take_pending(channel, batch, true);
    }
}

void channels_send_confirms(struct channels *channels) {
    while (channels_have_confirms(channels))
        send_accepted(TAILQ_FIRST(&channels->confirms_sending));
}

bool channels_have_confirms(const struct channels *channels) {
    return !TAILQ_EMPTY(&channels->confirms_sending);
}

void confirms_close(struct channel *channel) {
    take_pending(channel, UINT64_MAX, false);
    stop_sending(channel);
    if (channel->confirms.unproven_count > 0)
        TAILQ_REMOVE(&channel->all->confirms_unproven, channel, confirms.unproven_link);
    free(channel->confirms.unproven);
    free(channel->confirms.accepted);
}
