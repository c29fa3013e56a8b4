/* An HTTP server on evhttp, with limits on its connections and on what they buffer. It knows
 * nothing of what it serves. Everything in this folder belongs to the event thread. */
#pragma once

#include <openssl/types.h>
#include <stdbool.h>
#include <stdint.h>

struct event_base;
struct http;
struct http_request;

struct http_options {
    struct event_base *base;
    uint64_t connections_max;
    uint64_t arriving_bytes_max; /* of all the large requests that are not whole yet */
    /* Takes over a request that has arrived whole, at the listener with that tag. */
    void (*handle)(void *context, struct http_request *request, int tag);
    /* The server side of a new HTTPS connection; NULL refuses it. */
    SSL *(*new_tls)(void *context);
    void *context;
};

struct http_listener_options {
    int tag;
    uint64_t body_size_max;
    bool tls;
};

struct http *http_new(const struct http_options *options);
/* Drops every connection. Free the requests first. */
void http_free(struct http *http);
/* Each replaces what the options said. The second is for the new connections of a listener. */
void http_set_limits(struct http *http, uint64_t connections_max, uint64_t arriving_bytes_max);
void http_set_body_size_max(struct http *http, int tag, uint64_t size);

/* Serves a listening socket, which is borrowed. Both set errno if they fail. */
bool http_listen(struct http *http, int fd, struct http_listener_options options);
/* Serves a Unix socket that only this user may open, and to which the limits of http_options do not
 * apply. It replaces any file of that name, and goes with the server. `name` is borrowed. */
bool http_listen_locally(struct http *http, const char *directory, const char *name,
                         struct http_listener_options options);
