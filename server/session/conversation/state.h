/* A connection's state, and what acts on it without reading input. The files are declared below
 * from the top down: each calls only those after it. */
#pragma once

#include "base/name_index.h"
#include "protocol/frame.h"
#include "protocol/method.h"
#include "server/broker/topology/declare.h"
#include "server/session/conversation/budget.h"
#include "server/session/conversation/output.h"
#include "server/session/session.h"

TAILQ_HEAD(session_list, session);

#define METHOD(...) (&(const struct amqp_method){.id = __VA_ARGS__})

enum { CLOSE_TIMEOUT_MS = 2000, TICKS_A_HEARTBEAT = 2 };

struct sessions {
    const struct settings *settings;
    struct broker *broker;
    struct auth *auth;
    uint64_t (*clock_us)(void); /* or NULL */
    struct session_totals totals;
    uint64_t last_id;
    struct session_list all, changed, woken;
    struct name_index open_by_name;
    struct name_index user_usage, vhost_usage;
    bool broker_changed; /* since its turn, so that it needs another */
    struct output_pool output_pool;
    struct budget *budget;
};

enum session_state {
    AWAITING_HEADER,
    AWAITING_START_OK,
    AWAITING_LOGIN,
    AWAITING_TUNE_OK,
    AWAITING_OPEN,
    SESSION_OPEN,
    SESSION_CLOSING, /* either side sent connection.close; only closes and answers count */
    SESSION_ENDED,   /* input is ignored; the output may still be going out */
};

/* Why input is kept and not acted on. */
enum pause {
    NOT_PAUSED,
    PAUSED_FOR_BROKER, /* the first frame is to be tried again */
    PAUSED_FOR_ROOM,   /* the same, once other unfinished messages have made room */
    PAUSED_FOR_SYNC,
    PAUSED_FOR_LOGIN,
    PAUSED_FOR_TURN,   /* it has had its share of this one */
    PAUSED_FOR_OUTPUT, /* the peer does not read its replies */
};

struct session {
    struct name_entry entry;
    struct sessions *sessions;
    void *context;
    struct session_info info; /* owns its bytes and its name */
    enum session_state state;
    TAILQ_ENTRY(session) link, changed_link, woken_link;
    bool changed, woken; /* which of those lists it is in */
    bool got_on;         /* it took input when it was last resumed */

    struct buffer input; /* an incomplete frame or, while paused, all that has come */
    size_t input_wanted; /* the size of that incomplete frame */
    size_t input_passed; /* while blocked: how far acks have been picked out */
    bool input_ended;
    enum pause pause;
    struct waiter waiter;
    struct buffer held_reply; /* goes out when `awaited_batch` is synced */
    uint64_t awaited_batch;

    struct output output;
    size_t delivery_backlog; /* the unsent output up to the last delivery */
    bool deliveries_stopped; /* some channel was told that the output is full */
    bool was_delivered_to;
    bool output_ended;
    bool dropped;

    uint64_t timer_ms;
    uint64_t received_at_tick, sent_at_tick;
    unsigned silent_ticks;

    struct login login;
    struct amqp_bytes common_name; /* of its certificate */
    struct access access;
    struct vhost *vhost;
    struct queue_owner owner;
    bool hears_blocked, hears_cancel, hears_login_failure, changes_running_prefetch;

    struct session_channel **channels; /* by number; `info.channel_count` of them */
    size_t channel_capacity, first_to_resume;
    bool has_failed_channel;

    struct budget_share share;
};

/* Starts the heartbeats, if any were agreed on. */
static inline void session_start_heartbeats(struct session *session) {
    session->timer_ms = (uint64_t)session->info.heartbeat_s * 1000 / TICKS_A_HEARTBEAT;
}

/* A short string, held in place. */
struct name {
    uint8_t size;
    uint8_t data[NAME_SIZE_MAX];
};

static inline void name_set(struct name *name, struct amqp_bytes bytes) {
    name->size = (uint8_t)bytes.size;
    if (bytes.size > 0)
        memmove(name->data, bytes.data, bytes.size);
}

static inline struct amqp_bytes name_bytes(const struct name *name) {
    return (struct amqp_bytes){name->data, name->size};
}

