/* What the message engine keeps. docs/architecture.md tells how the parts work together. */
#pragma once

#include "base/name_index.h"
#include "base/timers.h"
#include "server/broker/channel.h"
#include "server/broker/engine/entries.h"
#include "server/broker/route.h"
#include "storage/store.h"

struct tally {
    uint64_t count, bytes;
};

/* A queue's messages of one priority, or its delayed or its parked ones. In delivery order they are
 * `returned`, then `head`, and then the cold ones, which are only in the store or a batch. */
struct subqueue {
    struct queue *queue;
    uint16_t number;
    uint64_t next_sequence;
    struct heap returned;
    struct entry_ring head;
    uint64_t cold_from; /* the cold messages are numbered from here to `next_sequence` */

    struct tally waiting; /* returned, head and cold together */
    struct tally cold, cold_durable;
    struct tally durable; /* held ones included */
    uint64_t held, durable_held;
    uint64_t oldest_at;       /* of the first message, when that was last in memory */
    uint64_t unexpired_until; /* likewise; 0 when it is not known */
    bool may_expire;

    /* Its part in batches. Sequence numbers below `committed_next` were appended by batches that
     * are committed, and those below `sealed_next` by them or the one being committed. */
    uint64_t batch;
    uint32_t batch_slot;
    uint64_t sealed_next, committed_next;
    bool needs_record; /* even with no durable message left */

    /* The delivery mark: see mark.c. */
    uint64_t position, sealed_mark, safe_mark, flagged;
    uint32_t pace, deliveries;
    uint64_t delivered_us;
    uint64_t awaited_batch; /* raises the mark for a delivery that waits */
    bool is_lively;
    LIST_ENTRY(subqueue) lively_link;

    /* Reading. */
    uint64_t memory;
    uint64_t used_us;
    uint64_t readable_after; /* a batch that a read must see */
    uint64_t generation;     /* a read that began under another is out of date */
    size_t load_size;
    bool is_loading, is_resident;
    LIST_ENTRY(subqueue) resident_link;

    struct schedule *schedule; /* the delayed subqueue's */
};

struct schedule {
    uint64_t id;
    uint64_t next_due;             /* the earliest among the committed messages */
    uint64_t open_due, sealed_due; /* and in each batch that is not committed */
    uint64_t horizon;              /* what is due by then has left, or is leaving */
    uint64_t last_due;             /* of the message that was added last */
    /* Where the next read begins, as it may still find those that were released. */
    uint64_t resume_due, resume_sequence;
};

TAILQ_HEAD(queue_list, queue);
TAILQ_HEAD(consumer_list, consumer);
LIST_HEAD(subqueue_list, subqueue);

struct queue {
    struct broker *broker;
    const struct queue_identity *identity; /* NULL once it is deleted */
    struct queue_settings settings;
    struct exchange *exchange; /* if this is really a delay line */
    uint64_t id;
    bool stored;
    bool has_written, has_warned, may_expire;
    uint32_t references; /* its declaration, holdings, batches, reads and routes */

    struct subqueue **subqueues; /* the ready ones, highest first */
    size_t subqueue_count;
    struct subqueue *delayed, *parked;
    struct heap leaving; /* given back, and to be moved once their bodies are read */
    struct tally ready, unacked;
    struct tally planned; /* while a transaction is checked */
    unsigned high_streak; /* a quorum queue's deliveries since the last of normal priority */

    struct consumer_list consumers;
    struct consumer_list line; /* those that may have room, by priority and then by turn */
    size_t consumer_count;
    struct consumer *active, *elected; /* a single active consumer, and who should be */

    uint64_t used_at;
    uint64_t purge_batch;
    uint64_t hastened_us; /* when an ack last beat the commit of its message */
    struct timer timer;
    struct queue_list *agenda; /* the broker's list that it is in, or NULL */
    TAILQ_ENTRY(queue) agenda_link;
    struct message_counters counters;
};

struct consumer {
    struct name_entry by_tag;
    struct channel *channel;
    struct queue *queue; /* NULL once it is cancelled, and for basic.get */
    struct consumer_options options;
    int64_t priority;
    uint64_t timeout_ms;
    uint64_t unacked;
    uint16_t prefetch;
    bool is_started, is_in_line;
    struct amqp_bytes holder; /* encoded */
    uint64_t holder_batch;
    uint32_t holder_in_batch;
    TAILQ_ENTRY(consumer) queue_link, line_link, channel_link;
};

