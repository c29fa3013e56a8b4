#include "storage/compaction/compactor.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "storage/damage.h"

enum {
    FILE_MIN = 64 << 20,
    /* A larger copy costs more, so it waits a second longer for each of these. */
    PATIENCE_US = 5 * 1000 * 1000,
    LIVE_PER_PATIENT_SECOND = 64 << 20,
    STEADY_SLACK = 32 << 20,
    RETRY_US = 60 * 1000 * 1000,

    ROOM_SLACK = 1 << 20,
    SLICE_SIZE = 1 << 20,
    LOOK_AGAIN_US = 10 * 1000,
    /* Bytes of changed keys. Above the first, each commit waits a little for the copier. */
    BACKLOG_HIGH = 32 << 10,
    BACKLOG_MAX = 32 << 20,
    WAIT_US = 10 * 1000,
    WAIT_GROWTH_US = 500,
};

static void end_in_failure(struct compactor *compactor, struct writer *writer, const char *reason) {
    struct compaction_report *report = &compactor->report;
    writer_abandon_copy(writer);
    if (strcmp(report->error.text, reason) != 0)
        log_warning("cannot compact the store: %s", reason);
    store_fail(&report->error, "%s", reason);
    report->is_running = false;
    compactor->start_us = clock_monotonic_us() + RETRY_US;
}

/* On a small disk, the room for the copy may be what this store holds behind its end. */
static bool find_room(struct writer *writer) {
    uint64_t needed = writer->disk.live + writer->disk.live / 16 + ROOM_SLACK;
    if (space_free(&writer->space) < needed) {
        space_release(&writer->space);
        writer->disk = space_hold(&writer->space, writer->disk.live, 0);
    }
    return space_free(&writer->space) >= needed;
}

void compactor_begin(struct compactor *compactor, struct writer *writer) {
    struct compaction_report *report = &compactor->report;
    struct store_error error;
    size_t slice_size = writer->hooks->slice_size != 0 ? writer->hooks->slice_size : SLICE_SIZE;
    if (report->is_running)
        return;
    if (!find_room(writer)) {
        end_in_failure(compactor, writer, "the disk has no room for a copy of what is live");
    } else if (!writer_begin_copy(writer, slice_size, &error)) {
        end_in_failure(compactor, writer, error.text);
    } else {
        report->is_running = true;
        report->copied = 0;
        report->file_before = writer->disk.file;
        compactor->switch_patience_us = WAIT_US;
        log_info("compacting the store, in which %" PRIu64 " of %" PRIu64 " bytes are live",
                 writer->disk.live, writer->disk.file);
    }
}

static void switch_over(struct compactor *compactor, struct writer *writer) {
    struct compaction_report *report = &compactor->report;
    struct store_error error;
    if (!writer_adopt_copy(writer, &error)) {
        end_in_failure(compactor, writer, error.text);
        return;
    }
    writer_measure(writer, &(struct commit_result){0});
    report->is_running = false;
    report->count++;
    report->file_after = writer->disk.file;
    report->error.text[0] = '\0';
    compactor->start_us = 0;
    log_info("compacted the store to %" PRIu64 " bytes", writer->disk.file);
}

/* The switch needs a moment with no backlog. On a slow disk that takes a longer wait, so the wait
 * grows until it is enough. */
static struct copier_progress await_copier(struct compactor *compactor, struct copier *copier) {
    if (!copier_await(copier, SIZE_MAX, 0).has_walked)
        return copier_await(copier, BACKLOG_HIGH, WAIT_US);
    compactor->switch_patience_us += WAIT_GROWTH_US;
    return copier_await(copier, 0, compactor->switch_patience_us);
}

static void go_on(struct compactor *compactor, struct writer *writer) {
    if (writer->copier == NULL) {
        end_in_failure(compactor, writer, BEING_FILLED);
        return;
    }
    struct copier_progress progress = await_copier(compactor, writer->copier);
    struct store_error error;
    compactor->report.copied = progress.copied;
    if (progress.status != 0) {
        store_fail(&error, "%s%s", mdb_strerror(progress.status), damage_advice(progress.status));
        end_in_failure(compactor, writer, error.text);
    } else if (progress.has_walked && progress.backlog == 0) {
        switch_over(compactor, writer);
    } else if (writer->disk.exhausted) {
        end_in_failure(compactor, writer, "the disk is full, and messages come before the copy");
    } else if (progress.backlog > BACKLOG_MAX) {
        end_in_failure(compactor, writer, "it changes faster than it can be copied");
    }
}

/* A queue that drains would leave the copy sparse too, and one that fills will use the pages. */
static bool is_steady(uint64_t live, uint64_t earlier) {
    uint64_t change = live > earlier ? live - earlier : earlier - live;
    return change <= earlier / 8 + STEADY_SLACK;
}

static uint64_t when_to_begin(struct compactor *compactor, const struct disk_usage *disk) {
    if (disk->file < FILE_MIN || disk->live > disk->file / 2) {
        compactor->start_us = 0;
        return UINT64_MAX;
    }
    if (compactor->start_us == 0 || !is_steady(disk->live, compactor->live_when_sparse)) {
        compactor->live_when_sparse = disk->live;
        compactor->start_us =
            clock_monotonic_us() + PATIENCE_US + disk->live / LIVE_PER_PATIENT_SECOND * 1000000;
    }
    return compactor->start_us;
}

uint64_t compactor_turn(struct compactor *compactor, struct writer *writer) {
    struct compaction_report *report = &compactor->report;
    if (report->is_running)
        go_on(compactor, writer);
    else if (!writer->hooks->threadless &&
             when_to_begin(compactor, &writer->disk) <= clock_monotonic_us())
        compactor_begin(compactor, writer);
    report->live = writer->disk.live;
    return report->is_running ? clock_monotonic_us() + LOOK_AGAIN_US
                              : when_to_begin(compactor, &writer->disk);
}
