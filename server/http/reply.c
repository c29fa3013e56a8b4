#include <event2/buffer.h>
#include <stdlib.h>

#include "server/http/request.h"

void reply_header(struct request *request, const char *name, const char *value) {
    evhttp_add_header(evhttp_request_get_output_headers(request->wire), name, value);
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

static void add_common_headers(struct request *request) {
    if (evbuffer_get_length(request->out) > 0)
        reply_header(request, "Content-Type", request->content_type);
    reply_header(request, "Cache-Control", "no-store");
    reply_header(request, "X-Content-Type-Options", "nosniff");
    reply_header(request, "Referrer-Policy", "same-origin");
    reply_header(request, "Cross-Origin-Resource-Policy", "same-origin");
    reply_header(request, "Content-Security-Policy",
                 "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
                 "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
}

static bool wants_headers_only(const struct request *request) {
    return evhttp_request_get_command(request->wire) == EVHTTP_REQ_HEAD;
}

bool reply_end(struct request *request) {
    request->answered = true;
    /* Sending may close the connection at once. */
    http_connection_release(request->connection);
    if (request->streaming) {
        evhttp_send_reply_chunk(request->wire, request->out);
        evhttp_send_reply_end(request->wire);
        return true;
    }
    add_common_headers(request);
    evhttp_send_reply(request->wire, (int)request->status, NULL,
                      wants_headers_only(request) ? NULL : request->out);
    return true;
}

static void part_taken(struct evhttp_connection *connection, void *context) {
    (void)connection;
    struct request *request = context;
    request_continue(request, request->next_step);
}

bool reply_part(struct request *request, request_step *step) {
    if (evbuffer_get_length(request->out) == 0)
        return request_continue(request, step);
    if (wants_headers_only(request))
        return reply_end(request);
    if (!request->streaming) {
        request->streaming = true;
        add_common_headers(request);
        evhttp_send_reply_start(request->wire, (int)request->status, NULL);
    }
    request->next_step = step;
    evhttp_send_reply_chunk_with_cb(request->wire, request->out, part_taken, request);
    return true;
}

bool reply_json(struct request *request, enum http_status status, json_t *value) {
    request->status = status;
    reply_append_json(request, value);
    return reply_end(request);
}

static bool end_if_stored(struct request *request) {
    if (!broker_is_synced(request->broker, request->ticket))
        return request_await_broker(request, end_if_stored);
    return reply_end(request);
}

bool reply_when_stored(struct request *request, enum http_status status, json_t *value) {
    request->status = status;
    reply_append_json(request, value);
    request->ticket = broker_sync(request->broker);
    return end_if_stored(request);
}

static json_t *error_body(const char *kind, const char *reason) {
    return json_pack("{ss so}", "error", kind, "reason", bytes_to_json(bytes_of(reason)));
}

bool reply_error(struct request *request, enum http_status status, const char *kind,
                 const char *reason) {
    evbuffer_drain(request->out, SIZE_MAX);
    return reply_json(request, status, error_body(kind, reason));
}

bool reply_not_found(struct request *request) {
    return reply_error(request, STATUS_NOT_FOUND, "Object Not Found", "Not Found");
}

struct error_form {
    enum amqp_code code;
    enum http_status status;
    const char *kind;
};

static struct error_form form_of(const struct amqp_error *error) {
    static const struct error_form forms[] = {
        {AMQP_ACCESS_REFUSED, STATUS_UNAUTHORIZED, "not_authorised"},
        {AMQP_NOT_FOUND, STATUS_NOT_FOUND, "not_found"},
        {AMQP_RESOURCE_ERROR, STATUS_UNAVAILABLE, "unavailable"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(forms); i++) {
        if (forms[i].code == error->code)
            return forms[i];
    }
    return (struct error_form){error->code, STATUS_BAD_REQUEST, "bad_request"};
}

enum http_status error_status(const struct amqp_error *error) {
    return form_of(error).status;
}

json_t *error_to_json(const struct amqp_error *error) {
    return error_body(form_of(error).kind, error->text);
}
