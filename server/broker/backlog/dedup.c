/* Deduplication keys. They live in the store; only their uncommitted changes are kept here. */
#include <stdlib.h>
#include <uthash.h>

#include "server/broker/backlog/internal.h"

struct key_name {
    uint64_t owner;
    struct key_hash hash;
};

struct recent_key {
    struct key_name name;
    struct key_record record;
    bool exists;
    uint64_t batch;
    UT_hash_handle hh; /* in the order of `batch` */
};

static struct recent_key *find_recent(const struct backlog *backlog, struct key_hash key) {
    struct key_name name = {backlog->id, key};
    struct recent_key *recent;
    HASH_FIND_BYHASHVALUE(hh, backlog->all->recent_keys, &name, sizeof name, (unsigned)key.low,
                          recent);
    return recent;
}

static void change_key(struct backlog *backlog, struct key_hash key,
                       const struct key_record *record) {
    struct backlogs *all = backlog->all;
    struct recent_key *recent = find_recent(backlog, key);
    if (recent != NULL)
        HASH_DELETE(hh, all->recent_keys, recent);
    else
        recent = must_malloc(sizeof *recent);
    *recent = (struct recent_key){
        .name = {backlog->id, key},
        .record = record != NULL ? *record : (struct key_record){0},
        .exists = record != NULL,
        .batch = commit_open(all->committer)->number,
    };
    HASH_ADD_BYHASHVALUE(hh, all->recent_keys, name, sizeof recent->name, (unsigned)key.low,
                         recent);
    struct command command = {.kind = record != NULL ? COMMAND_PUT_KEY : COMMAND_DELETE_KEY,
                              .spilled = !backlog->stored,
                              .subqueue.owner = backlog->id,
                              .hash = key,
                              .key = recent->record};
    commit_add_command(all->committer, &command);
    backlog->has_written = true;
}

void dedup_claim(struct subqueue *subqueue, struct key_hash key, uint64_t sequence) {
    struct key_record record = {.subqueue = subqueue->number,
                                .sequence = subqueue->delays != NULL ? subqueue->delays->schedule
                                                                     : sequence};
    change_key(subqueue->backlog, key, &record);
}

void dedup_release(struct backlog *backlog, struct key_hash key, bool acked) {
    uint64_t window_ms = backlog->settings.deduplication_window_ms;
    if (acked && window_ms > 0)
        backlog_keep_key(backlog, key, window_ms);
    else
        change_key(backlog, key, NULL);
}

void backlog_keep_key(struct backlog *backlog, struct key_hash key, uint64_t window_ms) {
    struct key_record record = {.open_until = time_after(backlog->all->clock->now + 1, window_ms)};
    change_key(backlog, key, &record);
}

void dedup_committed(struct backlogs *backlogs, uint64_t batch) {
    struct recent_key *recent;
    struct recent_key *next;
    HASH_ITER (hh, backlogs->recent_keys, recent, next) {
        if (recent->batch > batch)
            return;
        HASH_DELETE(hh, backlogs->recent_keys, recent); // NOLINT(clang-analyzer-unix.Malloc)
        free(recent);
    }
}

static bool batch_purges(const struct pending_batch *pending, const struct backlog *backlog,
                         const struct key_record *record) {
    for (size_t i = 0; pending != NULL && i < pending->batch.command_count; i++) {
        const struct command *command = &pending->batch.commands[i];
        if (command->kind == COMMAND_DROP_RANGE && command->subqueue.owner == backlog->id &&
            command->subqueue.number == record->subqueue && command->from <= record->sequence &&
            record->sequence < command->to)
            return true;
    }
    return false;
}

static bool find_record(struct backlog *backlog, struct key_hash key, struct key_record *record) {
    const struct recent_key *recent = find_recent(backlog, key);
    if (recent != NULL) {
        *record = recent->record;
        return recent->exists;
    }
    struct view *view = store_begin_view(commit_store(backlog->all->committer));
    bool found = view_find_key(view, backlog->id, !backlog->stored, key, record);
    read_end_view(backlog->all->committer, view);
    return found;
}

bool backlog_has_key(struct backlog *backlog, struct key_hash key) {
    const struct committer *committer = backlog->all->committer;
    struct key_record record;
    if (!find_record(backlog, key, &record))
        return false;
    if (record.open_until != 0)
        return record.open_until > backlog->all->clock->now;
    if (record.subqueue == SUBQUEUE_DELAYED)
        return backlog->delayed != NULL && backlog->delayed->delays->schedule == record.sequence;
    return commit_has_batch(committer, backlog->purge_batch) ||
           !(batch_purges(commit_sealed(committer), backlog, &record) ||
             batch_purges(commit_open(committer), backlog, &record));
}
