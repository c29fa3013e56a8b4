/* What a process has for as long as it runs, whether or not it has a broker: its event base, its
 * certificate and its signals. */
#pragma once

#include <event2/event.h>

#include "server/api/api.h"

enum { HANDLED_SIGNAL_COUNT = 3 };

struct server {
    const struct settings *settings; /* is `current` */
    struct settings current;         /* borrows from those that it was opened with */
    uint64_t reloads;                /* how often SIGHUP has read them again */
    const struct listener *listeners;
    struct event_base *base;
    SSL_CTX *tls; /* NULL without a TLS listener; replaced on SIGHUP */
    bool stopping;
    struct event *signals[HANDLED_SIGNAL_COUNT];
};

/* Logs a failure. Call server_close either way. */
bool server_open(struct server *server, const struct settings *settings,
                 const struct listener *listeners);
void server_close(struct server *server);
/* The options of an API that has no broker yet. Their `context` is the server. */
struct api_options server_api_options(struct server *server);
