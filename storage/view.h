/* Reading one snapshot of the store. An open view stops the reuse of pages, so keep it short. One
 * thread at a time. Bytes given to a visitor are lent for that call. */
#pragma once

#include "storage/message.h"
#include "storage/types.h"

struct view;

/* Opens the store of a running, stopped or crashed broker from another process, changing nothing.
 * It is cheap: close it before anything that may block, and open it again to go on. */
struct view *view_open(const char *directory, struct store_error *error);
/* Accepts NULL. */
void view_close(struct view *view);

/* The latest boot of a broker on this store. */
uint32_t view_boot(const struct view *view);
/* What a test moved the broker's clock ahead by. */
uint64_t view_clock_offset_ms(const struct view *view);
/* The first fault that this view met and could not pin on a single message, or NULL. A walk that
 * meets one ends early. */
const char *view_fault(const struct view *view);

/* Visits the definitions with an id above `after_id`, in order, until `visit` returns false. */
void view_definitions(struct view *view, uint64_t after_id,
                      bool (*visit)(void *context, const struct definition *definition),
                      void *context);

/* Visits an owner's subqueues from the lowest up, but not its history. A record from an earlier
 * boot comes as recovery leaves it, with nothing unacked. */
void view_subqueues(struct view *view, uint64_t owner,
                    void (*visit)(void *context, uint16_t number,
                                  const struct subqueue_record *record),
                    void *context);

struct history_counts {
    uint64_t count;
    uint64_t bytes;     /* of whole records and their chunks */
    uint64_t oldest_at; /* when its first message finished, or earlier */
    uint64_t next_sequence;
    bool awaits_purged; /* purged messages have yet to be copied into it */
};

/* Zeroed if there is none. `spilled` is for a queue that is not stored. */
struct history_counts view_history(struct view *view, uint64_t owner, bool spilled);

/* A walk through one subqueue, which can go on in a later view. */
struct scan {
    struct subqueue_id subqueue;
    uint64_t schedule;     /* for the delayed subqueue: from its record */
    bool with_spilled;     /* include this boot's spilled messages */
    uint64_t due_at;       /* for the delayed subqueue: the next due time to look at */
    uint64_t sequence;     /* the next sequence number to look at */
    uint64_t sequence_end; /* leave out this one and those above; UINT64_MAX for none */
    bool finished;

    /* For view_search. */
    uint64_t ordered_from, ordered_end; /* ids rise along these sequence numbers */
    bool wants_any; /* the filter has one id, and any one message that has it will do */
};

/* For qsort: by subqueue_rank. */
int scan_compare(const void *left, const void *right);

/* The visitor owns the reference in `found->message`, and returns false to pause after it. */
typedef bool scan_visitor(void *context, struct stored_message *found);

/* Visits the subqueue's live messages in order and moves `scan` past them. */
void view_scan(struct view *view, struct scan *scan, scan_visitor *visit, void *context);

/* False if the key is unknown or its message is gone. `spilled` is for a queue that is not
 * stored. */
bool view_find_key(struct view *view, uint64_t owner, bool spilled, struct key_hash hash,
                   struct key_record *record);

/* Writes a compact, synced copy of the store into `new_directory`, which must be new or empty. */
bool store_backup(const char *directory, const char *new_directory, struct store_error *error);
/* The bytes that such a copy has so far. */
uint64_t store_backup_size(const char *new_directory);
