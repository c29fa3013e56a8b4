/* What the engine's files ask of each other.
 *
 * Nothing here delivers by itself: it wakes a queue, and each public function ends with
 * broker_work. So a delivery never happens in the middle of another change. */
#pragma once

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "server/broker/engine/model.h"

enum {
    /* Past this weight publishers wait. Background work and then acks may go somewhat further. */
    BATCH_LIMIT = 4 << 20,
    /* A subqueue that has delivered nothing for this long gives up its mark's lead and its window.
     */
    IDLE_US = 500 * 1000,
    UNACKED_SIZE = sizeof(struct entry) + sizeof(struct holding),
};

#define QUEUE_FORMAT "queue '%.*s' in vhost '%.*s'"
#define QUEUE_ARGS(queue)                                                                          \
    BYTES_ARGS((queue)->identity->name), BYTES_ARGS((queue)->identity->vhost_name)

#define COUNT_MESSAGE(channel, queue, counter)                                                     \
    ((channel)->broker->stats.messages.counter++, (channel)->counters.counter++,                   \
     (queue)->counters.counter++)

static inline uint16_t count_up(uint16_t count) {
    return (uint16_t)(count + (count < UINT16_MAX));
}

static inline void tally_add(struct tally *tally, struct tally more) {
    tally->count += more.count;
    tally->bytes += more.bytes;
}

/* Stops at zero, as the counts of a damaged store can be too low. */
static inline void tally_remove(struct tally *tally, struct tally less) {
    tally->count -= min_u64(less.count, tally->count);
    tally->bytes -= min_u64(less.bytes, tally->bytes);
}

/* A body too large for one batch is written over several before its message is accepted. */
static inline bool is_staged(const struct message *message) {
    return message->body.size > BATCH_LIMIT;
}

static inline bool queue_is_deleted(const struct queue *queue) {
    return queue->identity == NULL;
}

static inline struct subqueue_id subqueue_id(const struct subqueue *subqueue) {
    return (struct subqueue_id){subqueue->queue->id, subqueue->number};
}

static inline bool subqueue_delivers(const struct subqueue *subqueue) {
    return subqueue->number < SUBQUEUE_PARKED;
}

/* broker.c */

void broker_set_alarm(struct broker *broker, enum broker_alarm alarm, bool on);
/* The monotonic time at which the broker's clock will say `time`. */
uint64_t broker_monotonic_at(const struct broker *broker, uint64_t time);

/* journal.c: filling and committing batches */

void journal_init(struct journal *journal);
/* Gives the subqueue a part in the open batch, so that its record is written. */
void journal_enlist(struct subqueue *subqueue);
/* Valid until the next is added. */
struct change *journal_add_change(struct subqueue *subqueue, uint64_t sequence);
void journal_append(struct subqueue *subqueue, struct change *change,
                    const struct arrival *arrival);
void journal_add_command(struct broker *broker, const struct command *command);
/* Whether the open batch weighs less than `limit`. If not, it is on its way. */
bool journal_has_room(struct broker *broker, size_t limit);
/* Has the writer look at the store soon, even if nothing has changed. */
void journal_call_writer(struct broker *broker);
/* The ticket of every change so far, without broker_sync's hurry. */
uint64_t journal_ticket(const struct broker *broker);
void journal_turn(struct broker *broker);
uint64_t journal_next_turn(const struct broker *broker);
void journal_collect(struct broker *broker, bool wait);
/* Commits everything, waiting for it. */
bool journal_flush(struct broker *broker);
void journal_free(struct journal *journal);

/* disk.c: the space for batches */

/* Whether a publisher may add `size` bytes to the open batch. If not, a commit will follow. */
bool disk_admits(struct broker *broker, uint64_t size);
/* Whether one more dead letter or due message may be routed. If not, a commit will follow. */
bool disk_admits_copies(struct broker *broker);
void disk_prepare(struct broker *broker, struct batch *batch);
void disk_review(struct broker *broker, const struct batch *batch,
                 const struct commit_result *result);
/* Returns when it wants its next turn. */
uint64_t disk_turn(struct broker *broker);

/* reads.c: work for the reader thread */

/* Begins an allocation, which read_start takes over. `run` has `found` to itself until `done`. */
struct read {
    struct store_read job;
    void (*done)(struct read *read); /* event thread; the queue may be deleted by then */
    struct queue *queue;
    uint64_t after_batch;
    struct stored_message *found;
    size_t count, capacity, bytes;
    STAILQ_ENTRY(read) link;
};

/* It runs once `after_batch` is committed. */
void read_start(struct read *read);
/* Reader thread: takes over the message. */
void read_keep(struct read *read, const struct stored_message *found);
void reads_start_deferred(struct broker *broker);
void reads_collect(struct broker *broker);

/* subqueue.c */

struct subqueue *subqueue_new(struct queue *queue, uint16_t number,
                              const struct subqueue_record *record);
