/* What the files of this folder share. Calls run from http.c to request.c to connection.c. */
#pragma once

#include <event2/http.h>
#include <sys/queue.h>

#include "server/http/http.h"

/* Each has an evhttp of its own. */
struct http_listener {
    struct http *http;
    struct http_listener_options options;
    bool local;
    struct evhttp *server;
    struct evconnlistener *socket;
    struct event *resumption; /* after the descriptors ran out */
    LIST_ENTRY(http_listener) link;
};

struct http {
    struct http_options options;
    int directory; /* holds the Unix socket; -1 without one */
    const char *socket_name;
    struct http_connection *connections;
    uint64_t arriving_bytes; /* of the requests that are not whole yet */
};

/* For evhttp_set_gencb, with the listener as its context. */
void http_request_begin(struct evhttp_request *wire, void *context);

/* For evhttp_set_bevcb, with the listener as its context. */
struct bufferevent *http_connection_accept(struct event_base *base, void *context);
/* Notes that `wire` has arrived whole. If the client leaves before http_connection_release,
 * `abandoned` is called. */
struct http_connection *http_connection_claim(struct http *http, struct evhttp_request *wire,
                                              void (*abandoned)(void *context), void *context);
void http_connection_release(struct http_connection *connection);
/* Follows evhttp_free. */
void http_connections_free(struct http *http);
