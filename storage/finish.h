/* How a message left its queue, as that queue's history keeps it. */
#pragma once

#include "base/bytes.h"

enum finish_outcome {
    FINISH_ACKED,
    FINISH_REJECTED,
    FINISH_EXPIRED,
    FINISH_DROPPED, /* by a length limit */
    FINISH_DELIVERY_LIMIT,
    FINISH_PURGED,
    FINISH_REMOVED,
    FINISH_MOVED,
    FINISH_COUNT
};

enum { FINISH_DESTINATIONS_MAX = 16 };

/* Who held a message when it finished. A zeroed one stands for nobody. */
struct last_holder {
    struct amqp_bytes encoded; /* by holder_encode */
    uint64_t since;
};

/* Borrows its bytes. */
struct finish {
    enum finish_outcome outcome;
    uint64_t at;
    struct last_holder holder;
    struct amqp_bytes went_to; /* the names of queues, as short strings */
};

const char *finish_outcome_name(enum finish_outcome outcome);
void finish_encode(struct buffer *out, const struct finish *finish);
/* False if it is empty or malformed. */
bool finish_decode(struct amqp_bytes encoded, struct finish *finish);
