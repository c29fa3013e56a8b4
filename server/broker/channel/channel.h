/* The broker's half of a channel: its consumers, unacked deliveries, confirms and transaction. The
 * caller has checked names and permissions. */
#pragma once

#include "server/broker/queue/queue.h"

struct channel;
struct channels;
struct enqueue_result;

struct delivery {
    struct amqp_bytes consumer_tag;
    uint64_t tag;
    bool redelivered;
    struct message *message;      /* lent: retain it to keep it */
    struct amqp_bytes properties; /* to send in place of the message's own; lent */
    uint64_t messages_left;       /* for basic.get */
};

/* Called from within any broker function, for any channel. They only queue output: they call
 * nothing in the broker. */
struct channel_events {
    /* Returns false if the output is now too full for more; call channel_set_writable later. */
    bool (*deliver)(void *context, const struct delivery *delivery);
    void (*confirm)(void *context, uint64_t tag, bool multiple, bool accepted);
    /* What became of a message's copies, outside a transaction. May be NULL. */
    void (*published)(void *context, const struct enqueue_result *result);
    /* A mandatory message that reached no queue. Comes before its confirm. */
    void (*returned)(void *context, struct message *message);
    /* The consumer's queue was deleted. */
    void (*cancelled)(void *context, struct amqp_bytes consumer_tag);
    /* A consumer timed out. The channel gets nothing further; close it with this error soon. */
    void (*failed)(void *context, const struct amqp_error *error);
};

struct channel_identity {
    struct vhost *vhost;
    struct amqp_bytes peer, user; /* lent until channel_close */
    uint16_t number;
};

struct channel *channel_open(struct channels *channels, const struct channel_identity *identity,
                             const struct channel_events *events, void *context);
/* For an orderly close: stops its deliveries for good, and requeues what it holds. Returns whether
 * all of that is back; if not, call it again after a broker_wait. */
bool channel_begin_close(struct channel *channel);
/* Cancels its consumers, requeues what it holds and frees it, which may take several turns. No
 * event follows. An orderly close then answers only after a broker_sync. */
void channel_close(struct channel *channel);
/* Comes before that if the client has asked for it. */
void channel_note_clean_close(struct channel *channel);
/* Stops or resumes deliveries, without requeueing. When a connection ends, stop all its channels
 * before closing the first, so that they do not inherit each other's messages. */
void channel_set_writable(struct channel *channel, bool writable);

/* Takes over the caller's reference, unless it comes to OUTCOME_LATER; stop reading from the client
 * then. Checks `expiration`, CC and BCC, and takes BCC out. A missing exchange routes nowhere. */
enum outcome channel_publish(struct channel *channel, struct message *message, bool mandatory,
                             struct amqp_error *error);
/* For imports: appends to `queue` whatever the message's exchange and routing key, which it keeps,
 * under the rules of a publish. Takes over the reference unless it comes to OUTCOME_LATER; one
 * import at a time may be in that state. Fails if the queue is full, and otherwise adds to
 * `result`. Answer after a broker_sync. */
enum outcome channels_import(struct channels *channels, struct queue *queue,
                             struct message *message, struct enqueue_result *result,
                             struct amqp_error *error);
bool channel_select_confirms(struct channel *channel, struct amqp_error *error);

struct consumer_options {
    struct amqp_bytes tag;       /* not empty; copied */
    struct amqp_bytes arguments; /* x-priority and x-consumer-timeout are read; copied */
    bool no_ack, exclusive;
};

/* Delivers nothing until channel_start_consumers, so that consume-ok can go first. */
bool channel_consume(struct channel *channel, struct queue *queue,
                     const struct consumer_options *options, struct amqp_error *error);
void channel_start_consumers(struct channel *channel);
/* An unknown tag is no error. What the consumer holds stays unacked. */
void channel_cancel(struct channel *channel, struct amqp_bytes consumer_tag);

enum prefetch_scope {
    PREFETCH_NEW_CONSUMERS, /* global=false; also lifts the channel's limit */
    PREFETCH_ALL_CONSUMERS, /* the same, and for the running consumers too */
    PREFETCH_CHANNEL,       /* global=true */
};

/* 0 is no limit. Follow the qos-ok with channel_start_consumers. */
void channel_set_prefetch(struct channel *channel, enum prefetch_scope scope, uint16_t count);

/* `delivery->message` is NULL if the queue is empty; otherwise the caller releases it, and uses
 * `delivery->properties` before its next call into the broker. */
enum outcome channel_get(struct channel *channel, struct queue *queue, bool no_ack,
                         struct delivery *delivery, struct amqp_error *error);

enum disposition {
    DISPOSITION_ACK,
    DISPOSITION_DISCARD,        /* reject or nack without requeue */
    DISPOSITION_REJECT_REQUEUE, /* counts as failed */
    DISPOSITION_NACK_REQUEUE,   /* counts as returned */
};

/* Tag 0 with `multiple` means all. OUTCOME_LATER may leave part of a multiple done. */
enum outcome channel_settle(struct channel *channel, uint64_t tag, bool multiple,
                            enum disposition disposition, struct amqp_error *error);
/* basic.recover: requeues everything unacked. */
void channel_recover(struct channel *channel);
/* The same for a client that has gone, so each counts as failed. */
void channel_abandon(struct channel *channel);

bool channel_select_transactions(struct channel *channel, struct amqp_error *error);
/* Answer after a broker_sync. */
enum outcome channel_commit(struct channel *channel, struct amqp_error *error);
bool channel_rollback(struct channel *channel, struct amqp_error *error);

struct channel_info {
    bool confirms, transactional;
    uint16_t prefetch, global_prefetch;
    uint64_t consumers, unacked, unconfirmed, uncommitted_messages, uncommitted_acks;
    struct message_counters counters;
};

struct channel_info channel_info(const struct channel *channel);

struct consumer_info {
    struct consumer_options options;
    struct queue *queue;
    void *channel_context; /* as given to channel_open */
    uint16_t prefetch;
    uint64_t unacked, timeout_ms;
    bool active; /* false while it waits behind a single active consumer */
};

typedef void consumer_visitor(void *context, const struct consumer_info *consumer);

void channel_each_consumer(struct channel *channel, consumer_visitor *visit, void *context);
/* False if there is none. */
bool channel_find_consumer(struct channel *channel, struct amqp_bytes tag,
                           struct consumer_info *info);
void queue_each_consumer(struct queue *queue, consumer_visitor *visit, void *context);
/* For how long its oldest unacked message has been held; 0 if there is none. */
uint64_t queue_oldest_unacked_ms(struct queue *queue);
