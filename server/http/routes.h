/* Which handler answers which request, and what is checked before it runs. */
#pragma once

#include "server/http/request.h"

/* What :name names. It must exist, or the reply is 404. A :vhost always must, but for its PUT. */
enum subject { SUBJECT_NONE, SUBJECT_QUEUE, SUBJECT_EXCHANGE, SUBJECT_NEW_VHOST };

enum need {
    NEEDS_CONFIGURE = 1 << ACCESS_CONFIGURE,
    NEEDS_WRITE = 1 << ACCESS_WRITE,
    NEEDS_READ = 1 << ACCESS_READ,
};

struct http_route {
    enum evhttp_cmd_type method;
    const char *pattern;
    request_step *handle;
    unsigned role; /* beyond ROLE_MANAGEMENT */
    enum subject subject;
    unsigned needs; /* permissions on the subject */
    bool json;      /* the body is a JSON object, or empty */
    bool open;      /* needs no login */
    bool test;      /* needs the test controls */
};

/* Ends with a NULL pattern. The first match counts. */
extern const struct http_route http_routes[];

/* The first step of every request. */
bool route_request(struct request *request);
/* Checks the caller, finds the subject and calls the handler. A handler that had to wait goes on
 * with this step, and is then called again with its job in place. */
bool route_to_handler(struct request *request);

/* A path cannot hold the default exchange's empty name. */
static inline struct amqp_bytes exchange_name_in_path(struct amqp_bytes part) {
    return bytes_are(part, "amq.default") ? (struct amqp_bytes){part.data, 0} : part;
}
