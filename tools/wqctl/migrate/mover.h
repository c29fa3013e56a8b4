/* The second half of a migration: the messages, a queue at a time. */
#pragma once

#include "tools/wqctl/migrate/backlog.h"
#include "tools/wqctl/migrate/peer.h"
#include "tools/wqctl/transfer/drain.h"

/* Set the two peers and zero the rest. */
struct mover {
    struct peer *source, *target;
    uint64_t moved, total; /* for the progress line */

    struct amqp_bytes vhost; /* that of the connections; owned */
    bool vhost_is_closed;
    struct source from;
    struct client *to; /* if the target is the other broker */
    uint64_t published;
};

/* Asks the source what is ready. The functions here mark a backlog that fails, and complain. */
void mover_count(struct mover *mover, struct backlog *backlog);
/* Moves what was ready at the last count, or as much of it as the target has room for. */
void mover_move(struct mover *mover, struct backlog *backlog);
void mover_disconnect(struct mover *mover);
