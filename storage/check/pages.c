#include "storage/check/pages.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"

enum { FAULT_TEXT_SIZE = 128 };

struct walk {
    const struct snapshot *snapshot;
    const struct page_visitor *visitor;
    size_t page_count;
    uint8_t *used, *free; /* a bit for each page */
    size_t accounted;     /* the bits set in both */
    bool in_free_tree, free_list_damaged, has_faults;
    struct tree_header counted;
    struct key_range *gaps;
    size_t gap_count, gap_capacity;
    struct buffer run;
};

struct node {
    struct node_header header;
    struct amqp_bytes key, value; /* an overflowing value is its page's number */
};

static bool has_bit(const uint8_t *bits, size_t index) {
    return (bits[index / 8] >> index % 8 & 1) != 0;
}

static void set_bit(struct walk *walk, uint8_t *bits, size_t index) {
    bits[index / 8] |= (uint8_t)(1U << index % 8);
    walk->accounted++;
}

static bool is_within(const struct key_range *range, struct amqp_bytes key) {
    return bytes_compare(key_bytes(&range->low), key) <= 0 &&
           (range->high.size == 0 || bytes_compare(key, key_bytes(&range->high)) < 0);
}

static void report(struct walk *walk, struct page_fault fault) {
    walk->has_faults = true;
    walk->free_list_damaged |= walk->in_free_tree;
    if (fault.hides_items) {
        walk->gaps =
            array_grow(walk->gaps, walk->gap_count, &walk->gap_capacity, sizeof *walk->gaps);
        walk->gaps[walk->gap_count++] = fault.keys != NULL ? *fault.keys : (struct key_range){0};
    }
    walk->visitor->fault(walk->visitor->context, &fault);
}

static void report_page(struct walk *walk, size_t number, const char *what,
                        const struct key_range *keys, bool hides_items) {
    char text[FAULT_TEXT_SIZE];
    snprintf(text, sizeof text, "page %zu %s%s", number,
             walk->in_free_tree ? "of the free list " : "", what);
    report(walk, walk->in_free_tree ? (struct page_fault){.text = text}
                                    : (struct page_fault){text, keys, hides_items});
}

/* Returns what went wrong, or NULL. */
static const char *read_from(const struct walk *walk, size_t number, uint8_t *into, size_t size) {
    uint64_t offset = (uint64_t)number * walk->snapshot->page_size;
    if (number < META_PAGES || number >= walk->page_count)
        return "does not exist";
    if (offset + size > walk->snapshot->file_size)
        return "lies past the end of the file, which was cut short";
    return pread(walk->snapshot->fd, into, size, (off_t)offset) == (ssize_t)size ? NULL
                                                                                 : "cannot be read";
}

static struct page_header header_of(const uint8_t *page) {
    struct page_header header;
    memcpy(&header, page, sizeof header);
    return header;
}

/* 0 unless it is the branch or leaf of that number. */
static size_t node_count(const struct walk *walk, const uint8_t *page, size_t number) {
    struct page_header header = header_of(page);
    bool sound = header.number == number &&
                 (header.flags == PAGE_BRANCH || header.flags == PAGE_LEAF) &&
                 header.offsets_end >= sizeof header && header.offsets_end <= header.nodes_start &&
                 header.nodes_start <= walk->snapshot->page_size;
    return sound ? (header.offsets_end - sizeof header) / sizeof(uint16_t) : 0;
}

static bool node_at(const struct walk *walk, const uint8_t *page, size_t index, struct node *node) {
    struct page_header header = header_of(page);
    uint16_t offset;
    memcpy(&offset, page + sizeof header + index * sizeof offset, sizeof offset);
    struct cursor rest = cursor_over((struct amqp_bytes){page, walk->snapshot->page_size});
    take_bytes(&rest, offset);
    struct amqp_bytes fixed = take_bytes(&rest, sizeof node->header);
    if (offset < header.nodes_start || offset % 2 != 0 || fixed.size == 0)
        return false;
    memcpy(&node->header, fixed.data, fixed.size);
    node->key = take_bytes(&rest, node->header.key_size);
    if (header.flags == PAGE_BRANCH)
        return !rest.overrun;
    node->value = take_bytes(&rest, node->header.flags != 0 ? sizeof(size_t) : node->header.size);
    return !rest.overrun && node->header.flags <= NODE_OVERFLOWS && node->key.size > 0 &&
           node->key.size < KEY_SIZE_MAX;
}

static size_t native_number(struct amqp_bytes bytes, size_t index) {
    size_t number = 0;
    if (index < bytes.size / sizeof number)
        memcpy(&number, bytes.data + index * sizeof number, sizeof number);
    return number;
}

