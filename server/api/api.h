/* The management API, as docs/http-api.md describes it: what all routes share. The routes
 * themselves are in routes/. Everything in this folder belongs to the event thread. */
#pragma once

#include <openssl/types.h>

#include "server/metrics/node.h"

struct api;
struct event_base;
struct api_route;
struct request;

/* All of it is borrowed until api_stop. */
struct api_options {
    struct event_base *base;
    struct node node;
    const struct api_route *const *routes;
    /* If set, it is each request's first step, in place of route_request. */
    bool (*route)(void *context, struct request *request);
    void *route_context;
    /* The server side of a new HTTPS connection, with today's certificate; NULL refuses it. */
    SSL *(*new_tls)(void *context);
    void *context;
    /* If set, gives the broker the time. Called whenever the event loop enters this folder. */
    void (*set_time)(void *context);
    void *time_context;
};

/* Serves the HTTP, HTTPS and metrics listeners that are open, and wqd.sock in the data directory.
 * Call it once the store is open. On failure, logs the cause and returns NULL. */
struct api *api_start(const struct api_options *options);
/* Call it after each turn of the event loop. */
void api_end_turn(struct api *api);
/* Drops every request and connection. Call it before sessions and broker end. Accepts NULL. */
void api_stop(struct api *api);
/* Follows a change of the settings. Connections that are open keep their limit for a body. */
void api_apply_limits(struct api *api);
