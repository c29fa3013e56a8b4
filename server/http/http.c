#include "server/http/http.h"

#include <event2/http.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/memory.h"

struct http {
    struct evhttp *server;
};

struct http *http_start(const struct http_options *options) {
    struct http *http = must_calloc(1, sizeof *http);
    http->server = evhttp_new(options->base);
    if (options->listeners[LISTENER_HTTP].fd >= 0)
        evhttp_accept_socket(http->server, dup(options->listeners[LISTENER_HTTP].fd));
    return http;
}

void http_stop(struct http *http) {
    if (http != NULL)
        evhttp_free(http->server);
    free(http);
}

bool http_load_definitions(const struct settings *settings, struct broker *broker,
                           struct auth *auth) {
    (void)broker;
    (void)auth;
    log_error("cannot load %s: this build has no definitions reader", settings->definitions);
    return false;
}
