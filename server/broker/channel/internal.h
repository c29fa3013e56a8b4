/* The state of channels, for this folder alone. */
#pragma once

#include "base/name_index.h"
#include "server/broker/channel/channel.h"
#include "server/broker/channel/channels.h"
#include "server/broker/channel/unacked_table.h"
#include "server/broker/channel/unacked_times.h"
#include "server/broker/queue/activity.h"
#include "server/broker/queue/delivery.h"
#include "server/broker/queue/enqueue.h"

#define COUNT_MESSAGE(channel, queue, counter)                                                     \
    ((channel)->all->counters.counter++, (channel)->counters.counter++,                            \
     queue_note_activity(queue)->counter++)

TAILQ_HEAD(consumer_list, consumer);

/* A queue gets one with its first consumer or basic.get. */
struct consumer_set {
    struct channels *channels;
    struct queue *queue;
    struct consumer_list all;
    struct consumer_list ready;        /* those that may have room, by priority and then by turn */
    struct consumer *active, *elected; /* a single active consumer, and who should be */
    bool awaits_idle;                  /* the queue waits for one that holds nothing */
    uint64_t early_confirm_us;         /* when an ack last beat the commit of its message */
    struct unacked_times unacked_times;
};

struct consumer {
    struct name_entry by_tag;
    struct channel *channel;
    struct consumer_set *set; /* NULL once it is cancelled, and for basic.get */
    struct consumer_options options;
    int64_t priority;
    uint64_t timeout_ms;
    uint64_t unacked;
    uint16_t prefetch;
    bool is_started, is_ready;
    struct timer isolation; /* set while it has a suspect to itself */
    struct holder_record holder;
    TAILQ_ENTRY(consumer) set_link, ready_link, channel_link;
};

struct confirms {
    bool selected;
    uint64_t last_tag;
    TAILQ_HEAD(, pending_confirm) pending; /* by tag, and so by batch */
    size_t pending_count;
    uint64_t *accepted; /* tags that are yet to be sent */
    size_t accepted_count, accepted_capacity;
    struct unproven_confirm *unproven;
    size_t unproven_count, unproven_capacity;
    uint64_t lowest_unproven; /* tag */
    bool is_waiting, is_sending;
    TAILQ_ENTRY(channel) waiting_link, sending_link, unproven_link;
};

/* How far a publish had come when it had to wait. */
struct pending_publish {
    struct message *message;
    size_t staged;          /* bytes of its body */
    struct targets targets; /* retained */
    bool is_routed, is_probed;
    struct key_probe *probe; /* while it runs */
};

/* The deliveries that are marked `is_returning`. */
struct returns {
    uint64_t count, next_tag;
    enum disposition disposition;
    TAILQ_ENTRY(channel) link;
};

struct channel {
    struct channels *all;
    struct channel_identity identity;
    const struct channel_events *events;
    void *context;
    LIST_ENTRY(channel) link;
    bool is_writable, has_failed, is_settling_all, is_closed_by_client;
    bool is_closing, is_closed; /* it gets no more deliveries; it lives only for its returns */
    bool is_starved;            /* a consumer stopped being ready because the channel had no room */

    struct consumer_list consumers;
    struct name_index consumers_by_tag;
    size_t consumer_count;
    struct consumer *getter; /* stands as the holder of what basic.get took */
    uint16_t prefetch, global_prefetch;
    uint64_t consumed_unacked;

    uint64_t last_tag;
    struct unacked_table unacked;
    uint64_t open_from; /* the client can settle no delivery before this tag */
    struct returns returns;
    uint64_t bodies_from; /* the deliveries before this tag have been made to drop theirs */
    bool has_bodies;
    LIST_ENTRY(channel) bodies_link;
    struct timer timer;
    uint64_t shortest_timeout_ms;

    struct pending_publish publish;
    struct confirms confirms;
    struct transaction *transaction; /* NULL unless selected */
    struct message_counters counters;
};

struct channels {
    struct committer *committer;
    struct backlogs *backlogs;
    struct queues *queues;
    const struct broker_options *options;
    struct broker_clock *clock;
    struct commit_participant participant;

    LIST_HEAD(, channel) open, with_bodies;
    TAILQ_HEAD(, channel) confirms_waiting, confirms_sending, confirms_unproven;
    TAILQ_HEAD(, channel) returning;
    struct pending_publish import;
    struct buffer sent_properties; /* of the last delivery that needed its own */
    uint64_t transaction_memory;
    uint64_t nacks_left;
    uint64_t consumer_count;
    struct publish_counters publishes;
    struct message_counters counters;
};

/* Whether its message has gone meanwhile, so that settling it has no effect. */
static inline bool unacked_is_void(const struct unacked *unacked) {
    return entry_is(unacked->entry, ENTRY_ENDED) || queue_is_deleted(entry_queue(unacked->entry));
}

/* The time of its delivery, on the wall clock. */
static inline uint64_t unacked_since(const struct unacked *unacked) {
    const struct broker_clock *clock = unacked->consumer->channel->all->clock;
    return clock->now - (clock->steady - unacked->since);
}