/* Frees its entries, but not the held ones, and records nothing. */
void subqueue_clear(struct subqueue *subqueue);
void subqueue_free(struct subqueue *subqueue);
void subqueue_count_waiting(struct subqueue *subqueue, struct tally tally, bool add);
void subqueue_append(struct subqueue *subqueue, const struct arrival *arrival);
/* The next entry, which has its message or is damaged. NULL while that is being read. */
struct entry *subqueue_first(struct subqueue *subqueue);
void subqueue_pop(struct subqueue *subqueue);
void subqueue_put_back(struct entry *entry);
void subqueue_purge(struct subqueue *subqueue);
/* Ends a message that has no entry. The message stays the caller's. */
struct arrival subqueue_take_stored(struct subqueue *subqueue, const struct stored_message *found);
void subqueue_report_damage(struct subqueue *subqueue, uint64_t sequence, uint64_t claimed_id);
uint64_t subqueue_oldest_at(struct subqueue *subqueue);
void subqueue_seal(struct subqueue *subqueue, struct batch_subqueue *part);
void subqueue_committed(struct subqueue *subqueue);

/* window.c: which messages of a subqueue are in memory */

bool window_admits(const struct subqueue *subqueue, const struct arrival *arrival);
/* Brings cold messages in: because the head is empty, or ahead of that. */
void window_fill(struct subqueue *subqueue);
void window_read_ahead(struct subqueue *subqueue);
/* Counts a message out of the cold ones. */
void window_count_out(struct subqueue *subqueue, const struct stored_message *found);
/* Call it when no cold message is left. */
void window_close_cold(struct subqueue *subqueue);
/* Makes the last entry of the head cold. */
void window_fold_last(struct subqueue *subqueue);
void windows_shed(struct broker *broker);
bool windows_are_crowded(const struct broker *broker);

/* bodies.c: the bodies of messages that were delivered once */

void bodies_note_delivery(struct channel *channel);
void bodies_forget_channel(struct channel *channel);
void bodies_write(struct holding *holding);
/* Reads the bodies of the heap's first entries. */
void bodies_fetch_heap(struct queue *queue, struct heap *heap);
/* Reads the bodies of the holdings from `first` up to the tag `last_tag`, or some of them. */
void bodies_fetch_held(struct channel *channel, const struct holding *first, uint64_t last_tag);

/* mark.c */

/* If not, a commit will raise the mark. */
bool mark_allows(const struct entry *entry);
void mark_note_delivery(const struct entry *entry);
uint64_t mark_seal(struct subqueue *subqueue);
void mark_committed(struct subqueue *subqueue);
void mark_forget(struct subqueue *subqueue);
/* Draws back the marks of the subqueues that are idle, or of all. */
void marks_draw_back(struct broker *broker, bool all);

/* delays.c */

void delays_add(struct queue *queue, const struct arrival *arrival, uint64_t wait_ms);
/* Releases what is due, and returns when more will be. */
uint64_t delays_release(struct subqueue *subqueue);

/* keys.c: deduplication */

bool keys_of_message(const struct message *message, struct key_hash *key);
bool keys_contain(struct queue *queue, struct key_hash key);
void keys_claim(struct subqueue *subqueue, struct key_hash key, uint64_t sequence);
void keys_release(struct queue *queue, struct key_hash key, bool acked);
void keys_committed(struct broker *broker, uint64_t batch);
/* Whether the keys of the intake's targets are at hand. If not, a read is bringing them. */
bool keys_are_warm(struct intake *intake, const struct message *message);
void keys_abandon_probe(struct intake *intake);

/* queue.c */

struct delay_line {
    struct queue queue;
};

static inline struct queue *queue_retain(struct queue *queue) {
    queue->references++;
    return queue;
}

void queue_release(struct queue *queue);
/* Makes it if need be. */
struct subqueue *queue_subqueue(struct queue *queue, uint16_t number);
struct subqueue *queue_subqueue_for(struct queue *queue, const struct message *message, bool retry);
/* Whether it would be past its length limits with `more`. */
bool queue_overflows(const struct queue *queue, struct tally more);

/* dispatch.c: what a queue does by itself */

void queue_wake(struct queue *queue);
void queue_put_on(struct queue *queue, struct queue_list *agenda);
void broker_work(struct broker *broker);
/* Whether background work may take another step. If not, the queue is woken when it may. */
bool queue_may_step(struct queue *queue);
/* The same for a step that routes a message, which can then take more disk than before. */
bool queue_may_route(struct queue *queue);
/* Drops what is past its limits and in memory, unless a consumer has room. Delivers nothing. */
void queue_trim_unless_wanted(struct queue *queue);
/* Drops the expired messages at its head, and returns when the next one expires. */
uint64_t queue_expire(struct queue *queue);
/* For basic.get: OUTCOME_DONE with the next entry, still in its subqueue, or with NULL. */
enum outcome queue_peek(struct queue *queue, struct entry **entry);

