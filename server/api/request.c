/* The life of a request: its steps, and the sending of its reply. */
#include "server/api/request.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <stdlib.h>

struct request_state {
    struct request request;
    struct requests *all;
    struct event *resumption;
    struct waiter waiter;
    request_step *next_step;
    uint64_t batch; /* what the reply waits for */
    bool answered, importing, outlives_client;
    LIST_ENTRY(request_state) link;
};

struct requests {
    struct event_base *base;
    void (*set_time)(void *context);
    void *context;
    LIST_HEAD(, request_state) list;
};

static struct request_state *state_of(struct request *request) {
    return CONTAINER_OF(request, struct request_state, request);
}

static void cancel_wait(struct request_state *state) {
    if (state->request.broker != NULL)
        broker_cancel_wait(state->request.broker, &state->waiter);
}

void request_close_channel(struct request *request) {
    if (request->channel != NULL)
        channel_close(request->channel);
    request->channel = NULL;
}

static void free_request(void *context) {
    struct request_state *state = context;
    struct request *request = &state->request;
    LIST_REMOVE(state, link);
    if (request->auth != NULL)
        auth_cancel_login(request->auth, &request->login);
    request_close_channel(request);
    walk_free(request->walk);
    if (request->end_job != NULL)
        request->end_job(request->job);
    cancel_wait(state);
    event_free(state->resumption);
    evbuffer_free(request->out);
    json_decref(request->json);
    pool_free(&request->pool);
    if (request->http != NULL)
        http_request_free(request->http);
    free(state);
}

static void lose_client(void *context) {
    struct request_state *state = context;
    if (!state->outlives_client) {
        free_request(state);
        return;
    }
    http_request_free(state->request.http);
    state->request.http = NULL;
}

struct requests *requests_new(struct event_base *base, void (*set_time)(void *context),
                              void *context) {
    struct requests *requests = must_malloc(sizeof *requests);
    *requests = (struct requests){.base = base, .set_time = set_time, .context = context};
    return requests;
}

void requests_free(struct requests *requests) {
    struct request_state *next;
    for (struct request_state *state = LIST_FIRST(&requests->list); state != NULL; state = next) {
        next = LIST_NEXT(state, link);
        free_request(state);
    }
    free(requests);
}

static void run_step(struct request_state *state) {
    struct request *request = &state->request;
    if (state->all->set_time != NULL)
        state->all->set_time(state->all->context);
    if (!state->next_step(request)) {
        evbuffer_drain(request->out, SIZE_MAX);
        reply_json(request, error_status(&request->error), error_to_json(&request->error));
    }
    if (state->answered)
        free_request(state);
}

static void resume(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    (void)what;
    run_step(context);
}

static void go_on(void *context) {
    struct request_state *state = context;
    request_continue(&state->request, state->next_step);
}

static void wake(struct waiter *waiter) {
    go_on(CONTAINER_OF(waiter, struct request_state, waiter));
}

void requests_begin(struct requests *requests, const struct request *given, request_step *step) {
    struct request_state *state = must_malloc(sizeof *state);
    *state = (struct request_state){
        .request = *given,
        .all = requests,
        .resumption = evtimer_new(requests->base, resume, state),
        .waiter = {.wake = wake},
        .next_step = step,
    };
    state->request.status = STATUS_OK;
    state->request.content_type = "application/json";
    state->request.out = evbuffer_new();
    LIST_INSERT_HEAD(&requests->list, state, link);
    http_request_watch(given->http, lose_client, state);
    run_step(state);
}

static bool fail(struct request *request) {
    (void)request;
    return false;
}

void request_clear_vhost(struct request *request) {
    struct request_state *state;
    LIST_FOREACH (state, &state_of(request)->all->list, link) {
        struct request *other = &state->request;
        if (other->channel == NULL || !bytes_equal(other->vhost_name, request->vhost_name))
            continue;
        request_close_channel(other);
        amqp_fail(&other->error, AMQP_NOT_FOUND, "the vhost was deleted");
        request_continue(other, fail);
    }
}

