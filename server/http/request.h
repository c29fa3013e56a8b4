/* One HTTP request, from its arrival to its reply.
 *
 * It is handled in steps. A step replies, or arranges for a next step, or returns false with
 * `error` set, which becomes the reply. Whatever a step finds in the broker may be gone by the
 * next. The functions here that return a bool are made to be returned from a step. */
#pragma once

#include "base/memory.h"
#include "server/auth/auth.h"
#include "server/broker/channel.h"
#include "server/http/fields.h"
#include "server/http/server.h"

enum http_status {
    STATUS_OK = 200,
    STATUS_CREATED = 201,
    STATUS_NO_CONTENT = 204,
    STATUS_BAD_REQUEST = 400,
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_BAD_METHOD = 405,
    STATUS_TIMEOUT = 408,
    STATUS_UNAVAILABLE = 503,
};

/* How many objects a step handles before deliveries get their turn. */
enum { STEP_SIZE = 128 };

typedef bool request_step(struct request *request);

struct parameter {
    const char *key, *value;
};

struct request {
    struct http *http;
    struct broker *broker;
    struct auth *auth;
    const struct settings *settings;
    struct evhttp_request *wire;
    enum door_kind door;
    struct pool pool; /* freed with the request */

    const struct http_route *route;
    /* The parts of the path that the route's pattern calls :vhost, :name, :other and :key. */
    struct amqp_bytes vhost_name, name, other, key;
    struct parameter *query;
    size_t query_count;
    json_t *json;
    struct fields body; /* over `json`, for a route that takes JSON */

    struct amqp_bytes user;
    unsigned roles;
    struct login login;

    /* What the path names, if the route asks for it. Good until the step returns. */
    struct vhost *vhost;
    struct queue *queue;
    struct exchange *exchange;

    struct channel *channel;    /* closed with the request */
    void *job;                  /* a handler's state between steps */
    void (*end_job)(void *job); /* frees what the job holds, but not the job */

    struct amqp_error error;
    enum http_status status;
    const char *content_type;
    struct evbuffer *out; /* the body of the reply, or its next part */

    /* The rest is for request.c and reply.c. */
    struct http_connection *connection;
    struct event *resumption;
    struct waiter waiter;
    request_step *next_step;
    uint64_t ticket;
    bool streaming, answered;
    LIST_ENTRY(request) link;
};

/* For evhttp_set_gencb, with the door as its context. */
void request_begin(struct evhttp_request *wire, void *context);
/* Frees a request that no reply can reach any more. */
void request_abandon(struct request *request);
/* Closes the channels that requests have open in a vhost that is about to go. */
void requests_leave_vhost(struct http *http, struct amqp_bytes vhost);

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

/* NULL if there is none. */
const char *request_header(const struct request *request, const char *name);
const char *request_parameter(const struct request *request, const char *key);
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
