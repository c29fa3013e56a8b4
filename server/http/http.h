/* The management API, the metrics and the web page, as docs/http-api.md describes them. Everything
 * in this folder belongs to the event thread. */
#pragma once

#include <openssl/types.h>

#include "server/run/listeners.h"

struct auth;
struct broker;
struct event_base;
struct http;
struct sessions;

/* All of it is borrowed until http_stop. */
struct http_options {
    struct event_base *base;
    const struct settings *settings;
    const struct listener *listeners; /* LISTENER_COUNT of them */
    struct broker *broker;
    struct auth *auth;
    struct sessions *sessions;
    /* The server side of a new HTTPS connection, with today's certificate; NULL refuses it. */
    SSL *(*new_tls)(void *context);
    /* Gives the broker the time. Called whenever the event loop enters this folder. */
    void (*set_time)(void *context);
    void *context;
};

/* Serves the HTTP, HTTPS and metrics listeners that are open, and wqd.sock in the data directory.
 * Call it once the store is open. On failure, logs the cause and returns NULL. */
struct http *http_start(const struct http_options *options);
/* Drops every request and connection. Call it before sessions and broker end. Accepts NULL. */
void http_stop(struct http *http);

/* Loads the file that `settings->definitions` names, wholly or not at all, into the open batch.
 * Returns false, having logged the cause. */
bool http_load_definitions(const struct settings *settings, struct broker *broker,
                           struct auth *auth);
