#include "server/http/request.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <stdlib.h>

#include "server/http/routes.h"

void request_close_channel(struct request *request) {
    if (request->channel != NULL)
        channel_close(request->channel);
    request->channel = NULL;
}

static bool fail(struct request *request) {
    (void)request;
    return false;
}

static void free_request(struct request *request) {
    LIST_REMOVE(request, link);
    auth_cancel_login(request->auth, &request->login);
    request_close_channel(request);
    if (request->end_job != NULL)
        request->end_job(request->job);
    broker_cancel_wait(request->broker, &request->waiter);
    event_free(request->resumption);
    evbuffer_free(request->out);
    json_decref(request->json);
    pool_free(&request->pool);
    free(request);
}

void request_abandon(struct request *request) {
    /* evhttp frees a request with its connection, but lets go of it if the client has left. */
    if (evhttp_request_get_connection(request->wire) == NULL)
        evhttp_request_free(request->wire);
    http_connection_release(request->connection);
    free_request(request);
}

void requests_leave_vhost(struct http *http, struct amqp_bytes vhost) {
    struct request *request;
    LIST_FOREACH (request, &http->requests, link) {
        if (request->channel == NULL || !bytes_equal(request->vhost_name, vhost))
            continue;
        request_close_channel(request);
        amqp_fail(&request->error, AMQP_NOT_FOUND, "the vhost was deleted");
        request_continue(request, fail);
    }
}

static void run_step(struct request *request, request_step *step) {
    const struct http_options *options = &request->http->options;
    options->set_time(options->context);
    if (!step(request)) {
        evbuffer_drain(request->out, SIZE_MAX);
        reply_json(request, error_status(&request->error), error_to_json(&request->error));
    }
    if (request->answered)
        free_request(request);
}

static void resume(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    (void)what;
    struct request *request = context;
    run_step(request, request->next_step);
}

static void wake(struct waiter *waiter) {
    struct request *request = CONTAINER_OF(waiter, struct request, waiter);
    request_continue(request, request->next_step);
}

void request_begin(struct evhttp_request *wire, void *context) {
    const struct door *door = context;
    struct http *http = door->http;
    struct request *request = must_malloc(sizeof *request);
    *request = (struct request){
        .http = http,
        .broker = http->options.broker,
        .auth = http->options.auth,
        .settings = http->options.settings,
        .wire = wire,
        .door = door->kind,
        .status = STATUS_OK,
        .content_type = "application/json",
        .out = evbuffer_new(),
        .connection = http_connection_claim(http, wire, request),
        .resumption = evtimer_new(http->options.base, resume, request),
        .waiter = {.wake = wake},
    };
    LIST_INSERT_HEAD(&http->requests, request, link);
    run_step(request, route_request);
}

void *request_new_job(struct request *request, size_t size, void (*end)(void *job)) {
    request->job = pool_keep(&request->pool, must_calloc(1, size));
    request->end_job = end;
    return request->job;
}

/* A timer, even of no length, lets the loop poll its sockets first, which event_active does not. */
bool request_continue_after_ms(struct request *request, request_step *step, unsigned delay_ms) {
    request->next_step = step;
    struct timeval delay = {.tv_sec = delay_ms / 1000, .tv_usec = delay_ms % 1000 * 1000};
    evtimer_add(request->resumption, &delay);
    return true;
}

bool request_continue(struct request *request, request_step *step) {
    broker_cancel_wait(request->broker, &request->waiter);
    return request_continue_after_ms(request, step, 0);
}

bool request_await_broker(struct request *request, request_step *step) {
    request->next_step = step;
    broker_wait(request->broker, &request->waiter);
    return true;
}

bool request_await_callback(struct request *request) {
    (void)request;
    return true;
}

const char *request_header(const struct request *request, const char *name) {
    return evhttp_find_header(evhttp_request_get_input_headers(request->wire), name);
}

const char *request_parameter(const struct request *request, const char *key) {
    for (size_t i = 0; i < request->query_count; i++) {
        if (strcmp(request->query[i].key, key) == 0)
            return request->query[i].value;
    }
    return NULL;
}

bool request_flag(const struct request *request, const char *key) {
    const char *value = request_parameter(request, key);
    return value != NULL && strcasecmp(value, "true") == 0;
}

bool request_number(struct request *request, const char *key, uint64_t *number) {
    const char *value = request_parameter(request, key);
    int64_t parsed;
    if (value == NULL)
        return true;
    if (!parse_integer(value, &parsed) || parsed < 0)
        return request_refuse(request, "'%s' must be a whole number, 0 or more", key);
    *number = (uint64_t)parsed;
    return true;
}

struct amqp_bytes request_body_bytes(const struct request *request) {
    struct evbuffer *body = evhttp_request_get_input_buffer(request->wire);
    return (struct amqp_bytes){evbuffer_pullup(body, -1), evbuffer_get_length(body)};
}

const char *request_peer(const struct request *request) {
    char *address;
    ev_uint16_t port;
    evhttp_connection_get_peer(evhttp_request_get_connection(request->wire), &address, &port);
    return request->door == DOOR_LOCAL ? "wqd.sock" : address;
}

struct topology *request_topology(const struct request *request) {
    return broker_topology(request->broker);
}
