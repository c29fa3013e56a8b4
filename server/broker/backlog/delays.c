/* Messages that wait for a time: a queue's backoffs, and a delaying exchange's. They live only in
 * the store, by due time, and each is handed to the queue when it is due. */
#include "protocol/properties.h"
#include "server/broker/backlog/hold.h"
#include "server/broker/backlog/internal.h"

enum { RELEASE_COUNT_MAX = 2048, RELEASE_SIZE_MAX = 2 << 20 };
/* A due time that does not follow the one before within this dirties a page of its own. */
enum { NEIGHBOUR_MS = 10 };
/* Estimates, for a batch's weight. */
enum { STORED_OVERHEAD = 150, INDEX_ENTRY_SIZE = 70, KEYS_PER_MERGE = 128 * 1024 };

struct release {
    struct backlog_read base;
    struct scan scan;
    uint64_t version, horizon;
    uint64_t next_due;
};

/* The clock was set back, so a new message may lie before those that were released. */
static void start_over(struct subqueue *subqueue) {
    struct delays *delays = subqueue->delays;
    delays->resume_due = delays->resume_sequence = delays->next_due = 0;
    subqueue->cache.readable_after = subqueue->batch;
    subqueue->cache.version++;
}

/* Once a batch has enough for a run, a key costs only its share of a merge, which rewrites the
 * whole table. */
static void weigh_scattered(struct subqueue *subqueue, size_t in_batch, uint64_t table_size) {
    commit_edit(committer_of(subqueue))->weight +=
        in_batch < RUN_SIZE_MIN ? BATCH_PAGE_WEIGHT
                                : min_u64(BATCH_PAGE_WEIGHT, table_size / KEYS_PER_MERGE);
}

void backlog_delay(struct backlog *backlog, const struct arrival *arrival, uint64_t wait_ms) {
    struct subqueue *subqueue = subqueue_get(backlog, SUBQUEUE_DELAYED);
    struct delays *delays = subqueue->delays;
    /* The clock leaves out the part of a millisecond that has passed. */
    uint64_t due_at = min_u64(time_after(backlog->all->clock->now + 1, wait_ms), INT64_MAX);
    subqueue_append(subqueue, arrival, due_at);
    if (due_at - delays->last_due > NEIGHBOUR_MS)
        weigh_scattered(subqueue, ++delays->scattered,
                        subqueue->cold.bytes + subqueue->cold.count * STORED_OVERHEAD);
    /* Its key in the index is scattered whatever the due time. */
    if (properties_have(arrival->message->properties, AMQP_MESSAGE_ID))
        weigh_scattered(subqueue, ++delays->indexed, subqueue->cold.count * INDEX_ENTRY_SIZE);
    delays->last_due = due_at;
    delays->open_due = min_u64(delays->open_due, due_at);
    if (due_at <= delays->horizon)
        start_over(subqueue);
}

static bool keep_due(void *context, struct stored_message *found) {
    struct release *release = context;
    struct read *read = &release->base.read;
    if (found->place.due_at <= release->horizon && read->count < RELEASE_COUNT_MAX &&
        read->bytes < RELEASE_SIZE_MAX) {
        read_keep(read, found);
        return true;
    }
    release->next_due = found->place.due_at;
    message_release(found->message);
    return false;
}

static void run_release(struct store_read *job, struct view *view) {
    struct release *release = CONTAINER_OF(job, struct release, base.read.job);
    view_scan(view, &release->scan, keep_due, release);
}

static void list_keys(struct read *read) {
    const struct backlog *backlog = CONTAINER_OF(read, struct backlog_read, read)->backlog;
    for (size_t i = 0; i < read->count && !backlog->is_closed; i++)
        if (read->found[i].message != NULL)
            backlog->events->list_due_keys(backlog->queue, read->found[i].message, &read->keys);
}

static void finish_release(struct backlog_read *base) {
    struct release *release = CONTAINER_OF(base, struct release, base);
    const struct read *read = &base->read;
    struct backlog *backlog = base->backlog;
    struct subqueue *subqueue = backlog->delayed;
    struct delays *delays = subqueue->delays;
    subqueue->cache.is_loading = false;
    if (backlog_read_is_void(base) || release->version != subqueue->cache.version)
        return;
    delays->next_due = min_u64(delays->next_due, release->next_due);
    bool has_room = true;
    for (size_t i = 0; i < read->count && release->version == subqueue->cache.version; i++) {
        const struct place *place = &read->found[i].place;
        if (!has_room) {
            delays->next_due = min_u64(delays->next_due, place->due_at);
            break;
        }
        delays->resume_due = place->due_at;
        delays->resume_sequence = place->sequence + 1;
        struct arrival arrival = subqueue_take_cold(subqueue, &read->found[i]);
        if (arrival.message != NULL)
            has_room = backlog->events->due(backlog->queue, &arrival);
    }
    if (read->count > 0)
        backlog_note_move(backlog, commit_sync(backlog->all->committer), UINT64_MAX);
    if (subqueue->cold.count == 0)
        subqueue_close_cold(subqueue);
}

uint64_t backlog_next_due(const struct backlog *backlog) {
    return backlog->delayed != NULL ? backlog->delayed->delays->next_due : UINT64_MAX;
}

/* None may overtake an earlier one that a read cannot see yet. */
static uint64_t horizon_of(const struct backlog *backlog) {
    const struct delays *delays = backlog->delayed->delays;
    return min_u64(backlog->all->clock->now, min_u64(delays->open_due, delays->sealed_due) - 1);
}

bool backlog_can_release(const struct backlog *backlog) {
    const struct subqueue *subqueue = backlog->delayed;
    return subqueue != NULL && !subqueue->cache.is_loading &&
           commit_has_batch(backlog->all->committer, subqueue->cache.readable_after) &&
           subqueue->delays->next_due <= horizon_of(backlog) &&
           subqueue->delays->next_due < backlog_held_from(backlog);
}

void backlog_release_due(struct backlog *backlog) {
    struct subqueue *subqueue = backlog->delayed;
    struct delays *delays = subqueue->delays;
    struct release *release = must_malloc(sizeof *release);
    *release = (struct release){
        .base = {.read = {.job.run = run_release, .list_keys = list_keys},
                 .backlog = backlog,
                 .done = finish_release},
        .scan = {.subqueue = subqueue_id(subqueue),
                 .schedule = delays->schedule,
                 .with_spilled = true,
                 .due_at = delays->resume_due,
                 .sequence = delays->resume_sequence,
                 .sequence_end = subqueue->committed_next},
        .version = subqueue->cache.version,
        .horizon = min_u64(horizon_of(backlog), backlog_held_from(backlog) - 1),
        .next_due = UINT64_MAX,
    };
    subqueue->cache.is_loading = true;
    delays->horizon = max_u64(delays->horizon, release->horizon);
    delays->next_due = UINT64_MAX;
    backlog_start_read(&release->base);
}
