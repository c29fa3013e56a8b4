/* The writer numbers, counts and trims a history. This tells it what has finished and what the
 * limits are, and reads the counts back after each commit. */
#include "server/broker/backlog/history.h"

#include <stdlib.h>

#include "base/log.h"
#include "server/broker/backlog/internal.h"

/* An idle history is trimmed for its age no more often than this. */
enum { TRIM_INTERVAL_MS = 1000 };
enum { SHED_WHOLE_BELOW = 1 << 20, SHED_LOG_INTERVAL_MS = 60 * 1000 };

struct backlog_history {
    struct backlog *backlog;
    struct history_counts counts;
    uint64_t batch; /* the last in which it has a part, at `batch_slot` */
    uint32_t batch_slot;
    uint64_t purge_batch;
    uint64_t trimmed_at;
    uint64_t shed_to; /* a lower cap, while the disk is short; otherwise UINT64_MAX */
    LIST_ENTRY(backlog_history) link;
};

struct histories {
    struct backlogs *all;
    struct commit_participant participant;
    LIST_HEAD(, backlog_history) list;
    /* Those with a part in a batch, by the parity of its number. Each retains its backlog. */
    struct parts {
        struct backlog_history **items;
        size_t count, capacity;
    } parts[2];
    uint64_t bytes;
    size_t shedding; /* how many have a `shed_to` */
    uint64_t quiet_until;
};

bool history_is_kept(const struct backlog *backlog) {
    return backlog->settings.history_max_bytes != 0;
}

static struct backlog_history *history_of(struct backlog *backlog) {
    if (backlog->history == NULL) {
        backlog->history = must_malloc(sizeof *backlog->history);
        *backlog->history = (struct backlog_history){.backlog = backlog, .shed_to = UINT64_MAX};
        LIST_INSERT_HEAD(&backlog->all->histories->list, backlog->history, link);
    }
    return backlog->history;
}

static void set_counts(struct backlog_history *history, struct history_counts counts) {
    struct histories *histories = history->backlog->all->histories;
    histories->bytes += counts.bytes - history->counts.bytes;
    history->counts = counts;
    if (history->shed_to != UINT64_MAX && counts.bytes <= history->shed_to) {
        history->shed_to = UINT64_MAX;
        histories->shedding--;
    }
    disk_note_history(histories->all->committer, histories->bytes);
}

void history_restore(struct backlog *backlog) {
    struct history_counts counts = view_history(backlog->all->recovery, backlog->id, false);
    if (counts.count > 0 || counts.awaits_purged)
        set_counts(history_of(backlog), counts);
}

void history_forget(struct backlog *backlog) {
    if (backlog->history == NULL)
        return;
    set_counts(backlog->history, (struct history_counts){0});
    LIST_REMOVE(backlog->history, link);
}

/* Its part in the open batch. */
static uint32_t enlist(struct backlog *backlog) {
    struct backlog_history *history = history_of(backlog);
    struct committer *committer = backlog->all->committer;
    uint64_t number = commit_open(committer)->number;
    if (history->batch == number)
        return history->batch_slot;
    history->batch = number;
    history->batch_slot = batch_add_history(commit_edit(committer), backlog->id, !backlog->stored);
    struct parts *parts = &backlog->all->histories->parts[number % 2];
    parts->items = array_grow((void *)parts->items, parts->count, &parts->capacity,
                              sizeof(struct backlog_history *));
    parts->items[parts->count++] = history;
    backlog->references++;
    backlog->has_written = true;
    return history->batch_slot;
}

static void add(struct backlog *backlog, struct batch_finish item, size_t body_size,
                struct finish finish) {
    uint32_t part = enlist(backlog);
    finish.at = backlog->all->clock->now;
    batch_add_finish(commit_edit(backlog->all->committer), part, item, body_size, &finish);
}

/* Ending it would cancel an append in the open batch, so that the writer could not copy it. */
static struct message *message_at_hand(const struct entry *entry) {
    const struct pending_batch *open = commit_open(committer_of(entry->subqueue));
    if (entry->message != NULL || entry->change < open->first_change)
        return entry->message;
    return open->batch.changes[entry->change - open->first_change].message;
}

void history_add_entry(const struct entry *entry, struct finish finish) {
    struct backlog *backlog = entry->subqueue->backlog;
    if (!history_is_kept(backlog) || entry_is(entry, ENTRY_DAMAGED))
        return;
    struct batch_finish item = {
        .message = message_at_hand(entry),
        .sequence = entry->sequence,
        .subqueue = entry->subqueue->number,
        .spilled = !entry_is(entry, ENTRY_DURABLE),
        .deliveries = entry->deliveries,
        .returns = entry->returns,
    };
    if (entry_is(entry, ENTRY_GROUPED))
        item.group = group_hooks_of(entry->subqueue)->entry_group(entry);
    add(backlog, item, entry->size, finish);
}

void history_add(struct backlog *backlog, const struct arrival *departed, struct finish finish) {
    struct batch_finish item = {.message = departed->message,
                                .deliveries = departed->deliveries,
                                .returns = departed->returns,
                                .group = departed->terms.group};
    if (history_is_kept(backlog))
        add(backlog, item, departed->message->body.size, finish);
}

