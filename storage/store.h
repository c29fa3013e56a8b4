/* The broker's store. A writer thread commits one batch at a time and a reader thread runs reads,
 * so that the event thread, which makes all of these calls, never waits for the disk. */
#pragma once

#include <sys/queue.h>

#include "storage/batch.h"
#include "storage/view.h"

struct store;

/* For simulations and fuzzing. */
struct store_hooks {
    bool unsynced;
    bool threadless; /* commits and reads run within the call that asks for them... */
    bool stepped;    /* ...or, with this too, only in store_step_writer and store_step_reader */
    size_t reclaim_budget; /* keys a commit, however long they take; 0 for the usual */
    size_t slice_size;     /* bytes that a compaction copies in a step; 0 for the usual */
    /* Runs before each commit. An errno other than 0 makes that commit fail with it. */
    int (*before_commit)(void *context);
    /* Tells the simulation which store to step. */
    void (*opened)(void *context, struct store *store);
    void *context;
};

enum store_use {
    STORE_ALONE,           /* refuses the store of a cluster's node */
    STORE_LEAVING_CLUSTER, /* makes such a store one that runs alone */
    STORE_AS_REPLICA,      /* for replica_open */
};

struct store_options {
    const char *directory;
    enum store_use use;
    uint64_t reserve; /* bytes of disk to hold for acks and deletes */
    uint64_t clock_offset_ms;
    const struct store_hooks *hooks; /* outlives the store; may be NULL */
};

/* Opens or creates the store, and commits a new boot number. */
struct store *store_open(const struct store_options *options, struct store_error *error);
/* Waits for a commit that is under way. Reads that have not run stay unrun, for store_take_read. */
void store_stop(struct store *store);
void store_close(struct store *store);

uint32_t store_boot(const struct store *store);
/* Whether any definition was ever stored. */
bool store_was_defined(const struct store *store);
/* Readable when store_take_commit, store_take_read or store_take_switch may have something. */
int store_wake_fd(const struct store *store);
void store_clear_wake_fd(struct store *store);

enum commit_status {
    COMMIT_DONE,
    COMMIT_NO_SPACE, /* nothing changed: commit the same batch again later */
    COMMIT_FATAL,    /* the batch may or may not be on disk: confirm nothing, and exit */
};

struct disk_usage {
    uint64_t file, live, free;
    uint64_t spare; /* held on disk and not in use */
    uint64_t room;  /* the part of that beyond the reserve, for new messages */
    bool exhausted; /* no more could be held */
};

struct commit_result {
    enum commit_status status;
    struct store_error error;
    struct disk_usage disk;
    bool has_garbage;         /* another commit, even of an empty batch, would reclaim more */
    uint64_t next_window_end; /* the same holds from this time on */
    uint64_t duration_us;
};

/* Lends the batch to the writer until store_take_commit returns true. One at a time. */
void store_commit(struct store *store, const struct batch *batch);
bool store_take_commit(struct store *store, bool wait, struct commit_result *result);

/* The store compacts itself when most of its file has been free for a while: it copies what is live
 * into a new file, while commits go on, and then switches to that. */
struct compaction_report {
    bool is_running;
    uint64_t count;                   /* that have succeeded since the store was opened */
    uint64_t copied, live;            /* bytes */
    uint64_t file_before, file_after; /* of the last one */
    struct store_error error;         /* why the last one failed, or empty */
};

/* Asks for one now, unless one is running. */
void store_compact(struct store *store);
struct compaction_report store_compaction(struct store *store);
/* Whether the file was switched since the last call, which outdates the last commit's `disk`. */
bool store_take_switch(struct store *store);

/* Embed one. `run` is called on the reader thread, with a view of at least every commit taken so
 * far. The read is lent until store_take_read returns it. */
struct store_read {
    void (*run)(struct store_read *read, struct view *view);
    struct store_error fault; /* the view's; empty if there was none */
    bool met_damage;          /* in any record, even one that the read could do without */
    STAILQ_ENTRY(store_read) link;
};

void store_start_read(struct store *store, struct store_read *read);
/* A finished read, or NULL. */
struct store_read *store_take_read(struct store *store);

/* Waits for a read that is running. The others stay unrun, for store_take_read. */
void store_cancel_reads(struct store *store);

/* A view for the event thread itself, for recovery and for pages known to be in memory. One at a
 * time. */
struct view *store_begin_view(struct store *store);
void store_end_view(struct store *store);

/* Each does one waiting job, and returns false if there is none. */
bool store_step_writer(struct store *store);
bool store_step_reader(struct store *store);
bool store_step_compaction(struct store *store);