/* Reads an overflowing value, after its page's header, into `walk->run`. Returns as read_from. */
static const char *read_run(struct walk *walk, const struct node *node, struct item *item) {
    size_t size = sizeof(struct page_header) + node->header.size;
    if (size > walk->page_count * walk->snapshot->page_size)
        return "does not exist";
    walk->run.size = 0;
    uint8_t *run = buffer_extend(&walk->run, size);
    item->value = (struct amqp_bytes){run + sizeof(struct page_header), node->header.size};
    return read_from(walk, native_number(node->value, 0), run, size);
}

static void claim(struct walk *walk, size_t number, const struct key_range *keys) {
    if (has_bit(walk->used, number) || has_bit(walk->free, number))
        report_page(walk, number, "has two uses", keys, false);
    set_bit(walk, walk->used, number);
    walk->visitor->progress(walk->visitor->context, walk->accounted, walk->page_count - META_PAGES);
}

/* A value outlives its header, which only a writer reads. */
static bool follow_overflow(struct walk *walk, const struct node *node, struct item *item) {
    struct key key = key_copy(node->key);
    struct key_range keys = {key, key_plus(key, 0, 1)};
    size_t number = native_number(node->value, 0);
    const char *failure = read_run(walk, node, item);
    if (failure != NULL) {
        report_page(walk, number, failure, &keys, true);
        return false;
    }
    struct page_header header = header_of(walk->run.data);
    size_t length = run_length_for(node->header.size, walk->snapshot->page_size);
    if (header.number == number && header.flags == PAGE_OVERFLOW && header.run_length >= length &&
        header.run_length <= walk->page_count - number)
        length = header.run_length;
    else
        report_page(walk, number, "has a damaged header", &keys, false);
    for (size_t i = 0; i < length && number + i < walk->page_count; i++)
        claim(walk, number + i, &keys);
    walk->counted.overflow_pages += length;
    return true;
}

/* The value is a count, and that many page numbers. */
static bool note_free_pages(struct walk *walk, struct amqp_bytes list) {
    size_t count = native_number(list, 0);
    for (size_t i = 0; i < count; i++) {
        size_t number = native_number(list, i + 1);
        if (number < META_PAGES || number >= walk->page_count || has_bit(walk->free, number) ||
            has_bit(walk->used, number))
            return false;
        set_bit(walk, walk->free, number);
    }
    return true;
}

/* Returns whether all its nodes are sound and in order. The sound ones are visited anyway. */
static bool walk_leaf(struct walk *walk, const uint8_t *page, size_t count,
                      const struct key_range *keys) {
    bool sound = true;
    struct amqp_bytes previous = {0};
    walk->counted.leaf_pages++;
    walk->counted.entries += count;
    for (size_t i = 0; i < count; i++) {
        struct node node;
        if (!node_at(walk, page, i, &node)) {
            sound = false;
            continue;
        }
        if (!walk->in_free_tree &&
            (!is_within(keys, node.key) || bytes_compare(previous, node.key) >= 0))
            sound = false;
        previous = node.key;
        struct item item = {node.key, node.value};
        if (node.header.flags == NODE_OVERFLOWS && !follow_overflow(walk, &node, &item))
            continue;
        if (walk->in_free_tree)
            sound &= note_free_pages(walk, item.value);
        else
            walk->visitor->item(walk->visitor->context, item);
    }
    return sound;
}

static void walk_page(struct walk *walk, size_t number, size_t depth, const struct key_range *keys);

/* A child holds the keys from its node's up to the next node's; the first node has no key. */
static bool walk_branch(struct walk *walk, const uint8_t *page, size_t count, size_t depth,
                        const struct key_range *keys) {
    bool sound = count > 1 || walk->in_free_tree;
    walk->counted.branch_pages++;
    for (size_t i = 0; i < count; i++) {
        struct node node;
        struct node next;
        if (!node_at(walk, page, i, &node)) {
            sound = false;
            continue;
        }
        struct key_range part = {
            i > 0 ? key_copy(node.key) : keys->low,
            i + 1 < count && node_at(walk, page, i + 1, &next) ? key_copy(next.key) : keys->high};
        if (i > 0 && !walk->in_free_tree && !is_within(keys, node.key))
            sound = false;
        size_t child = (size_t)((uint64_t)node.header.flags << 32 | node.header.size);
        walk_page(walk, child, depth + 1, &part);
    }
    return sound;
}