uint64_t history_note_purge(struct backlog *backlog) {
    if (!history_is_kept(backlog))
        return 0;
    enlist(backlog);
    backlog->history->purge_batch = backlog->history->batch;
    return backlog->all->clock->now;
}

void history_erase_message(struct backlog *backlog, uint64_t sequence) {
    enlist(backlog);
    commit_add_command(backlog->all->committer, &(struct command){.kind = COMMAND_ERASE_FINISHED,
                                                                  .subqueue.owner = backlog->id,
                                                                  .spilled = !backlog->stored,
                                                                  .from = sequence});
}

struct tally history_tally(const struct backlog *backlog) {
    const struct backlog_history *history = backlog->history;
    return history != NULL ? (struct tally){history->counts.count, history->counts.bytes}
                           : (struct tally){0};
}

uint64_t history_end(const struct backlog *backlog) {
    return backlog->history != NULL ? backlog->history->counts.next_sequence : 0;
}

bool history_awaits_purged(const struct backlog *backlog) {
    const struct backlog_history *history = backlog->history;
    return history != NULL && !backlog->is_closed &&
           (history->counts.awaits_purged ||
            !commit_has_batch(backlog->all->committer, history->purge_batch));
}

static uint64_t cap_of(const struct backlog_history *history) {
    return min_u64(history->backlog->settings.history_max_bytes, history->shed_to);
}

uint64_t history_next_trim(const struct backlog *backlog) {
    const struct backlog_history *history = backlog->history;
    if (history == NULL || !commit_has_batch(backlog->all->committer, history->batch))
        return UINT64_MAX;
    if (history->counts.awaits_purged || history->counts.bytes > cap_of(history))
        return 0;
    if (history->counts.count == 0)
        return UINT64_MAX;
    uint64_t due = time_after(history->counts.oldest_at, backlog->settings.history_ttl_ms);
    /* What was due at the last trim is left only because that ran out of time. */
    return due <= history->trimmed_at ? due : max_u64(due, history->trimmed_at + TRIM_INTERVAL_MS);
}

void history_start_trim(struct backlog *backlog) {
    enlist(backlog);
    backlog->history->trimmed_at = backlog->all->clock->now;
    backlog_note_move(backlog, backlog->history->batch, 0);
}

/* Every history loses its older half, again and again until the disk has room. */
static void shed(struct histories *histories) {
    uint64_t now = histories->all->clock->steady;
    if (histories->quiet_until <= now) {
        log_warning("the disk is short of space: giving up history, the oldest first");
        histories->quiet_until = now + SHED_LOG_INTERVAL_MS;
    }
    struct backlog_history *history;
    LIST_FOREACH (history, &histories->list, link) {
        if (history->counts.bytes == 0)
            continue;
        history->shed_to = histories->bytes < SHED_WHOLE_BELOW ? 0 : history->counts.bytes / 2;
        histories->shedding++;
        backlog_wake(history->backlog);
    }
}

static void on_seal(struct commit_participant *participant, struct pending_batch *sealed) {
    const struct parts *parts =
        &CONTAINER_OF(participant, struct histories, participant)->parts[sealed->number % 2];
    for (size_t i = 0; i < parts->count; i++) {
        sealed->batch.histories[i].ttl_ms = parts->items[i]->backlog->settings.history_ttl_ms;
        sealed->batch.histories[i].max_bytes = cap_of(parts->items[i]);
    }
}

static void release_all(struct parts *parts) {
    while (parts->count > 0)
        backlog_release(parts->items[--parts->count]->backlog);
}

/* The writer has just touched these pages, so the event thread does not wait for them. */
static void read_counts(struct committer *committer, const struct parts *parts) {
    struct view *view = store_begin_view(commit_store(committer));
    for (size_t i = 0; i < parts->count; i++) {
        struct backlog *backlog = parts->items[i]->backlog;
        if (!backlog->is_closed)
            set_counts(parts->items[i], view_history(view, backlog->id, !backlog->stored));
        backlog_wake(backlog);
    }
    read_end_view(committer, view);
}

static void on_committed(struct commit_participant *participant, const struct pending_batch *done) {
    struct histories *histories = CONTAINER_OF(participant, struct histories, participant);
    struct committer *committer = histories->all->committer;
    struct parts *parts = &histories->parts[done->number % 2];
    if (parts->count > 0)
        read_counts(committer, parts);
    release_all(parts);
    if (histories->bytes > 0 && histories->shedding == 0 && disk_is_short(committer))
        shed(histories);
}

struct histories *histories_new(struct backlogs *backlogs) {
    struct histories *histories = must_malloc(sizeof *histories);
    *histories = (struct histories){.all = backlogs,
                                    .participant = {.seal = on_seal, .committed = on_committed}};
    commit_register(backlogs->committer, &histories->participant);
    return histories;
}

void histories_free(struct histories *histories) {
    for (size_t i = 0; i < ARRAY_COUNT(histories->parts); i++) {
        release_all(&histories->parts[i]);
        free((void *)histories->parts[i].items);
    }
    free(histories);
}