enum publish_step { PUBLISH_NONE, PUBLISH_HEADER, PUBLISH_BODY, PUBLISH_COMPLETE };

/* A message on its way in. */
struct publish {
    enum publish_step step; /* what comes next */
    bool mandatory;
    struct message *message;
    size_t body_size, received;
    struct buffer large_body; /* grows as it comes; `message` has no body meanwhile */
    size_t counted;           /* against the budget */
    struct name exchange, routing_key;
};

struct session_channel {
    struct channel_handle handle;
    bool may_reopen;            /* while closing: the client's own close crossed ours */
    struct amqp_error *failure; /* the broker's reason to close it soon */
    struct publish publish;
    struct name last_queue;
    struct purged purged;                     /* by a purge that is to be called again */
    struct amqp_bytes reply_tag, reply_queue; /* owned; empty without a direct reply-to consumer */
};

/* closing.c */

/* Does the bulk of what closing takes, in bounded steps. Returns whether little is left; if not,
 * call it again after a broker_wait. */
bool session_prepare_closing(struct session *session);
/* Ends the work of all channels and deletes the exclusive queues. */
void session_enter_closing(struct session *session, enum session_state state);
/* Logs the error and closes the connection for it. */
void session_fail(struct session *session, const struct amqp_error *error, uint32_t failed_method);

/* channels.c */

/* NULL if there is none. */
struct session_channel *session_find_channel(const struct session *session, uint16_t number);
void session_add_channel(struct session *session, uint16_t number);
/* Ends its work, if it has not ended, and frees it. */
void session_remove_channel(struct session_channel *channel);
void session_remove_channels(struct session *session);
void session_set_writable(struct session *session, bool writable);
/* Cancels its consumers and requeues what it holds. The channels stay open. */
void session_stop_consuming(struct session *session);
/* Logs the error, ends the channel's work and sends channel.close. */
void session_fail_channel(struct session_channel *channel, const struct amqp_error *error,
                          uint32_t failed_method);
void session_close_failed_channels(struct session *session);

/* events.c */

extern const struct channel_events session_channel_events;

/* channel_state.c */

/* Readies the channel for its next message, once the broker has taken this one. */
void finish_publish(struct session_channel *channel);
void abandon_publish(struct session_channel *channel);
/* Forgets the channel's reply queue if `consumer_tag` is its consumer. */
void forget_reply_consumer(struct session_channel *channel, struct amqp_bytes consumer_tag);

/* sending.c */

/* Where to append frames. */
struct buffer *session_buffer(struct session *session);
void session_send(struct session *session, uint16_t channel, const struct amqp_method *method);
void session_send_message(struct session *session, uint16_t channel,
                          const struct amqp_method *method, struct message *message,
                          struct amqp_bytes properties);
/* Pauses the input, and sends `method` once the batch is synced. */
void session_send_when_synced(struct session *session, uint16_t channel,
                              const struct amqp_method *method, uint64_t awaited_batch);
/* channel.close, or connection.close on channel 0. */
void session_send_close(struct session *session, uint16_t channel, const struct amqp_error *error,
                        uint32_t failed_method);
/* False while the consumers have enough waiting; they go on by themselves when it has gone out. */
bool session_takes_deliveries(struct session *session);
/* False while so many replies are unsent that no further request should be acted on. */
bool session_takes_requests(const struct session *session);

/* lists.c */

/* Has the next sessions_resume continue it. */
void session_wake(struct session *session);
void sessions_add(struct sessions *sessions, struct session *session);
void sessions_remove(struct sessions *sessions, struct session *session);
/* For when it enters SESSION_OPEN, and when it leaves. */
void sessions_add_open(struct sessions *sessions, struct session *session);
void sessions_remove_open(struct sessions *sessions, struct session *session);

/* usage.c */

enum usage_kind { USAGE_CONNECTIONS, USAGE_CHANNELS, USAGE_KIND_COUNT };

uint64_t usage_count(const struct name_index *usages, struct amqp_bytes name, enum usage_kind kind);
void usage_add(struct name_index *usages, struct amqp_bytes name, enum usage_kind kind);
void usage_remove(struct name_index *usages, struct amqp_bytes name, enum usage_kind kind);
