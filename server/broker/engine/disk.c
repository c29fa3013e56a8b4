/* Disk space: publishes are admitted only against room that the store already holds, so that a
 * batch never fails for the sake of a new message and takes the acks in it along. */
#include <inttypes.h>

#include "server/broker/engine/engine.h"

enum {
    /* Half-filled pages and copies of changed ones can make a write take this much more room. */
    WRITE_OVERHEAD = 2,
    ROOM_MIN = 256 * 1024,
    RESERVE_SHARE = 4,
    SPARE_MIN = 2 << 20,
    PROBE_INTERVAL_US = 500 * 1000,
    WINDOW_GRACE_MS = 1000,
    /* A compaction pauses the writer for as long as it takes to copy what is live. */
    COMPACT_FILE_MIN = 64 << 20,
    COMPACT_LIVE_MAX = 32 << 20,
    COMPACT_PATIENCE_US = 5 * 1000 * 1000,
    COMPACT_RETRY_US = 60 * 1000 * 1000,
};

static uint64_t uncommitted(const struct journal *journal) {
    return journal->open->batch.weight +
           (journal->sealed != NULL ? journal->sealed->batch.weight : 0);
}

/* What no publisher waits for may use a share of the reserve. So a move that frees as much as it
 * writes goes on through an alarm, and one that multiplies messages stops. */
static bool share_covers(const struct broker *broker, uint64_t size) {
    const struct disk *disk = &broker->disk;
    uint64_t share = broker->options.disk_reserve / RESERVE_SHARE;
    if (!(broker->alarms & ALARM_DISK))
        return size <= disk->usage.room + share;
    /* Each restart raises the alarm anew, and so would give away another share. */
    return disk->usage.live + size <= disk->live_at_alarm + share &&
           size + min_u64(share, SPARE_MIN) <= disk->usage.spare;
}

bool disk_admits_copies(struct broker *broker) {
    if (share_covers(broker, uncommitted(&broker->journal) * WRITE_OVERHEAD))
        return true;
    broker_sync(broker);
    return false;
}

bool broker_may_define(const struct broker *broker, struct amqp_error *error) {
    return share_covers(broker, 0) ||
           amqp_fail(error, AMQP_PRECONDITION_FAILED,
                     "the disk is full: what is left is kept for acks and deletes (disk-reserve)");
}

bool disk_admits(struct broker *broker, uint64_t size) {
    struct disk *disk = &broker->disk;
    bool fits = (size + uncommitted(&broker->journal)) * WRITE_OVERHEAD <= disk->usage.room;
    if (!fits)
        disk->refused = max_u64(disk->refused, size);
    if (broker->alarms != 0)
        return false;
    if (!fits) {
        journal_call_writer(broker);
        broker_sync(broker);
    }
    return fits && journal_has_room(broker, BATCH_LIMIT);
}

void disk_prepare(struct broker *broker, struct batch *batch) {
    struct disk *disk = &broker->disk;
    disk->sealed_refused = disk->refused;
    disk->refused = 0;
    /* Enough for two more batches, each somewhat larger than this one. */
    uint64_t expected = 3 * min_u64(batch->weight, BATCH_LIMIT);
    batch->room_wanted = WRITE_OVERHEAD * (disk->sealed_refused + expected);
    batch->compact = disk->compact_us <= broker->now_us && batch->weight < BATCH_LIMIT;
}

static void review_alarm(struct broker *broker, const struct commit_result *result) {
    struct disk *disk = &broker->disk;
    bool was_full = (broker->alarms & ALARM_DISK) != 0;
    uint64_t needed = ROOM_MIN + WRITE_OVERHEAD * disk->sealed_refused;
    bool is_full = result->status == COMMIT_NO_SPACE ||
                   (result->disk.exhausted && (was_full || result->disk.room < needed));
    disk->probe_us = is_full ? broker->now_us + PROBE_INTERVAL_US : UINT64_MAX;
    if (!was_full)
        disk->live_at_alarm = result->disk.live;
    if (is_full && !was_full)
        log_warning("the disk is full: blocking publishers, to keep %" PRIu64
                    " bytes in %s for acks and deletes (disk-reserve)",
                    broker->options.disk_reserve, broker->options.data_directory);
    if (was_full && !is_full)
        log_info("the disk has room again: unblocking publishers");
    broker_set_alarm(broker, ALARM_DISK, is_full);
}

static void review_compaction(struct broker *broker, const struct batch *batch,
                              const struct commit_result *result) {
    struct disk *disk = &broker->disk;
    if (result->compacted) {
        broker->stats.compactions++;
        log_info("compacted the store to %" PRIu64 " bytes", result->disk.file);
    } else if (batch->compact && result->error.text[0] != '\0') {
        log_warning("cannot compact the store: %s", result->error.text);
    }
    if (result->disk.file < COMPACT_FILE_MIN || result->disk.live > COMPACT_LIVE_MAX)
        disk->compact_us = UINT64_MAX;
    else if (batch->compact)
        disk->compact_us = broker->now_us + COMPACT_RETRY_US;
    else if (disk->compact_us == UINT64_MAX)
        disk->compact_us = broker->now_us + COMPACT_PATIENCE_US;
}

void disk_review(struct broker *broker, const struct batch *batch,
                 const struct commit_result *result) {
    struct disk *disk = &broker->disk;
    disk->usage = result->disk;
    review_alarm(broker, result);
    if (result->status != COMMIT_DONE)
        return;
    disk->next_window_end = time_after(result->next_window_end, WINDOW_GRACE_MS);
    review_compaction(broker, batch, result);
    if (result->has_garbage)
        journal_call_writer(broker);
}

uint64_t disk_turn(struct broker *broker) {
    const struct disk *disk = &broker->disk;
    if (broker->journal.sealed != NULL)
        return UINT64_MAX;
    uint64_t due_us = min_u64(min_u64(disk->probe_us, disk->compact_us),
                              broker_monotonic_at(broker, disk->next_window_end));
    if (due_us > broker->now_us)
        return due_us;
    journal_call_writer(broker);
    return UINT64_MAX;
}
