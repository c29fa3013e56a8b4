/* Many clients' connections, each a substream, over one connection between two nodes. All that a
 * turn of the event loop writes to them travels together, so a task costs few system calls.
 *
 * A substream sends only as much as its other end has given credit for. One that is not read
 * therefore holds up no other, and makes the other end keep at most SUBSTREAM_WINDOW bytes. */
#pragma once

#include <sys/uio.h>

#include "server/peer/stream.h"

enum { SUBSTREAM_WINDOW = 256 << 10 };

struct tunnel;
struct substream;

/* These may use and close their substream, but not free the tunnel. Bytes are lent. `end_output`
 * may be NULL. */
struct substream_events {
    void (*receive)(void *context, struct amqp_bytes bytes);
    void (*end_input)(void *context);
    void (*end_output)(void *context); /* what is written from now on is thrown away */
    void (*has_room)(void *context);
    /* The other end has closed the substream, or the tunnel is being freed. It is gone. */
    void (*closed)(void *context);
};

struct tunnel_events {
    /* The other end opens a substream. Either call substream_listen, or close it. May be NULL. */
    void (*accept)(void *context, struct substream *substream, struct amqp_bytes details);
    /* The connection has failed. Free the tunnel. */
    void (*end)(void *context);
    void *context;
};

/* Substreams may be opened and written to before it has its connection. */
struct tunnel *tunnel_new(struct event_base *base, struct tunnel_events events);
/* Takes over the stream, which has TLS. */
void tunnel_connect(struct tunnel *tunnel, struct stream stream);
/* Sends what the socket takes at once of what is left. Accepts NULL. */
void tunnel_free(struct tunnel *tunnel);

/* Only one end of a tunnel opens substreams. Call substream_listen next. */
struct substream *substream_open(struct tunnel *tunnel, struct amqp_bytes details);
void substream_listen(struct substream *substream, const struct substream_events *events,
                      void *context);
/* What was written still arrives. Accepts NULL. */
void substream_close(struct substream *substream);

size_t substream_room(const struct substream *substream);
/* Copies as much as there is room for, and returns how much that was. */
size_t substream_write(struct substream *substream, const struct iovec *vectors, size_t count);
void substream_end_output(struct substream *substream);
/* Tells the other end that what it writes has nowhere to go. */
void substream_end_input(struct substream *substream);
/* All that was received has been dealt with, so the other end may send more. */
void substream_give_credit(struct substream *substream);
