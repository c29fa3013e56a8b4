#include <xxhash.h>

#include "base/memory.h"

/* Clients choose the keys. Seeding with an address, which differs from run to run, keeps them from
 * choosing keys that collide. */
static const char seed;
#define HASH_FUNCTION(key, size, hash)                                                             \
    ((hash) = (unsigned)XXH3_64bits_withSeed(key, size, (XXH64_hash_t)(size_t)&seed))
#define uthash_malloc(size) must_malloc(size)

#include "base/name_index.h"

/* Each link of a chain is a cache miss in a large index, so it grows sooner than uthash would. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 7U

/* uthash passes even an empty key to memcmp, which takes no NULL. */
static const void *address_of(struct amqp_bytes key) {
    return key.size > 0 ? (const void *)key.data : "";
}

void name_index_add(struct name_index *index, struct name_entry *entry, struct amqp_bytes key) {
    HASH_ADD_KEYPTR(hh, index->first, address_of(key), (unsigned)key.size, entry);
}

void name_index_remove(struct name_index *index, struct name_entry *entry) {
    for (struct name_cursor *cursor = index->cursors, *sibling; cursor != NULL; cursor = sibling) {
        sibling = cursor->sibling;
        if (cursor->next == entry)
            name_cursor_take(cursor);
        else if (cursor->last == entry)
            cursor->last = entry->hh.prev;
    }
    HASH_DEL(index->first, entry);
}

static void move_last_after(struct name_entry *last, struct name_entry *earlier) {
    struct name_entry *before = last->hh.prev, *after = earlier->hh.next;
    if (before == earlier)
        return;
    before->hh.next = NULL;
    last->hh.tbl->tail = &before->hh;
    last->hh.prev = earlier;
    last->hh.next = after;
    earlier->hh.next = after->hh.prev = last;
}

void name_index_replace(struct name_index *index, struct name_entry *old, struct name_entry *entry,
                        struct amqp_bytes key) {
    bool was_empty = index->first == NULL;
    name_index_add(index, entry, key);
    if (was_empty || old == NULL)
        return;
    move_last_after(entry, old);
    for (struct name_cursor *cursor = index->cursors; cursor != NULL; cursor = cursor->sibling) {
        if (cursor->last == old)
            cursor->last = entry;
    }
    name_index_remove(index, old);
}

void *name_index_find(const struct name_index *index, struct amqp_bytes key) {
    struct name_entry *found = NULL;
    HASH_FIND(hh, index->first, address_of(key), (unsigned)key.size, found);
    return found;
}

size_t name_index_count(const struct name_index *index) {
    return HASH_COUNT(index->first);
}

void name_cursor_open_one(struct name_cursor *cursor, struct name_index *index,
                          struct name_entry *entry) {
    *cursor = (struct name_cursor){index, entry, entry, index->cursors};
    index->cursors = cursor;
}

void name_cursor_open(struct name_cursor *cursor, struct name_index *index) {
    if (index->first == NULL)
        return;
    name_cursor_open_one(cursor, index, index->first);
    cursor->last = CONTAINER_OF(index->first->hh.tbl->tail, struct name_entry, hh);
}

void *name_cursor_take(struct name_cursor *cursor) {
    struct name_entry *taken = cursor->next;
    if (taken == cursor->last)
        name_cursor_close(cursor);
    else
        cursor->next = taken->hh.next;
    return taken;
}

void name_cursor_close(struct name_cursor *cursor) {
    if (cursor->index == NULL)
        return;
    struct name_cursor **link = &cursor->index->cursors;
    while (*link != cursor)
        link = &(*link)->sibling;
    *link = cursor->sibling;
    *cursor = (struct name_cursor){0};
}
