/* The way to a broker's HTTP API, on libcurl: the socket in its data directory, or a URL. */
#pragma once

#include "base/bytes.h"

struct api;

/* Each connects only with the first exchange. They complain and return NULL if that cannot work. */
struct api *api_by_directory(const char *data_dir);
struct api *api_by_url(const char *url, const char *cacert);
/* A request may take any time, so long as the broker answers others within this. 0 for no limit. */
void api_set_answer_timeout(struct api *api, int64_t milliseconds);
/* Accepts NULL. */
void api_close(struct api *api);

struct api_exchange {
    const char *method;
    const char *target; /* what follows /api/, percent-encoded */
    const char *header; /* a further "Name: value", or NULL */
    struct amqp_bytes body;
    bool is_quiet; /* no reply is nothing to complain of */

    long status;         /* 0 if no whole reply came */
    struct buffer reply; /* the caller frees it */
    bool in_doubt;       /* a change was sent and not answered, so it may have been made */
};

/* Complains if no reply comes. A change is never sent twice. */
void api_exchange(struct api *api, struct api_exchange *exchange);
