/* The broker: all queues and their store. It has no sockets and reads no clock. Everything in this
 * folder belongs to the event thread.
 *
 * The event loop calls broker_set_time when it wakes and after each read, and broker_turn before it
 * sleeps. It wakes for broker_wake_fd and at the time that broker_turn returns. */
#pragma once

#include "protocol/error.h"
#include "server/broker/shared/counters.h"
#include "server/broker/shared/options.h"
#include "server/broker/shared/outcome.h"

struct broker;

/* Opens or creates the store and recovers from it. */
struct broker *broker_open(const struct broker_options *options, struct store_error *error);
/* Whether nothing was ever defined in the store, so that it needs its first vhost and user. */
bool broker_is_new(const struct broker *broker);
/* Begins a shutdown: deliveries stop, and the channels that close from here on count no returns
 * against their messages and take no auto-delete queues with them. */
void broker_stop(struct broker *broker);
/* Commits what is left, waiting for the disk, and frees everything. Close all channels first.
 * Returns false, having logged why, if that commit failed. */
bool broker_close(struct broker *broker);

/* Stops all deliveries, or lets them go on. It is not stored. */
void broker_set_draining(struct broker *broker, bool is_draining);
/* Takes over the memory limit, the consumer timeout and every `max_` of `options`. */
void broker_set_limits(struct broker *broker, const struct broker_options *options);

/* Its parts, each of which has a folder here. They last until broker_close. */
struct committer *broker_committer(const struct broker *broker);
struct queues *broker_queues(const struct broker *broker);
struct topology *broker_topology(const struct broker *broker);
struct channels *broker_channels(const struct broker *broker);
struct jobs *broker_jobs(const struct broker *broker);

void broker_set_time(struct broker *broker, uint64_t wall_ms, uint64_t monotonic_us);
/* Milliseconds since 1970, as messages and timers see it. */
uint64_t broker_now(const struct broker *broker);
/* Readable when the store has finished something. Call broker_collect then. */
int broker_wake_fd(const struct broker *broker);
void broker_collect(struct broker *broker);
/* Fires timers, does a bounded share of waiting work, wakes waiters and starts a commit. Returns
 * the monotonic time by which it wants the next turn: 0 for at once, UINT64_MAX for never. */
uint64_t broker_turn(struct broker *broker);
/* How much CPU time a turn of the event loop has taken, for the statistics. */
void broker_note_turn(struct broker *broker, uint64_t cpu_us);
/* Why the store can go on no longer, or NULL. Log it and exit with 1, sending nothing more. */
const char *broker_fatal_error(const struct broker *broker);

/* Wakes `waiter` once, from broker_turn, after the next commit, read or change of alarms. It then
 * looks whether it can go on, and waits again if not. Waiting twice is waiting once. */
void broker_wait(struct broker *broker, struct waiter *waiter);
/* Harmless if it is not waiting. */
void broker_cancel_wait(struct broker *broker, struct waiter *waiter);

/* Asks for a prompt commit of every change so far, and returns the number of that batch. A reply
 * that promises a stored change goes out only when broker_is_synced. */
uint64_t broker_sync(struct broker *broker);
bool broker_is_synced(const struct broker *broker, uint64_t batch);
/* In a cluster, has the next broker_sync wait for the other nodes even if nothing has changed. A
 * leader that has been replaced may find nothing to change only because it is out of date. */
void broker_require_proof(struct broker *broker);

/* An id that this store has never used and never will again. */
uint64_t broker_new_id(struct broker *broker);
/* Ask before storing something new. Fails when the disk has only room for acks and deletes. */
bool broker_may_define(const struct broker *broker, struct amqp_error *error);
/* Ask before a change whose commit nobody waits for. If not, broker_wait and ask again. */
bool broker_has_room(struct broker *broker);
/* Both join the open batch, so changes made in one turn commit together. Copies the fields. */
void broker_put_definition(struct broker *broker, const struct definition *definition);
void broker_delete_definition(struct broker *broker, uint64_t id);

/* A set of enum broker_alarm. */
unsigned broker_alarms(const struct broker *broker);
/* Counts memory held outside the broker (half-sent messages, unsent output) against its limit.
 * ALARM_MEMORY follows at once, and waiters hear of it in the next turn. */
void broker_charge_memory(struct broker *broker, int64_t bytes);

/* Valid until the next call into the broker. */
const struct broker_stats *broker_stats(struct broker *broker);

/* Test controls. */
void broker_block_publishers(struct broker *broker, bool blocked);
/* The next `count` publishes in confirm mode are nacked and dropped. */
void broker_nack_next(struct broker *broker, uint64_t count);
/* Moves the clock ahead, stopping at each timer until its work is done. */
void broker_advance_clock(struct broker *broker, uint64_t milliseconds);
/* True while the clock is still advancing or work that is due waits for a turn or for the disk. */
bool broker_is_busy(const struct broker *broker);