void request_set_importing(struct request *request, bool importing) {
    state_of(request)->importing = importing;
}

bool request_may_import(struct request *request) {
    const struct request_state *state;
    LIST_FOREACH (state, &state_of(request)->all->list, link) {
        if (state->importing && &state->request != request)
            return false;
    }
    return true;
}

bool request_outlive_client(struct request *request) {
    const struct request_state *state;
    LIST_FOREACH (state, &state_of(request)->all->list, link) {
        if (state->outlives_client)
            return false;
    }
    state_of(request)->outlives_client = true;
    return true;
}

void *request_new_job(struct request *request, size_t size, void (*end)(void *job)) {
    request->job = pool_keep(&request->pool, must_calloc(1, size));
    request->end_job = end;
    return request->job;
}

/* A timer, even of no length, lets the loop poll its sockets first, which event_active does not. */
bool request_continue_after_ms(struct request *request, request_step *step, unsigned delay_ms) {
    state_of(request)->next_step = step;
    struct timeval delay = {.tv_sec = delay_ms / 1000, .tv_usec = delay_ms % 1000 * 1000};
    evtimer_add(state_of(request)->resumption, &delay);
    return true;
}

bool request_continue(struct request *request, request_step *step) {
    cancel_wait(state_of(request));
    return request_continue_after_ms(request, step, 0);
}

bool request_await_broker(struct request *request, request_step *step) {
    state_of(request)->next_step = step;
    broker_wait(request->broker, &state_of(request)->waiter);
    return true;
}

bool request_await_callback(struct request *request) {
    (void)request;
    return true;
}

/* Replies */

void reply_header(struct request *request, const char *name, const char *value) {
    http_reply_header(request->http, name, value);
}

void reply_append_json(struct request *request, json_t *value) {
    if (value == NULL)
        return;
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    reply_append_text(request, text);
    free(text);
    json_decref(value);
}

void reply_append_bytes(struct request *request, struct amqp_bytes bytes) {
    if (bytes.size > 0)
        evbuffer_add(request->out, bytes.data, bytes.size);
}

void reply_append_text(struct request *request, const char *text) {
    reply_append_bytes(request, bytes_of(text));
}

static struct http_reply reply_of(const struct request *request) {
    return (struct http_reply){request->status, request->content_type, request->out};
}

bool reply_end(struct request *request) {
    state_of(request)->answered = true;
    if (request->http != NULL)
        http_reply_end(request->http, reply_of(request));
    return true;
}

bool reply_part(struct request *request, request_step *step) {
    if (evbuffer_get_length(request->out) == 0)
        return request_continue(request, step);
    state_of(request)->next_step = step;
    return http_reply_part(request->http, reply_of(request), go_on, state_of(request)) ||
           reply_end(request);
}

bool reply_json(struct request *request, enum http_status status, json_t *value) {
    request->status = status;
    reply_append_json(request, value);
    return reply_end(request);
}

static bool end_if_stored(struct request *request) {
    if (!broker_is_synced(request->broker, state_of(request)->batch))
        return request_await_broker(request, end_if_stored);
    return reply_end(request);
}

bool reply_when_stored(struct request *request, enum http_status status, json_t *value) {
    request->status = status;
    reply_append_json(request, value);
    broker_require_proof(request->broker);
    state_of(request)->batch = broker_sync(request->broker);
    return end_if_stored(request);
}

bool reply_error(struct request *request, enum http_status status, const char *kind,
                 const char *reason) {
    evbuffer_drain(request->out, SIZE_MAX);
    return reply_json(request, status, error_body(kind, reason));
}

bool reply_not_found(struct request *request) {
    return reply_error(request, STATUS_NOT_FOUND, "Object Not Found", "Not Found");
}
