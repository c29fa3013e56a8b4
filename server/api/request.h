/* One call of the API, from its arrival to its reply.
 *
 * It is handled in steps. A step replies, or arranges for a next step, or returns false with
 * `error` set, which becomes the reply. Whatever a step finds in the broker may be gone by the
 * next. The functions here that return a bool are made to be returned from a step. */
#pragma once

#include "base/memory.h"
#include "server/auth/auth.h"
#include "server/broker/channel/channel.h"
#include "server/broker/topology/walk.h"
#include "server/definitions/fields.h"
#include "server/http/request.h"
#include "server/http/target.h"
#include "server/metrics/node.h"

enum api_listener { VIA_HTTP, VIA_HTTPS, VIA_METRICS_PORT, VIA_LOCAL_SOCKET };

#define LOCAL_SOCKET_NAME "wqd.sock"
/* On a request that a standby has passed on: the number of its listener there, and the client's
 * address. It is believed only at wqd.sock, whose callers have every right without it. */
#define FORWARDED_HEADER "Wqd-Forwarded"

/* How many objects a step handles before deliveries get their turn. */
enum { STEP_SIZE = 128 };

struct request;

typedef bool request_step(struct request *request);

/* What its handler sees of it. */
struct request {
    const struct node *node;
    struct broker *broker; /* NULL on a standby, as are `auth` and `stats` */
    struct auth *auth;
    const struct settings *settings;
    struct stats *stats;
    struct tokens *tokens;
    struct http_request *http;
    enum api_listener listener;
    const char *forwarded_peer; /* or NULL */
    struct pool pool;           /* freed with the request */

    const struct api_route *route;
    const struct http_target *target;
    const char *pattern;          /* the route's */
    struct amqp_bytes vhost_name; /* :vhost in the path */
    json_t *json;
    struct fields body; /* over `json`, for a route that takes JSON */

    struct amqp_bytes user;
    unsigned roles;
    struct login login;
    request_step *after_login;

    /* What the path names, if the route asks for it. Good until the step returns. */
    struct vhost *vhost;
    struct queue *queue;
    struct exchange *exchange;

    struct channel *channel;    /* closed with the request */
    struct walk *walk;          /* or NULL; freed with the request */
    struct samples *samples;    /* NULL unless it asks for the past */
    void *job;                  /* a handler's state between steps */
    void (*end_job)(void *job); /* frees what the job holds, but not the job */

    struct amqp_error error;
    enum http_status status;
    const char *content_type;
    struct evbuffer *out; /* the body of the reply, or its next part */
};

/* The requests under way. `set_time`, if any, is called before each step. */
struct requests *requests_new(struct event_base *base, void (*set_time)(void *context),
                              void *context);
/* Drops those that are left. */
void requests_free(struct requests *requests);
/* Starts a request that has the fields of `given`, and takes over `given->http`. */
void requests_begin(struct requests *requests, const struct request *given, request_step *step);

/* Closes the channels that all requests have open in this one's vhost, which is about to go. */
void request_clear_vhost(struct request *request);
/* The broker holds one waiting import at a time, so a request says while it is that one. */
void request_set_importing(struct request *request, bool importing);
bool request_may_import(struct request *request);
/* Has its steps go on if the client leaves, when `http` becomes NULL. They may then only reply at
 * once, with no headers. One request at a time can: false while another does. */
bool request_outlive_client(struct request *request);

/* Zeroed state that lives as long as the request. `end` may be NULL. */
void *request_new_job(struct request *request, size_t size, void (*end)(void *job));
/* Harmless if it has none. */
void request_close_channel(struct request *request);
/* Goes on with `step` after other work has had a turn, replacing any step that was arranged. */
bool request_continue(struct request *request, request_step *step);
/* Calls nothing in the broker, so a channel's event may call it. */
bool request_continue_after_ms(struct request *request, request_step *step, unsigned delay_ms);
/* For OUTCOME_LATER. */
bool request_await_broker(struct request *request, request_step *step);
/* A callback of the handler's will call request_continue. */
bool request_await_callback(struct request *request);

/* The part of the path that the route's pattern calls `:name`, followed by a NUL. Its `data` is
 * NULL if the pattern has no such variable. */
struct amqp_bytes request_variable(const struct request *request, const char *name);
/* The same, but "amq.default" gives the default exchange's empty name, which no path can hold. */
struct amqp_bytes request_exchange_variable(const struct request *request, const char *name);
/* NULL if there is none. */
const char *request_header(const struct request *request, const char *name);
const char *request_query(const struct request *request, const char *key);
/* Whether the parameter is "true". */
bool request_flag(const struct request *request, const char *key);
/* Leaves `*number` alone if the parameter is absent. */
bool request_number(struct request *request, const char *key, uint64_t *number);
struct amqp_bytes request_body_bytes(const struct request *request);
/* The client's address, without its port. */
const char *request_peer(const struct request *request);
struct topology *request_topology(const struct request *request);

/* A 400 with this reason. */
#define request_refuse(request, ...)                                                               \
    amqp_fail(&(request)->error, AMQP_PRECONDITION_FAILED, __VA_ARGS__)

/* Replies. Each takes over the JSON that it is given; NULL is none. */

void reply_header(struct request *request, const char *name, const char *value);
void reply_append_json(struct request *request, json_t *value);
void reply_append_bytes(struct request *request, struct amqp_bytes bytes);
void reply_append_text(struct request *request, const char *text);
/* Sends `out` and ends the reply. */
bool reply_end(struct request *request);
/* Sends `out` as a part of the reply, and goes on with `step` once the client has taken it. */
bool reply_part(struct request *request, request_step *step);
bool reply_json(struct request *request, enum http_status status, json_t *value);
/* Replies once every change so far is on disk. */
bool reply_when_stored(struct request *request, enum http_status status, json_t *value);
bool reply_error(struct request *request, enum http_status status, const char *kind,
                 const char *reason);
bool reply_not_found(struct request *request);
/* The status and the body that stand for a broker's error. */
enum http_status error_status(const struct amqp_error *error);
json_t *error_to_json(const struct amqp_error *error);
json_t *error_body(const char *kind, const char *reason);

static inline enum http_status created_unless(bool existed) {
    return existed ? STATUS_NO_CONTENT : STATUS_CREATED;
}

static inline void set_count(json_t *object, const char *key, uint64_t count) {
    json_object_set_new_nocheck(object, key, json_integer((json_int_t)count));
}

static inline void set_flag(json_t *object, const char *key, bool flag) {
    json_object_set_new_nocheck(object, key, json_boolean(flag));
}

static inline void set_bytes(json_t *object, const char *key, struct amqp_bytes text) {
    json_object_set_new_nocheck(object, key, bytes_to_json(text));
}

static inline void set_text(json_t *object, const char *key, const char *text) {
    set_bytes(object, key, bytes_of(text));
}
