/* How LMDB lays out its file (data version 1), in the machine's own byte order. Internal to
 * storage/. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define LMDB_MAGIC 0xBEEFC0DEU
#define NO_PAGE SIZE_MAX

/* The series of LMDB that this describes. Its releases all have the same layout. */
enum { LMDB_MAJOR = 0, LMDB_MINOR = 9 };

enum { LMDB_DATA_VERSION = 1, META_PAGES = 2, TREE_DEPTH_MAX = 32 };
enum { PAGE_BRANCH = 0x01, PAGE_LEAF = 0x02, PAGE_OVERFLOW = 0x04, PAGE_META = 0x08 };
enum { PAGE_DIRTY = 0x10 };  /* only in a write transaction's memory */
enum { NODE_OVERFLOWS = 1 }; /* the node holds the number of the page where its value begins */

/* In a branch or a leaf, the 16-bit offsets of its nodes follow. */
struct page_header {
    size_t number;
    uint16_t unused, flags;
    union {
        struct {
            uint16_t offsets_end, nodes_start;
        };
        uint32_t run_length; /* of an overflow page */
    };
};

/* The key follows, and in a leaf then the value. */
struct node_header {
    uint32_t size;  /* of the value; in a branch, the low half of the child's number... */
    uint16_t flags; /* ...and the high half */
    uint16_t key_size;
};

struct tree_header {
    uint32_t page_size; /* in the tree of free pages */
    uint16_t flags, depth;
    size_t branch_pages, leaf_pages, overflow_pages, entries, root;
};

struct meta_page {
    struct page_header header;
    uint32_t magic, version;
    size_t address, map_size;
    struct tree_header free_tree, main_tree;
    size_t last_page, transaction;
};

static inline size_t run_length_for(size_t value_size, size_t page_size) {
    return (sizeof(struct page_header) + value_size + page_size - 1) / page_size;
}
