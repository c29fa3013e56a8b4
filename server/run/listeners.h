/* The listening sockets. They are opened before the broker starts and outlive it, so a client
 * that connects during a supervised restart waits and is not refused. */
#pragma once

#include "server/settings/settings.h"

/* In the order of their URLs on standard output. */
enum listener_kind {
    LISTENER_AMQP,
    LISTENER_HTTP,
    LISTENER_AMQPS,
    LISTENER_HTTPS,
    LISTENER_METRICS,
    LISTENER_COUNT,
};

struct listener {
    int fd; /* Listening, non-blocking and close-on-exec; -1 if not configured. */
    uint16_t port;
    const char *address; /* What it is bound to; borrowed from the settings. */
    char host[80];       /* As a local client writes it in a URL: "127.0.0.1", "[::1]". */
};

/* On failure, logs the cause and leaves nothing open. */
bool listeners_open(struct listener listeners[LISTENER_COUNT], const struct settings *settings);
void listeners_close(struct listener listeners[LISTENER_COUNT]);

/* One socket on an IP address. Both leave the cause of a failure in errno. The second waits a
 * moment for a port that is in use. */
bool listener_try(struct listener *listener, const char *host, int port);
bool listener_open(struct listener *listener, const char *host, int port);
