#include "server/broker/channel/channels.h"

#include <stdlib.h>

#include "server/broker/channel/internal.h"

static void on_committed(struct commit_participant *participant, const struct pending_batch *done) {
    confirms_committed(CONTAINER_OF(participant, struct channels, participant), done->number);
}

static void on_proven(struct commit_participant *participant) {
    confirms_proven(CONTAINER_OF(participant, struct channels, participant));
}

struct channels *channels_new(struct committer *committer, struct backlogs *backlogs,
                              struct queues *queues, const struct broker_options *options,
                              struct broker_clock *clock) {
    struct channels *channels = must_malloc(sizeof *channels);
    *channels = (struct channels){
        .committer = committer,
        .backlogs = backlogs,
        .queues = queues,
        .options = options,
        .clock = clock,
        .participant = {.committed = on_committed, .proven = on_proven},
    };
    TAILQ_INIT(&channels->confirms_waiting);
    TAILQ_INIT(&channels->confirms_sending);
    TAILQ_INIT(&channels->confirms_unproven);
    TAILQ_INIT(&channels->returning);
    commit_register(committer, &channels->participant);
    return channels;
}

void channels_stop(struct channels *channels) {
    pending_reset(channels, &channels->import);
    channels_continue_returns(channels, true);
}

void channels_free(struct channels *channels) {
    buffer_free(&channels->sent_properties);
    free(channels);
}

void channels_nack_next(struct channels *channels, uint64_t count) {
    channels->nacks_left = count;
}

void channels_resume(struct channels *channels) {
    struct channel *channel;
    LIST_FOREACH (channel, &channels->open, link) {
        ready_resume(channel);
        struct consumer *consumer;
        TAILQ_FOREACH (consumer, &channel->consumers, channel_link)
            queue_note_demand(consumer->set->queue);
    }
}

uint64_t channels_memory(const struct channels *channels) {
    return channels->transaction_memory;
}

void channels_report(const struct channels *channels, struct broker_stats *stats) {
    stats->messages = channels->counters;
    stats->publishes = channels->publishes;
    stats->consumers = channels->consumer_count;
    stats->memory_used += channels->transaction_memory;
}

static void each_unacked(struct channels *channels, struct queue *queue,
                         void (*visit)(void *context, struct unacked *unacked), void *context) {
    if (queue_counts(queue).unacked == 0)
        return;
    struct channel *channel;
    LIST_FOREACH (channel, &channels->open, link) {
        for (size_t i = channel->unacked.first; i < channel->unacked.end; i++) {
            struct unacked *unacked = &channel->unacked.items[i];
            if (unacked->entry != NULL && entry_queue(unacked->entry) == queue &&
                !unacked_is_void(unacked))
                visit(context, unacked);
        }
    }
}

static void note_oldest(void *context, struct unacked *unacked) {
    uint64_t *oldest = context;
    *oldest = min_u64(*oldest, unacked->since);
}

uint64_t queue_oldest_unacked_ms(struct queue *queue) {
    const struct consumer_set *set = queue_consumers(queue);
    if (set == NULL || set->unacked_times.total == 0)
        return 0;
    uint64_t oldest = UINT64_MAX;
    /* The times also count the deliveries whose messages a job has removed. */
    if (set->unacked_times.total == queue_counts(queue).unacked)
        oldest = unacked_times_oldest(&set->unacked_times);
    else
        each_unacked(set->channels, queue, note_oldest, &oldest);
    uint64_t now = set->channels->clock->steady;
    return now - min_u64(oldest, now);
}

static void write_unacked(void *context, struct unacked *unacked) {
    (void)context;
    unacked_write(unacked);
}

void channels_write_unacked(struct channels *channels, struct queue *queue) {
    each_unacked(channels, queue, write_unacked, NULL);
}

struct entry_visit {
    void (*visit)(void *context, struct entry *entry);
    void *context;
};

static void visit_entry(void *context, struct unacked *unacked) {
    const struct entry_visit *visit = context;
    visit->visit(visit->context, unacked->entry);
}

void channels_each_unacked(struct channels *channels, struct queue *queue,
                           void (*visit)(void *context, struct entry *entry), void *context) {
    each_unacked(channels, queue, visit_entry, &(struct entry_visit){visit, context});
}
