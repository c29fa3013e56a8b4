/* A client's byte stream to a broker: a non-blocking socket, with or without TLS. */
#pragma once

#include "base/bytes.h"
#include "tools/common/url.h"

struct wire {
    int fd; /* -1 when closed */
    struct ssl_st *tls;
};

/* Waits until it is connected and, for amqps, has checked the broker's certificate and name. */
bool wire_open(struct wire *wire, const struct amqp_url *url, struct amqp_error *error);
void wire_close(struct wire *wire);
/* Waits a bounded time for one of poll's `events`. */
bool wire_wait(const struct wire *wire, short events, struct amqp_error *error);
/* Appends what has arrived, which may be nothing. */
bool wire_read(struct wire *wire, struct buffer *input, struct amqp_error *error);
/* Writes what the socket takes of `output` from `*sent` on, and moves `*sent`. */
bool wire_write(struct wire *wire, struct amqp_bytes output, size_t *sent,
                struct amqp_error *error);
