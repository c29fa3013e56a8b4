/* Moves the messages of one queue from an AMQP broker to a sink, in order. Each is acked only after
 * the sink has it.
 *
 * A message that goes back to its queue counts against a delivery limit, and may lose its place.
 * So a drain that ends in order, even by Ctrl-C, has stored all that it was given. */
#pragma once

#include "tools/wqctl/transfer/sink.h"

enum { DRAIN_WINDOW = 2000 };

struct source {
    struct client *client;
    uint64_t last_tag; /* of the deliveries on that client */
};

struct drain {
    struct source *source;
    const char *queue;
    struct sink *sink;
    uint64_t wanted; /* it takes no more than these, and fewer if the queue runs empty */
    uint16_t window; /* the most that are unacked at once */
    /* Slower, but an auto-delete queue would go, with what is left in it, along with a consumer. */
    bool by_get;
    /* The source delivers nothing after a cancel, so a consumer need not wait long for silence. */
    bool cancels_cleanly;
    uint64_t progress_before, progress_total;
};

/* False, after a complaint, if it stopped short. Close the source then, to give back the rest. */
bool drain_queue(const struct drain *drain);
