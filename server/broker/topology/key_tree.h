/* An exchange's bindings by their keys. A topic key is a path of words from the root; a direct key
 * is a single step, dots and all. A zeroed tree is empty, and an empty one holds no memory. */
#pragma once

#include <sys/queue.h>

#include "base/name_index.h"

TAILQ_HEAD(binding_list, binding);

struct key_node {
    struct name_entry entry;
    struct binding_list bindings; /* those whose keys end here */
    struct key_node *parent;      /* NULL at the root and for a direct key */
    struct key_node *star, *hash; /* the children "*" and "#" */
    size_t child_count;
    uint64_t step;    /* the last step of a search that reached it */
    uint64_t routing; /* the last one that followed its bindings */
    uint8_t name[];   /* its key in the index: the parent's address and its word */
};

struct key_tree {
    struct name_index nodes;
    struct key_node *root; /* of topic keys */
};

/* Each returns the node for a key of at most 255 bytes, making it if need be. */
struct key_node *key_tree_add_direct(struct key_tree *tree, struct amqp_bytes key);
struct key_node *key_tree_add_topic(struct key_tree *tree, struct amqp_bytes pattern);
/* Frees the node and those above it, as far as they have neither bindings nor children. */
void key_tree_prune(struct key_tree *tree, struct key_node *node);

struct key_nodes {
    struct key_node **items;
    size_t count, capacity;
};

/* Room to search in, zeroed once and reused. */
struct key_search {
    struct key_nodes reached, previous;
    uint64_t step;
};

void key_search_free(struct key_search *search);

/* NULL if nothing is bound with that key. */
struct key_node *key_tree_find_direct(const struct key_tree *tree, struct amqp_bytes key);
/* Leaves the nodes of the patterns that match in `search->reached`. All patterns advance together,
 * word by word, so no node is visited twice for a word however many "#" lead to it. */
void key_tree_match_topic(const struct key_tree *tree, struct amqp_bytes key,
                          struct key_search *search);
