/* Many clients' connections, each a lane, over one connection between two nodes. All that a turn of
 * the event loop writes to the lanes travels together, so a task costs few system calls.
 *
 * A lane sends only as much as its other end has given credit for. One that is not read therefore
 * holds up no other, and makes the other end keep at most LANE_WINDOW bytes. */
#pragma once

#include <sys/uio.h>

#include "server/peer/stream.h"

enum { LANE_WINDOW = 256 << 10 };

struct tunnel;
struct lane;

/* These may use and close their lane, but not free the tunnel. Bytes are lent. `end_output` may be
 * NULL. */
struct lane_events {
    void (*receive)(void *context, struct amqp_bytes bytes);
    void (*end_input)(void *context);
    void (*end_output)(void *context); /* what is written from now on is thrown away */
    void (*has_room)(void *context);
    /* The other end has closed the lane, or the tunnel is being freed. The lane is gone. */
    void (*closed)(void *context);
};

struct tunnel_events {
    /* The other end opens a lane. Either call lane_listen, or close it. May be NULL. */
    void (*accept)(void *context, struct lane *lane, struct amqp_bytes details);
    /* The connection has failed. Free the tunnel. */
    void (*end)(void *context);
    void *context;
};

/* Lanes may be opened and written to before it has its connection. */
struct tunnel *tunnel_new(struct event_base *base, struct tunnel_events events);
/* Takes over the stream, which has TLS. */
void tunnel_connect(struct tunnel *tunnel, struct stream stream);
/* Sends what the socket takes at once of what is left. Accepts NULL. */
void tunnel_free(struct tunnel *tunnel);

/* Only one end of a tunnel opens lanes. Call lane_listen next. */
struct lane *lane_open(struct tunnel *tunnel, struct amqp_bytes details);
void lane_listen(struct lane *lane, const struct lane_events *events, void *context);
/* What was written still arrives. Accepts NULL. */
void lane_close(struct lane *lane);

size_t lane_room(const struct lane *lane);
/* Copies as much as there is room for, and returns how much that was. */
size_t lane_write(struct lane *lane, const struct iovec *vectors, size_t count);
void lane_end_output(struct lane *lane);
/* Tells the other end that what it writes has nowhere to go. */
void lane_end_input(struct lane *lane);
/* All that was received has been dealt with, so the other end may send more. */
void lane_give_credit(struct lane *lane);
