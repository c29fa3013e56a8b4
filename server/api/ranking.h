/* Puts rows in order one at a time, so that no step has to sort them all. */
#pragma once

#include "base/bytes.h"

struct row {
    struct amqp_bytes vhost, name;
    struct amqp_bytes table; /* whatever else its renderer needs */
};

/* Rows are ordered by the number, the text, the vhost, the name and their arrival. */
struct sort_value {
    double number;
    struct amqp_bytes text;
};

/* Set the first three and zero the rest. */
struct ranking {
    size_t limit; /* how many of the first rows to keep; 0 keeps all */
    bool reverse;
    bool by_arrival; /* and by nothing else */
    size_t offered_count;
    struct ranked **heap;
    size_t count, capacity, next;
    struct ranked *taken;
};

/* Copies both if it keeps the row. */
void ranking_offer(struct ranking *ranking, const struct row *row, struct sort_value value);
/* Ends the offers. With a limit, the first `skipped` rows are passed over. */
void ranking_close(struct ranking *ranking, size_t skipped);
/* Lent until the next call. NULL after the last. */
const struct row *ranking_take(struct ranking *ranking);
void ranking_free(struct ranking *ranking);
