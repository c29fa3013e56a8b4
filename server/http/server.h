/* What the files of this folder share: the server and its connections. */
#pragma once

#include <event2/http.h>
#include <sys/queue.h>

#include "server/http/http.h"

/* The ways in. Each has an evhttp of its own. */
enum door_kind { DOOR_PLAIN, DOOR_TLS, DOOR_METRICS, DOOR_LOCAL, DOOR_COUNT };

struct door {
    struct http *http;
    enum door_kind kind;
    struct evhttp *server; /* NULL if it is not open */
    struct evconnlistener *listener;
    struct event *reopen; /* after the descriptors ran out */
    LIST_ENTRY(door) link;
};

struct http {
    struct http_options options;
    struct door doors[DOOR_COUNT];
    int directory; /* holds wqd.sock */
    struct http_connection *connections;
    uint64_t arriving_bytes; /* of the requests that are not whole yet */
    LIST_HEAD(, request) requests;
    struct request *importer; /* the import that waits inside the broker, if any */
    struct rates *rates;
    struct tokens *tokens;
    uint64_t started_ms; /* on the steady clock */
    char node_name[80];
};

/* For evhttp_set_bevcb, with the door as its context. */
struct bufferevent *http_connection_accept(struct event_base *base, void *context);
/* Notes that `wire` has arrived whole, and that `request` answers it. If the client leaves before
 * http_connection_release, the request is abandoned. */
struct http_connection *http_connection_claim(struct http *http, struct evhttp_request *wire,
                                              struct request *request);
void http_connection_release(struct http_connection *connection);
/* Follows evhttp_free. */
void http_connections_free(struct http *http);