static void walk_page(struct walk *walk, size_t number, size_t depth,
                      const struct key_range *keys) {
    uint8_t *page = must_calloc(1, walk->snapshot->page_size);
    const char *failure = read_from(walk, number, page, walk->snapshot->page_size);
    size_t count = failure == NULL ? node_count(walk, page, number) : 0;
    bool sound = count > 0 && depth <= TREE_DEPTH_MAX && !has_bit(walk->used, number);
    if (sound) {
        claim(walk, number, keys);
        bool is_leaf = header_of(page).flags == PAGE_LEAF;
        if (is_leaf)
            walk->counted.depth = (uint16_t)depth;
        sound = is_leaf ? walk_leaf(walk, page, count, keys)
                        : walk_branch(walk, page, count, depth, keys);
    }
    if (!sound)
        report_page(walk, number, failure != NULL ? failure : "is damaged", keys, true);
    free(page);
}

static void walk_tree(struct walk *walk, const struct tree_header *tree) {
    walk->counted = (struct tree_header){0};
    if (tree->root != NO_PAGE)
        walk_page(walk, tree->root, 1, &(struct key_range){0});
    const struct tree_header *counted = &walk->counted;
    if (!walk->has_faults &&
        (counted->depth != tree->depth || counted->entries != tree->entries ||
         counted->leaf_pages != tree->leaf_pages || counted->branch_pages != tree->branch_pages ||
         counted->overflow_pages != tree->overflow_pages))
        report(walk, (struct page_fault){.text = "the file's header disagrees with its pages",
                                         .hides_items = !walk->in_free_tree});
}

static bool is_in_a_gap(const struct walk *walk, struct amqp_bytes key) {
    for (size_t i = 0; i < walk->gap_count; i++)
        if (is_within(&walk->gaps[i], key))
            return true;
    return false;
}

/* A file grows at its end, so that is where the newer of two copies of a page more often is. */
static void search_strays(struct walk *walk) {
    size_t page_size = walk->snapshot->page_size;
    size_t file_pages = walk->snapshot->file_size / page_size;
    uint8_t *page = must_malloc(page_size);
    for (size_t number = file_pages; number-- > META_PAGES;) {
        walk->visitor->progress(walk->visitor->context, file_pages - number, file_pages);
        if (has_bit(walk->used, number) || has_bit(walk->free, number) ||
            read_from(walk, number, page, page_size) != NULL || header_of(page).flags != PAGE_LEAF)
            continue;
        for (size_t i = 0; i < node_count(walk, page, number); i++) {
            struct node node;
            if (!node_at(walk, page, i, &node) || !is_in_a_gap(walk, node.key))
                continue;
            struct item item = {node.key, node.value};
            if (node.header.flags != NODE_OVERFLOWS || read_run(walk, &node, &item) == NULL)
                walk->visitor->stray_item(walk->visitor->context, item, walk->free_list_damaged);
        }
    }
    free(page);
}

static void check_headers(struct walk *walk) {
    size_t damaged = walk->snapshot->damaged_headers;
    walk->free_list_damaged = damaged > 0;
    if (damaged > 0)
        report(walk, (struct page_fault){
                         .text = damaged == META_PAGES
                                     ? "both headers of the data file are damaged"
                                     : "a header of the data file is damaged, and the last commit "
                                       "may be lost with it",
                         .hides_items = damaged == META_PAGES});
}

bool pages_walk(const struct snapshot *snapshot, const struct page_visitor *visitor) {
    struct walk walk = {.snapshot = snapshot, .visitor = visitor, .in_free_tree = true};
    size_t file_pages = snapshot->file_size / snapshot->page_size;
    size_t own_pages = snapshot->meta.last_page + 1;
    size_t map_size = (own_pages > file_pages ? own_pages : file_pages) / 8 + 1;
    walk.page_count = snapshot->damaged_headers == META_PAGES ? file_pages : own_pages;
    walk.used = must_calloc(map_size, 1);
    walk.free = must_calloc(map_size, 1);
    check_headers(&walk);
    walk_tree(&walk, &snapshot->meta.free_tree);
    walk.in_free_tree = false;
    walk_tree(&walk, &snapshot->meta.main_tree);
    if (!walk.has_faults && walk.accounted + META_PAGES != walk.page_count)
        report(&walk, (struct page_fault){.text = "some pages are neither used nor free"});
    if (walk.gap_count > 0 && visitor->stray_item != NULL)
        search_strays(&walk);
    free(walk.used);
    free(walk.free);
    free(walk.gaps);
    buffer_free(&walk.run);
    return walk.gap_count == 0 && snapshot->damaged_headers == 0;
}
