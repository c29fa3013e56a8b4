#include "server/broker/commit/internal.h"

/* How long a change that nobody waits for may wait. An ack in that time cancels the write of its
 * message. */
enum { COMMIT_SPACING_US = 1000 };
/* Cancelled changes still take memory, and watermarks must follow the deliveries. */
enum { POSTPONEMENT_MAX_US = 10 * 1000 };

enum { BULK_STEPS_MAX = 4096 };

struct store *commit_store(const struct committer *committer) {
    return committer->store;
}

uint64_t commit_new_id(struct committer *committer) {
    return ++committer->last_id;
}

const struct pending_batch *commit_open(const struct committer *committer) {
    return committer->open;
}

const struct pending_batch *commit_sealed(const struct committer *committer) {
    return committer->sealed;
}

struct batch *commit_edit(struct committer *committer) {
    if (committer->due_us == UINT64_MAX) {
        committer->opened_us = committer->clock->now_us;
        committer->due_us = committer->opened_us + COMMIT_SPACING_US;
    }
    return &committer->open->batch;
}

/* A commit now would only catch the next message on its way to a consumer. */
void commit_cancel(struct committer *committer, struct change *change, bool is_staged) {
    struct batch *batch = commit_edit(committer);
    batch_cancel(batch, change, is_staged);
    if (committer->due_us == 0 || !batch_is_all_cancelled(batch))
        return;
    uint64_t now_us = committer->clock->now_us;
    bool is_old = now_us >= committer->opened_us + POSTPONEMENT_MAX_US;
    committer->due_us = is_old ? 0 : now_us + COMMIT_SPACING_US;
}

void commit_add_command(struct committer *committer, const struct command *command) {
    batch_add_command(commit_edit(committer), command);
}

void commit_put_definition(struct committer *committer, const struct definition *definition) {
    batch_put_definition(commit_edit(committer), definition);
}

void commit_delete_definition(struct committer *committer, uint64_t id) {
    commit_add_command(committer, &(struct command){.kind = COMMAND_DELETE_DEFINITION, .id = id});
}

void commit_call_writer(struct committer *committer) {
    commit_edit(committer);
    committer->must_write = true;
}

bool commit_is_lighter_than(struct committer *committer, size_t limit) {
    if (committer->open->batch.weight < limit)
        return true;
    commit_sync(committer);
    return false;
}

bool commit_has_room(struct committer *committer) {
    return commit_is_lighter_than(committer, 2 * BATCH_LIMIT);
}

bool commit_has_bulk_steps(const struct committer *committer) {
    return committer->bulk_steps < BULK_STEPS_MAX;
}

bool commit_take_bulk_step(struct committer *committer) {
    if (!commit_has_bulk_steps(committer)) {
        commit_sync(committer);
        return false;
    }
    committer->bulk_steps++;
    return true;
}

uint64_t commit_covering_batch(const struct committer *committer) {
    return committer->open->number - (committer->due_us == UINT64_MAX);
}

uint64_t commit_sync(struct committer *committer) {
    if (committer->due_us != UINT64_MAX)
        committer->due_us = 0;
    return commit_covering_batch(committer);
}

bool commit_has_batch(const struct committer *committer, uint64_t number) {
    return committer->committed >= number;
}

bool commit_has_change(const struct committer *committer, uint64_t number) {
    return number < committer->first_uncommitted;
}

const char *commit_fatal_error(const struct committer *committer) {
    return committer->fatal.text[0] != '\0' ? committer->fatal.text : NULL;
}
