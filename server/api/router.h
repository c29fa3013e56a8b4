/* Which handler answers which request, and what is checked before it runs. */
#pragma once

#include "server/api/request.h"

/* What :queue or :exchange names must exist if it is the subject, or the reply is 404. A :vhost
 * always must, unless it is the new one. */
enum subject { SUBJECT_NONE, SUBJECT_QUEUE, SUBJECT_EXCHANGE, SUBJECT_NEW_VHOST };

enum need {
    NEEDS_CONFIGURE = 1 << ACCESS_CONFIGURE,
    NEEDS_WRITE = 1 << ACCESS_WRITE,
    NEEDS_READ = 1 << ACCESS_READ,
};

struct api_route {
    enum evhttp_cmd_type method;
    const char *pattern;
    request_step *handle;
    unsigned role; /* beyond ROLE_MANAGEMENT */
    enum subject subject;
    unsigned needs;            /* permissions on the subject */
    const char *long_variable; /* the one that may be longer than a name */
    bool json;                 /* the body is a JSON object, or empty */
    bool monitored;            /* the monitoring tag needs no permission in its vhost */
    bool open;                 /* needs no login */
    bool test;                 /* needs the test controls */
    bool on_standby;           /* a standby answers it itself, with no broker */
};

/* Finds the request's route and goes on to it. Each table ends with a NULL pattern, and `tables`
 * with NULL. The first match counts. */
bool route_request(struct request *request, const struct api_route *const *tables);
/* Only sets the request's route, if it has one. */
bool route_find(struct request *request, const struct api_route *const *tables);
/* Checks the principal, finds the subject and calls the handler. A handler that had to wait goes on
 * with this step, and is then called again with its job in place. */
bool route_to_handler(struct request *request);
