#include "server/broker/topology/key_tree.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"

enum { WORD_SIZE_MAX = UINT8_MAX, NODE_NAME_SIZE_MAX = sizeof(void *) + WORD_SIZE_MAX };

/* The empty key has no words, but "a." has two. */
struct words {
    struct amqp_bytes rest;
    bool more;
};

static struct words words_of(struct amqp_bytes key) {
    return (struct words){.rest = key, .more = key.size > 0};
}

static struct amqp_bytes take_word(struct words *words) {
    struct amqp_bytes word = words->rest;
    const uint8_t *dot = memchr(word.data, '.', word.size);
    words->more = dot != NULL;
    if (words->more) {
        word.size = (size_t)(dot - word.data);
        words->rest = (struct amqp_bytes){dot + 1, words->rest.size - word.size - 1};
    }
    return word;
}

static struct amqp_bytes node_name(uint8_t *space, const struct key_node *parent,
                                   struct amqp_bytes word) {
    memcpy(space, (const void *)&parent, sizeof(void *));
    if (word.size > 0)
        memcpy(space + sizeof(void *), word.data, word.size);
    return (struct amqp_bytes){space, sizeof(void *) + word.size};
}

static struct key_node *find_child(const struct key_tree *tree, const struct key_node *parent,
                                   struct amqp_bytes word) {
    uint8_t space[NODE_NAME_SIZE_MAX];
    if (word.size > WORD_SIZE_MAX) /* as one from a CC header can be */
        return NULL;
    return name_index_find(&tree->nodes, node_name(space, parent, word));
}

static struct key_node *add_child(struct key_tree *tree, struct key_node *parent,
                                  struct amqp_bytes word) {
    assert(word.size <= WORD_SIZE_MAX);
    struct key_node *node = find_child(tree, parent, word);
    if (node != NULL)
        return node;
    node = must_calloc(1, sizeof *node + sizeof(void *) + word.size);
    TAILQ_INIT(&node->bindings);
    name_index_add(&tree->nodes, &node->entry, node_name(node->name, parent, word));
    node->parent = parent;
    if (parent != NULL) {
        parent->child_count++;
        if (bytes_are(word, "*"))
            parent->star = node;
        if (bytes_are(word, "#"))
            parent->hash = node;
    }
    return node;
}

struct key_node *key_tree_add_direct(struct key_tree *tree, struct amqp_bytes key) {
    return add_child(tree, NULL, key);
}

struct key_node *key_tree_add_topic(struct key_tree *tree, struct amqp_bytes pattern) {
    struct key_node *node = tree->root = add_child(tree, NULL, bytes_of(""));
    for (struct words words = words_of(pattern); words.more;)
        node = add_child(tree, node, take_word(&words));
    return node;
}

void key_tree_prune(struct key_tree *tree, struct key_node *node) {
    while (node != NULL && node->child_count == 0 && TAILQ_EMPTY(&node->bindings)) {
        struct key_node *parent = node->parent;
        if (parent == NULL) {
            tree->root = NULL;
        } else {
            parent->child_count--;
            if (parent->star == node)
                parent->star = NULL;
            if (parent->hash == node)
                parent->hash = NULL;
        }
        name_index_remove(&tree->nodes, &node->entry);
        free(node);
        node = parent;
    }
}

void key_search_free(struct key_search *search) {
    free(search->reached.items);
    free(search->previous.items);
}

struct key_node *key_tree_find_direct(const struct key_tree *tree, struct amqp_bytes key) {
    return find_child(tree, NULL, key);
}

static void begin_step(struct key_search *search) {
    struct key_nodes spare = search->previous;
    search->previous = search->reached;
    search->reached = spare;
    search->reached.count = 0;
    search->step++;
}

/* A "#" may stand for no word, so to reach a node is to reach the "#" below it. */
static void reach(struct key_search *search, struct key_node *node) {
    struct key_nodes *reached = &search->reached;
    for (; node != NULL && node->step != search->step; node = node->hash) {
        node->step = search->step;
        reached->items =
            array_grow(reached->items, reached->count, &reached->capacity, sizeof *reached->items);
        reached->items[reached->count++] = node;
    }
}

void key_tree_match_topic(const struct key_tree *tree, struct amqp_bytes key,
                          struct key_search *search) {
    begin_step(search);
    reach(search, tree->root);
    for (struct words words = words_of(key); words.more && search->reached.count > 0;) {
        struct amqp_bytes word = take_word(&words);
        begin_step(search);
        for (size_t i = 0; i < search->previous.count; i++) {
            struct key_node *node = search->previous.items[i];
            if (node->parent != NULL && node->parent->hash == node)
                reach(search, node);
            reach(search, node->star);
            if (node->child_count > (size_t)(node->star != NULL) + (node->hash != NULL))
                reach(search, find_child(tree, node, word));
        }
    }
}
