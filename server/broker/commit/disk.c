/* Disk space: publishes are admitted only against room that the store already holds, so that a
 * batch never fails for the sake of a new message and takes the acks in it along. */
#include <inttypes.h>

#include "base/log.h"
#include "server/broker/commit/internal.h"

enum {
    /* Half-filled pages and copies of changed ones can make a write take this much more room. */
    WRITE_OVERHEAD = 2,
    ROOM_MIN = 256 * 1024,
    RESERVE_SHARE = 4,
    SPARE_MIN = 2 << 20,
    PROBE_INTERVAL_US = 500 * 1000,
    WINDOW_GRACE_MS = 1000,
};

static uint64_t uncommitted(const struct committer *committer) {
    return committer->open->batch.weight +
           (committer->sealed != NULL ? committer->sealed->batch.weight : 0);
}

/* What no publisher waits for may use a share of the reserve. So a move that frees as much as it
 * writes goes on through an alarm, and one that multiplies messages stops. */
static bool share_covers(const struct committer *committer, uint64_t size) {
    const struct disk *disk = &committer->disk;
    uint64_t share = committer->options->disk_reserve / RESERVE_SHARE;
    if (!(committer->alarms & ALARM_DISK))
        return size <= disk->usage.room + share;
    /* Each restart raises the alarm anew, and so would give away another share. */
    return disk->usage.live + size <= disk->live_at_alarm + share &&
           size + min_u64(share, SPARE_MIN) <= disk->usage.spare;
}

bool disk_admits_copies(struct committer *committer) {
    if (share_covers(committer, uncommitted(committer) * WRITE_OVERHEAD))
        return true;
    commit_sync(committer);
    return false;
}

bool disk_admits_definition(const struct committer *committer, struct amqp_error *error) {
    return share_covers(committer, 0) ||
           amqp_fail(error, AMQP_PRECONDITION_FAILED,
                     "the disk is full: what is left is kept for acks and deletes (disk-reserve)");
}

bool disk_admits(struct committer *committer, uint64_t size) {
    struct disk *disk = &committer->disk;
    bool fits = (size + uncommitted(committer)) * WRITE_OVERHEAD <= disk->usage.room;
    if (!fits)
        disk->refused = max_u64(disk->refused, size);
    if (committer->alarms != 0)
        return false;
    if (!fits) {
        commit_call_writer(committer);
        commit_sync(committer);
    }
    return fits && commit_is_lighter_than(committer, BATCH_LIMIT);
}

bool disk_is_short(const struct committer *committer) {
    return committer->disk.usage.exhausted;
}

void disk_note_history(struct committer *committer, uint64_t bytes) {
    committer->disk.history_bytes = bytes;
}

static void omit_history(struct disk *disk, struct batch *batch, bool omits) {
    batch->omits_history = omits;
    if (batch->finish_count == 0 || omits == disk->omits_history)
        return;
    disk->omits_history = omits;
    if (omits)
        log_warning("the disk is short of space: finished messages are left out of the history");
    else
        log_info("the disk has room again: finished messages enter the history");
}

void disk_prepare_retry(struct committer *committer, struct batch *batch) {
    omit_history(&committer->disk, batch, true);
}

void disk_prepare(struct committer *committer, struct batch *batch) {
    struct disk *disk = &committer->disk;
    disk->sealed_refused = disk->refused;
    disk->refused = 0;
    /* Enough for two more batches, each somewhat larger than this one. */
    uint64_t expected = 3 * min_u64(batch->weight, BATCH_LIMIT);
    batch->room_wanted = WRITE_OVERHEAD * (disk->sealed_refused + expected);
    omit_history(disk, batch,
                 disk_is_short(committer) &&
                     (disk->history_bytes == 0 ||
                      disk->usage.room < ROOM_MIN + WRITE_OVERHEAD * batch->weight));
}

static void review_alarm(struct committer *committer, const struct commit_result *result) {
    struct disk *disk = &committer->disk;
    bool was_full = (committer->alarms & ALARM_DISK) != 0;
    uint64_t needed = ROOM_MIN + WRITE_OVERHEAD * disk->sealed_refused;
    bool lacks_room = result->disk.room < needed && disk->history_bytes == 0;
    bool is_full =
        result->status == COMMIT_NO_SPACE || (result->disk.exhausted && (was_full || lacks_room));
    disk->probe_us = is_full ? committer->clock->now_us + PROBE_INTERVAL_US : UINT64_MAX;
    if (!was_full)
        disk->live_at_alarm = result->disk.live;
    if (is_full && !was_full)
        log_warning("the disk is full: blocking publishers, to keep %" PRIu64
                    " bytes in %s for acks and deletes (disk-reserve)",
                    committer->options->disk_reserve, committer->options->data_directory);
    if (was_full && !is_full)
        log_info("the disk has room again: unblocking publishers");
    commit_set_alarm(committer, ALARM_DISK, is_full);
}

void disk_review(struct committer *committer, const struct commit_result *result) {
    struct disk *disk = &committer->disk;
    disk->usage = result->disk;
    review_alarm(committer, result);
    if (result->status != COMMIT_DONE)
        return;
    disk->next_window_end = time_after(result->next_window_end, WINDOW_GRACE_MS);
    if (result->has_garbage)
        commit_call_writer(committer);
}

uint64_t disk_turn(struct committer *committer) {
    const struct disk *disk = &committer->disk;
    if (committer->sealed != NULL)
        return UINT64_MAX;
    uint64_t due_us =
        min_u64(disk->probe_us,
                clock_monotonic_after(committer->clock,
                                      time_until(disk->next_window_end, committer->clock->now)));
    if (due_us > committer->clock->now_us)
        return due_us;
    commit_call_writer(committer);
    return UINT64_MAX;
}
