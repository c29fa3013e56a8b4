/* A backlog's entries by their sequence numbers. It exists only while a job is taking messages out,
 * so that deliveries pay nothing for it at other times. */
#include <stdlib.h>
#include <uthash.h>

#include "server/broker/backlog/internal.h"

enum { PAGE_ENTRIES = 32 };

struct page_name {
    const struct subqueue *subqueue;
    uint64_t number;
};

struct index_page {
    struct page_name name;
    size_t count;
    struct entry *entries[PAGE_ENTRIES];
    UT_hash_handle hh;
};

struct entry_index {
    struct index_page *pages;
    struct index_page *last_used; /* neighbours mostly come together */
};

struct entry_index *entry_index_new(void) {
    return must_calloc(1, sizeof(struct entry_index));
}

void entry_index_free(struct entry_index *index) {
    struct index_page *page = index->pages;
    HASH_CLEAR(hh, index->pages);
    for (struct index_page *next; page != NULL; page = next) {
        next = page->hh.next;
        free(page);
    }
    free(index);
}

static unsigned hash_of(struct page_name name) {
    uint64_t key = name.number ^ (uint64_t)name.subqueue->number << 48;
    return (unsigned)(key * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static struct index_page *page_of(struct entry_index *index, const struct subqueue *subqueue,
                                  uint64_t sequence) {
    struct page_name name = {subqueue, sequence / PAGE_ENTRIES};
    const struct index_page *last = index->last_used;
    if (last == NULL || last->name.subqueue != subqueue || last->name.number != name.number)
        HASH_FIND_BYHASHVALUE(hh, index->pages, &name, sizeof name, hash_of(name),
                              index->last_used);
    return index->last_used;
}

void entry_index_add(struct entry_index *index, struct entry *entry) {
    struct index_page *page = page_of(index, entry->subqueue, entry->sequence);
    if (page == NULL) {
        page = must_calloc(1, sizeof *page);
        page->name = (struct page_name){entry->subqueue, entry->sequence / PAGE_ENTRIES};
        HASH_ADD_BYHASHVALUE(hh, index->pages, name, sizeof page->name, hash_of(page->name), page);
    }
    struct entry **slot = &page->entries[entry->sequence % PAGE_ENTRIES];
    page->count += *slot == NULL;
    *slot = entry;
}

void entry_index_remove(struct entry_index *index, const struct entry *entry) {
    struct index_page *page = page_of(index, entry->subqueue, entry->sequence);
    if (page == NULL || page->entries[entry->sequence % PAGE_ENTRIES] != entry)
        return;
    page->entries[entry->sequence % PAGE_ENTRIES] = NULL;
    if (--page->count > 0)
        return;
    HASH_DELETE(hh, index->pages, page);
    index->last_used = NULL;
    free(page);
}

struct entry *entry_index_find(struct entry_index *index, const struct subqueue *subqueue,
                               uint64_t sequence) {
    const struct index_page *page = page_of(index, subqueue, sequence);
    return page != NULL ? page->entries[sequence % PAGE_ENTRIES] : NULL;
}
