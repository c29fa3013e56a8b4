/* In the place of a leader's broker: each batch stores a numbered task for good, and stirs the rest
 * of the store with messages, overwrites, deletes and purges. */
#include <inttypes.h>

#include "tests/unit/replication/sim.h"

/* Tasks have the ids from FIRST_TASK up, and what comes and goes has those below. */
enum { FIRST_TASK = 100, OWNERS = 4, DEFINITIONS = 12 };

static uint64_t last_task = FIRST_TASK;
static uint32_t newest_epoch; /* in which a broker has served */

static void define(struct batch *batch, uint64_t id, size_t size) {
    static uint8_t filler[6000];
    set_number(filler, last_task, 8);
    batch_put_definition(batch, &(struct definition){id, DEFINITION_POLICY, {filler, 8 + size}});
}

static void append_message(struct batch *batch, uint64_t owner) {
    static const uint8_t body[9000];
    struct message *message =
        message_new(&(struct message_parts){.body = {body, one_in(4) ? sizeof body : 50}});
    message->id = message->body_id = last_task;
    uint32_t subqueue = batch_add_subqueue(batch, (struct subqueue_id){owner, 0}, 0);
    batch_append(batch, batch_add_change(batch, subqueue, last_task), message, false);
    message_release(message);
}

static void fill(struct batch *batch) {
    define(batch, ++last_task, 0);
    if (one_in(2))
        define(batch, 1 + random_below(DEFINITIONS), one_in(4) ? 5000 : 20);
    if (one_in(4))
        batch_add_command(batch, &(struct command){.kind = COMMAND_DELETE_DEFINITION,
                                                   .id = 1 + random_below(DEFINITIONS)});
    /* An owner's id is never used again once it has been dropped. */
    uint64_t owner = 1 + last_task / 8;
    if (one_in(2))
        append_message(batch, owner);
    if (one_in(3))
        batch_add_command(batch,
                          &(struct command){.kind = COMMAND_DROP_OWNER,
                                            .subqueue.owner = owner - 1 - random_below(OWNERS)});
}

void broker_forget(struct host *host) {
    batch_reset(&host->broker.batch);
    batch_free(&host->broker.batch);
    host->broker = (struct sim_broker){0};
}

static void attach(struct host *host) {
    host->broker.epoch = replicator_epoch(host->node);
    newest_epoch = (uint32_t)max_u64(newest_epoch, host->broker.epoch);
    trace("node%zu serves epoch %" PRIu32, host->index, host->broker.epoch);
    replicator_attach_broker(host->node);
    if (host->broker.epoch == newest_epoch)
        check_leader(host);
}

static void commit_batches(struct host *host) {
    struct sim_broker *broker = &host->broker;
    struct commit_result result;
    if (broker->task != 0 && replicator_take_commit(host->node, &result)) {
        trace("node%zu confirms task %" PRIu64, host->index, broker->task);
        if (broker->was_replaced)
            violation("C: node%zu committed a batch after it had been replaced", host->index);
        check_confirm(broker->task);
        batch_reset(&broker->batch);
        broker->task = 0;
    }
    if (broker->task == 0 && one_in(4)) {
        fill(&broker->batch);
        broker->task = last_task;
        broker->was_replaced = broker->epoch < newest_epoch;
        replicator_commit(host->node, &broker->batch);
    }
}

static void ask_for_proofs(struct host *host) {
    struct sim_broker *broker = &host->broker;
    if (broker->proof != 0 && replicator_proven(host->node) < broker->proof)
        return;
    if (broker->proof != 0 && broker->was_replaced_at_proof)
        violation("H: node%zu proved that it led, after it had been replaced", host->index);
    broker->proof = replicator_next_proof(host->node);
    broker->was_replaced_at_proof = broker->epoch < newest_epoch;
    replicator_hurry_proof(host->node, broker->proof);
}

void broker_tick(struct host *host) {
    bool may_serve = replicator_may_serve(host->node);
    if (may_serve && host->broker.epoch == 0)
        attach(host);
    if (may_serve) {
        commit_batches(host);
        ask_for_proofs(host);
    } else if (host->broker.epoch != 0 && !replicator_holds_batch(host->node)) {
        broker_forget(host);
        replicator_detach_broker(host->node);
    }
}
