/* Where an exchange's messages can go, and where one would go, for people to look at. Nothing here
 * changes or counts anything. */
#pragma once

#include "server/broker/topology/declare.h"

enum path_kind { PATH_BINDING, PATH_ALTERNATE, PATH_DEAD_LETTER };

/* One hop. A dead-letter path starts at a queue, and the others at an exchange. */
struct path {
    enum path_kind kind;
    struct amqp_bytes source, destination;
    bool to_exchange;
    bool missing; /* a setting names the destination, but there is none */
    bool has_key; /* otherwise a message keeps its own */
    struct amqp_bytes key, arguments;
};

typedef void path_visitor(void *context, const struct path *path);

/* Visits the hops that can be reached from `start`, nearest first, and at most `most` of them. No
 * exchange takes more than half of those. Returns whether that was all. */
bool exchange_each_path(struct exchange *start, size_t most, path_visitor *visit, void *context);

/* Routes as a publish would. With `after_delay`, delaying exchanges pass the message on. */
void exchange_try_route(struct exchange *start, const struct route *route, bool after_delay,
                        struct targets *targets);