/* arrivals.c: putting a message into its targets */

struct spread {
    size_t accepted, durable, duplicates, refused;
    size_t diverted; /* refused, and dead-lettered for it */
};

static inline struct queue *target_queue(const struct target *target) {
    return target->queue != NULL ? target->queue : &target->line->queue;
}

void targets_retain(const struct targets *targets);
void targets_release(struct targets *targets);
struct route route_of(const struct message *message);
/* Whether the queue would take the message with no loss, of it or of another. */
bool queue_has_place(struct queue *queue, struct message *message);
void queue_accept(struct queue *queue, struct arrival arrival, struct spread *spread);
struct spread targets_accept(const struct targets *targets, const struct arrival *arrival);

/* departures.c: dead letters, backoffs and parking */

/* Each takes an entry that is neither ready nor held any more, and frees it or finds it a place. */
void entry_die(struct entry *entry, enum death_reason reason);
/* `kind` is RETRY_FAILED or RETRY_RETURNED. */
void entry_give_back(struct entry *entry, enum retry_type kind);
bool entry_is_poison(const struct entry *entry);
void queue_move_leaving(struct queue *queue);
/* Returns whether any queue took it. */
bool dead_letter(struct queue *queue, const struct arrival *arrival, enum death_reason reason);

/* consumers.c */

static inline uint64_t consumer_timeout_ms(const struct consumer *consumer,
                                           const struct queue *queue) {
    return consumer->timeout_ms != QUEUE_UNSET ? consumer->timeout_ms
                                               : queue->settings.consumer_timeout_ms;
}

/* The consumer whose turn it is, or NULL. */
struct consumer *consumers_next(struct queue *queue);
/* Sends it to the back of its line. */
void consumer_pass_turn(struct consumer *consumer);
/* Follows the settling of one of its deliveries, and may free it. */
void consumer_settled(struct consumer *consumer);
/* May retire its queue, and free it. */
void consumer_cancel(struct consumer *consumer);
struct consumer *consumers_getter(struct channel *channel);
void consumers_close(struct channel *channel);
/* Puts the channel's consumers back in line, if its own limits have kept them out. */
void consumers_resume(struct channel *channel);

/* deliveries.c */

/* Takes the first entry of its subqueue. */
void deliver(struct consumer *consumer, struct entry *entry);
void deliveries_time_out(struct timer *timer);
/* Has the channel look at its holdings again, as a queue's timeout has changed. */
void deliveries_review_timeout(struct channel *channel, uint64_t timeout_ms);

/* settling.c */

/* Whether its message has gone meanwhile, so that no verdict has any effect. */
static inline bool holding_is_void(const struct holding *holding) {
    return entry_is(holding->entry, ENTRY_ENDED) ||
           queue_is_deleted(holding->entry->subqueue->queue);
}

/* Whether the verdict can be carried out now. If not, a read or a commit is under way. */
bool holding_is_settleable(struct channel *channel, const struct holding *holding,
                           enum verdict verdict, uint64_t last_tag);
void holding_settle(struct channel *channel, struct holding *holding, enum verdict verdict);
void holdings_give_back(struct channel *channel, enum verdict verdict);
/* Follows the above: lets consumers have more. */
void holdings_settled(struct channel *channel);

/* publish.c */

/* Lets go of the intake's message, its targets and its staged body. */
void intake_reset(struct broker *broker, struct intake *intake);
/* About what putting the message into the targets would write. */
uint64_t targets_weight(const struct targets *targets, const struct message *message);
void body_unstage(struct broker *broker, const struct message *message);
/* Puts an accepted message into its targets, or returns it. */
struct spread publish_to(struct channel *channel, const struct targets *targets,
                         struct message *message, bool mandatory);

/* confirms.c */

/* Numbers a publish. `targets` are those that `spread` tells of. */
void confirms_note(struct channel *channel, struct message *message, const struct targets *targets,
                   const struct spread *spread);
/* One of the message's stored copies was acked. */
void confirms_hasten(struct receipt *receipt, struct queue *queue);
void confirms_committed(struct broker *broker);
void confirms_send(struct broker *broker);
void confirms_close(struct channel *channel);

/* transaction.c */

uint64_t transaction_size(const struct transaction *transaction);
/* Takes over `message`, and the targets and the staged body of the channel's intake. */
void transaction_add_publish(struct channel *channel, struct message *message, bool mandatory);
bool transaction_add_verdict(struct channel *channel, struct holding *holding, enum verdict verdict,
                             struct amqp_error *error);
bool transaction_has_room(const struct channel *channel, uint64_t size, struct amqp_error *error);
void transaction_describe(const struct transaction *transaction, struct channel_info *info);
void transaction_close(struct channel *channel);

/* repair.c */

bool repairs_can_go_on(const struct broker *broker);
void repairs_turn(struct broker *broker);
void repairs_free(struct broker *broker);
