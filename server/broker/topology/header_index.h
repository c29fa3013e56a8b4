/* The bindings of a headers exchange, by the headers that they ask for, so that a message meets
 * only those that it may match. A zeroed index is empty, and an empty one holds no memory. */
#pragma once

#include "base/name_index.h"

struct binding;

struct header_index {
    struct name_index buckets;
    uint64_t searches;
};

/* A binding's places in the index. */
struct header_places;

/* `arguments` are the binding's, and stay where they are until it is removed. */
struct header_places *header_index_add(struct header_index *index, struct binding *binding,
                                       struct amqp_bytes arguments);
void header_index_remove(struct header_index *index, struct header_places *places);

typedef void header_match_visitor(void *context, struct binding *binding);

/* Visits each binding that the headers match, once. */
void header_index_match(struct header_index *index, struct amqp_bytes headers,
                        header_match_visitor *visit, void *context);
