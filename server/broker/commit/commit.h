/* Group commit. Every change joins the open batch, which fills while the writer thread commits the
 * sealed one. The committer knows no feature: each registers as a participant. Event thread only.
 */
#pragma once

#include "protocol/error.h"
#include "server/broker/shared/clock.h"
#include "server/broker/shared/counters.h"
#include "server/broker/shared/options.h"
#include "server/broker/shared/outcome.h"
#include "storage/store.h"

/* Past this weight publishers wait. Background work and then acks may go somewhat further. */
enum { BATCH_LIMIT = 4 << 20 };

/* A request may change this many messages at once. For more, see commit_take_bulk_step. */
enum { BULK_THRESHOLD = 1024 };

/* A body too large for one batch is written over several before its message is accepted. */
static inline bool is_staged(const struct message *message) {
    return message->body.size > BATCH_LIMIT;
}

struct committer;

/* Batches are numbered from 1 in each boot, and so are the changes through all of them. */
struct pending_batch {
    struct batch batch;
    uint64_t number, first_change;
};

/* Embed one. Participants are called in the order of their registering, and any call may be
 * NULL. None may add to a batch's changes or commands. */
struct commit_participant {
    /* The batch is about to go to the writer. */
    void (*seal)(struct commit_participant *participant, struct pending_batch *sealed);
    /* It is on disk, and in a cluster on that of every node in sync. */
    void (*committed)(struct commit_participant *participant, const struct pending_batch *done);
    /* commit_is_proven holds for more proofs than it did. */
    void (*proven)(struct commit_participant *participant);
    STAILQ_ENTRY(commit_participant) link;
};

/* committer.c: its life, which is the broker's to drive */

/* Takes over `store`, unless it is the replicas'. `options` and `clock` outlive the committer. */
struct committer *committer_new(struct store *store, const struct broker_options *options,
                                const struct broker_clock *clock);
/* Stops the store's threads and ends every read. Nothing more is committed. */
void committer_stop(struct committer *committer);
void committer_free(struct committer *committer);
void commit_register(struct committer *committer, struct commit_participant *participant);
/* Takes what the store's threads have finished. */
void commit_collect(struct committer *committer);
/* The same for the replicas, if there are any. */
void commit_hear_replicas(struct committer *committer);
/* Starts a commit if one is due. Returns when the disk wants to be looked at again. */
uint64_t commit_turn(struct committer *committer);
/* The monotonic time at which the next commit is due, or UINT64_MAX. */
uint64_t commit_due_us(const struct committer *committer);
/* Commits everything, waiting for it. */
bool commit_flush(struct committer *committer);
void commit_report(const struct committer *committer, struct broker_stats *stats);

/* batches.c: adding to the open batch */

struct store *commit_store(const struct committer *committer);
/* An id that this store has never used and never will again. */
uint64_t commit_new_id(struct committer *committer);
const struct pending_batch *commit_open(const struct committer *committer);
/* NULL while the writer is idle. */
const struct pending_batch *commit_sealed(const struct committer *committer);
/* The open batch, for adding to. Its commit follows within a millisecond, or when it can. */
struct batch *commit_edit(struct committer *committer);
/* Takes back an append of the open batch. If nothing else is left, the millisecond begins anew. */
void commit_cancel(struct committer *committer, struct change *change, bool is_staged);
void commit_add_command(struct committer *committer, const struct command *command);
void commit_put_definition(struct committer *committer, const struct definition *definition);
void commit_delete_definition(struct committer *committer, uint64_t id);
/* Has the writer look at the store soon, even if nothing has changed. */
void commit_call_writer(struct committer *committer);
/* Whether the open batch weighs less than `limit`. If not, it is on its way. */
bool commit_is_lighter_than(struct committer *committer, size_t limit);
/* The same for a change whose commit nobody waits for. */
bool commit_has_room(struct committer *committer);
/* For a request that changes any number of messages: whether it may change one more now. A batch
 * takes a few thousand such changes, so that its commit stays short. If not, waiters are woken when
 * it may. */
bool commit_take_bulk_step(struct committer *committer);
bool commit_has_bulk_steps(const struct committer *committer);

/* The number of the batch that covers every change so far. */
uint64_t commit_covering_batch(const struct committer *committer);
/* The same, and asks for that batch to be committed at once. */
uint64_t commit_sync(struct committer *committer);
bool commit_has_batch(const struct committer *committer, uint64_t number);
bool commit_has_change(const struct committer *committer, uint64_t number);

/* Why the store can go on no longer, or NULL. */
const char *commit_fatal_error(const struct committer *committer);

/* proofs.c: that a cluster's leader still led, for what it promises without a commit. For a broker
 * that runs alone every proof holds at once. */

uint64_t commit_next_proof(const struct committer *committer);
bool commit_is_proven(const struct committer *committer, uint64_t proof);
/* For a proof that no commit may bring soon. */
void commit_hurry_proof(struct committer *committer, uint64_t proof);
/* Has the next commit_sync wait for a proof, even if there is nothing to commit. */
void commit_require_proof(struct committer *committer);
/* Whether another node takes over with a sound copy, so that nothing here is set aside. */
bool commit_yields_for_damage(struct committer *committer);

/* disk.c: the space for batches. Where the answer is no, a commit will follow. */

/* Whether a publisher may add `size` bytes to the open batch. */
bool disk_admits(struct committer *committer, uint64_t size);
/* Whether one more dead letter or due message may be routed. */
bool disk_admits_copies(struct committer *committer);
/* Fails when the disk has only room for acks and deletes. */
bool disk_admits_definition(const struct committer *committer, struct amqp_error *error);
/* Whether no more space can be held, so that publishers will soon be blocked. */
bool disk_is_short(const struct committer *committer);
/* While histories have bytes left to give up, a short disk makes publishers wait but blocks none.
 */
void disk_note_history(struct committer *committer, uint64_t bytes);

/* waiters.c: those who wait for a commit, a read or the end of an alarm */

void commit_wait(struct committer *committer, struct waiter *waiter);
void commit_cancel_wait(struct committer *committer, struct waiter *waiter);
/* Something has happened that a waiter may care about. */
void commit_note_progress(struct committer *committer);
bool commit_has_progressed(const struct committer *committer);
void commit_wake_waiters(struct committer *committer);
unsigned commit_alarms(const struct committer *committer);
void commit_set_alarm(struct committer *committer, enum broker_alarm alarm, bool on);
