/* A hash table over borrowed keys that keeps the order of insertion. A zeroed one is empty, and an
 * empty one holds no memory. */
#pragma once

#include <uthash.h>

#include "base/bytes.h"

/* The first member of whatever is indexed, so that the functions below can return that thing. */
struct name_entry {
    UT_hash_handle hh;
};

struct name_index {
    struct name_entry *first;
    struct name_cursor *cursors; /* the open ones */
};

/* `key` is not in the index yet, and stays where it is until the entry is removed. */
void name_index_add(struct name_index *index, struct name_entry *entry, struct amqp_bytes key);
void name_index_remove(struct name_index *index, struct name_entry *entry);
/* `entry` takes the place of `old`, which has the same key, in the order and in every cursor.
 * If `old` is NULL, it is only added. */
void name_index_replace(struct name_index *index, struct name_entry *old, struct name_entry *entry,
                        struct amqp_bytes key);
/* NULL if there is none. */
void *name_index_find(const struct name_index *index, struct amqp_bytes key);
size_t name_index_count(const struct name_index *index);

static inline void *name_index_first(const struct name_index *index) {
    return index->first;
}

static inline void *name_index_next(const struct name_entry *entry) {
    return entry->hh.next;
}

/* The body must not remove `item`. */
#define NAME_INDEX_FOREACH(item, index)                                                            \
    for ((item) = name_index_first(index); (item) != NULL; (item) = name_index_next(&(item)->entry))

/* Goes through the entries that were there when it was opened, while others come and go. It closes
 * itself after the last, so an index that was emptied has none. A zeroed one is closed. */
struct name_cursor {
    struct name_index *index;
    struct name_entry *next, *last;
    struct name_cursor *sibling;
};

void name_cursor_open(struct name_cursor *cursor, struct name_index *index);
void name_cursor_open_one(struct name_cursor *cursor, struct name_index *index,
                          struct name_entry *entry);
/* NULL after the last. */
void *name_cursor_take(struct name_cursor *cursor);
/* Harmless if it is closed. */
void name_cursor_close(struct name_cursor *cursor);
