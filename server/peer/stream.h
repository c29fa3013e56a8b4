/* A connected, non-blocking socket, with or without TLS. */
#pragma once

#include <event2/event.h>
#include <openssl/types.h>

#include "base/bytes.h"

struct stream {
    int fd;
    SSL *tls; /* may be NULL */
};

enum stream_result { STREAM_DONE, STREAM_NEEDS_READ, STREAM_NEEDS_WRITE, STREAM_ENDED };

/* Each moves as much as it can without waiting, and sets `size` whatever the result. */
enum stream_result stream_read(struct stream stream, uint8_t *buffer, size_t capacity,
                               size_t *size);
/* After a result other than STREAM_DONE, the next call must begin with the bytes that were left. */
enum stream_result stream_write(struct stream stream, struct amqp_bytes bytes, size_t *size);
enum stream_result stream_handshake(struct stream stream);

/* Lets a read take many TLS records from the socket at once. What does not fit the caller's buffer
 * then waits where the event loop cannot see it, and stream_has_input tells. */
void stream_read_ahead(struct stream stream);
bool stream_has_input(struct stream stream);

/* Sets the options that every TCP connection of a node has. */
void stream_tune(int fd);
/* Tells the other end that nothing follows. */
void stream_end_output(struct stream stream);
void stream_close(struct stream stream);

/* Adds or deletes a persistent event, unless it is so already. */
void watch_if(struct event *event, bool wanted);

static inline struct timeval timeval_of(uint64_t us) {
    return (struct timeval){(time_t)(us / 1000000), (suseconds_t)(us % 1000000)};
}