/* Writes its message if that is only in memory. */
static inline void unacked_write(const struct unacked *unacked) {
    entry_write_held(unacked->entry, &unacked->consumer->holder, unacked_since(unacked));
}

static inline uint64_t consumer_timeout_ms(const struct consumer *consumer,
                                           const struct queue *queue) {
    return consumer->timeout_ms != QUEUE_UNSET ? consumer->timeout_ms
                                               : queue_settings(queue)->consumer_timeout_ms;
}

/* Each file calls only those above it here. */

/* confirms.c */

/* Numbers a publish. `targets` are those that `result` tells of. */
void confirms_note(struct channel *channel, struct message *message, const struct targets *targets,
                   const struct enqueue_result *result);
/* The entry is about to be acked, outside a transaction. */
void confirms_note_ack(const struct entry *entry);
void confirms_committed(struct channels *channels, uint64_t batch);
void confirms_proven(struct channels *channels);
void confirms_close(struct channel *channel);

/* bodies.c: the bodies of unacked messages */

void bodies_note_delivery(struct channel *channel);
void bodies_forget_channel(struct channel *channel);
/* Reads the bodies of the deliveries from `first` up to the tag `last_tag`, or some of them. */
void bodies_fetch(struct channel *channel, const struct unacked *first, uint64_t last_tag);

/* timeouts.c */

/* Has the channel close when a delivery made now is still unacked after that long. */
void timeouts_note_delivery(struct channel *channel, uint64_t timeout_ms);
void timeouts_check(struct timer *timer);
void timeouts_shorten(struct consumer_set *set, uint64_t timeout_ms);

/* ready_consumers.c: whose turn it is */

/* NULL if none has room. */
struct consumer *ready_next(struct consumer_set *set);
/* Makes it ready if it is started. Accepts NULL. */
void ready_offer(struct consumer *consumer);
void ready_remove(struct consumer *consumer);
/* One with room that holds nothing, which it puts first; or NULL. */
struct consumer *ready_next_idle(struct consumer_set *set);
/* Keeps other deliveries from it for a while. */
void ready_isolate(struct consumer *consumer);
void ready_end_isolation(struct consumer *consumer);
/* Sends it to the back. */
void ready_pass_turn(struct consumer *consumer);
/* Offers the channel's consumers again, if its own limits have kept them out. */
void ready_resume(struct channel *channel);
/* False while it waits behind a single active consumer. */
bool consumer_is_active(struct consumer *consumer);

/* deliveries.c */

/* Takes the queue's next entry for the consumer. The caller releases the delivery's message. */
void delivery_take(struct consumer *consumer, struct entry *entry, bool no_ack,
                   struct delivery *delivery);
/* To the consumer whose turn it is. */
void delivery_send(struct consumer_set *set, struct entry *entry);
bool delivery_send_alone(struct consumer_set *set, struct entry *entry);

/* consumers.c */

/* Follows the settling of one of its deliveries, and may free it. */
void consumer_settled(struct consumer *consumer);
void consumers_close(struct channel *channel);
void consumers_free_getter(struct channel *channel);

/* settling.c */

/* Whether it can be settled so now. If not, a read or a commit is under way. */
bool unacked_can_settle(struct channel *channel, const struct unacked *unacked,
                        enum disposition disposition, uint64_t last_tag);
void unacked_settle(struct channel *channel, struct unacked *unacked, enum disposition disposition);
/* Follows the above: lets consumers have more. */
void unacked_end_settling(struct channel *channel);

/* returns.c: requeueing all that a channel holds */

/* Takes all that are not in a transaction. If they are many, most wait for later turns. */
void returns_begin(struct channel *channel, enum disposition disposition);
/* Requeues as many as the open batch allows, or with `all` whatever it allows. */
void returns_continue(struct channel *channel, bool all);

/* pending_publish.c: the steps of a publish that may have to wait */

/* Does nothing if the call is being made again. */
void pending_begin(struct channels *channels, struct pending_publish *pending,
                   struct message *message);
/* Writes the body ahead of its message. Returns whether all of it is in a batch. */
bool pending_stage(struct channels *channels, struct pending_publish *pending);
/* Whether the targets' deduplication keys are at hand. If not, a read is bringing them. */
bool pending_has_warm_keys(struct pending_publish *pending, const struct targets *targets);
/* Lets go of its message, its targets and its staged body. */
void pending_reset(struct channels *channels, struct pending_publish *pending);
void body_unstage(struct channels *channels, const struct message *message);
/* Puts an accepted message into its targets, or returns it. */
struct enqueue_result publish_to(struct channel *channel, const struct targets *targets,
                                 struct message *message, bool mandatory);

/* transaction.c */

uint64_t transaction_size(const struct transaction *transaction);
bool transaction_has_room(const struct channel *channel, uint64_t size, struct amqp_error *error);
/* Takes over `message`, and the targets and the staged body of the channel's pending publish. */
void transaction_add_publish(struct channel *channel, struct message *message, bool mandatory);
bool transaction_add_settlement(struct channel *channel, struct unacked *unacked,
                                enum disposition disposition, struct amqp_error *error);
void transaction_describe(const struct transaction *transaction, struct channel_info *info);
void transaction_close(struct channel *channel);