/* A publish whose confirm waits for a commit. */
struct receipt {
    struct channel *channel;
    struct message *message;
    uint64_t tag, batch;
    size_t copies; /* stored, and not acked yet */
    TAILQ_ENTRY(receipt) link;
};

struct confirms {
    bool selected;
    uint64_t last_tag;
    TAILQ_HEAD(, receipt) receipts; /* by tag, and so by batch */
    size_t receipt_count;
    uint64_t *accepted; /* tags that are yet to be sent */
    size_t accepted_count, accepted_capacity;
    bool is_waiting, is_sending;
    TAILQ_ENTRY(channel) waiting_link, sending_link;
};

/* How far a publish had come when it had to wait. */
struct intake {
    struct message *message;
    size_t staged;          /* bytes of its body */
    struct targets targets; /* retained */
    bool is_routed, is_probed;
    struct probe *probe;
};

struct channel {
    struct broker *broker;
    struct channel_identity identity;
    const struct channel_events *events;
    void *context;
    LIST_ENTRY(channel) link;
    bool is_writable, has_failed, is_settling_all;
    bool is_starved; /* a consumer left its line because the channel had no room */

    struct consumer_list consumers;
    struct name_index consumers_by_tag;
    size_t consumer_count;
    struct consumer *getter; /* stands as the holder of what basic.get took */
    uint16_t prefetch, global_prefetch;
    uint64_t consumed_unacked;

    uint64_t last_tag;
    struct ledger ledger;
    uint64_t bodies_from; /* the holdings before this tag have been made to drop theirs */
    bool has_bodies;
    LIST_ENTRY(channel) bodies_link;
    struct timer timer;
    uint64_t shortest_timeout_ms;

    struct intake intake;
    struct confirms confirms;
    struct transaction *transaction; /* NULL unless selected */
    struct message_counters counters;
};

/* A batch, and the subqueues that take part in it. */
struct round {
    struct batch batch;
    struct subqueue **subqueues; /* beside the batch's own; each retains its queue */
    size_t subqueue_capacity;
    uint64_t number, first_operation;
};

struct journal {
    struct round rounds[2];
    struct round *open;
    struct round *sealed; /* NULL while the writer is idle */
    uint64_t committed;   /* the number of the last committed batch */
    uint64_t committed_operations;
    uint64_t due_us;   /* when the open batch should go; UINT64_MAX while it is empty */
    uint64_t retry_us; /* when the sealed one goes again; UINT64_MAX unless it found no space */
    bool must_write;   /* the writer has work of its own, even if the batch has none */
};

struct disk {
    struct disk_usage usage;
    uint64_t refused, sealed_refused; /* the largest write turned away during each batch */
    uint64_t probe_us, compact_us;    /* UINT64_MAX for never */
    uint64_t next_window_end;
    uint64_t live_at_alarm;
};

struct memory {
    uint64_t windows, held, reading, transactions, outside;
    uint64_t entries;
    uint64_t window_budget, held_budget;
    struct subqueue_list resident_subqueues;
    LIST_HEAD(, channel) channels_with_bodies;
};

struct broker {
    struct broker_options options;
    struct store *store;
    struct view *recovery; /* while it opens */
    struct topology *topology;
    struct journal journal;
    struct disk disk;
    struct memory memory;
    uint64_t last_id;
    bool is_stopping;
    struct store_error fatal;

    uint64_t now, now_us;
    uint64_t clock_offset_ms, advance_left_ms;
    struct timers timers;
    uint64_t sweep_us;
    struct subqueue_list lively_subqueues;

    /* Queues with something to do: now, in the next turn, and after the next commit. */
    struct queue_list awake, yielding, crowded_out;
    uint64_t effort;     /* the steps of background work left in this turn */
    uint64_t move_batch; /* the last one with a message on its way between subqueues */
    unsigned dead_letter_depth;
    struct buffer sent_properties; /* of the last delivery that needed its own */

    STAILQ_HEAD(, read) deferred_reads;
    size_t read_count;
    STAILQ_HEAD(, repair) repairs;
    struct intake import;
    struct recent_key *recent_keys;
    uint64_t warm_probes, probes_to_skip; /* see keys.c */

    LIST_HEAD(, channel) channels;
    TAILQ_HEAD(, channel) confirms_waiting, confirms_sending;
    TAILQ_HEAD(, waiter) waiters;
    uint64_t waiter_round;
    bool has_progressed; /* waiters are to be woken */

    unsigned alarms;
    uint64_t nacks_left;
    struct broker_stats stats;
};
