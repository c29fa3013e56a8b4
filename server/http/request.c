#include "server/http/request.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/http_struct.h>
#include <event2/keyvalq_struct.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "server/http/internal.h"

struct http_request {
    struct http *http;
    struct evhttp_request *wire; /* NULL once the reply has ended */
    struct http_connection *connection;
    bool streaming;
    void (*taken)(void *context);
    void *taken_context;
};

void http_request_begin(struct evhttp_request *wire, void *context) {
    const struct http_listener *listener = context;
    struct http *http = listener->http;
    struct http_request *request = must_malloc(sizeof *request);
    *request = (struct http_request){.http = http, .wire = wire};
    http->options.handle(http->options.context, request, listener->options.tag);
}

void http_request_watch(struct http_request *request, void (*abandoned)(void *context),
                        void *context) {
    request->connection = http_connection_claim(request->http, request->wire, abandoned, context);
}

void http_request_free(struct http_request *request) {
    if (request->wire != NULL) {
        /* evhttp frees a request with its connection, but lets go of it if the client has left. */
        if (evhttp_request_get_connection(request->wire) == NULL)
            evhttp_request_free(request->wire);
        http_connection_release(request->connection);
    }
    free(request);
}

static bool wants_headers_only(const struct http_request *request) {
    return evhttp_request_get_command(request->wire) == EVHTTP_REQ_HEAD;
}

enum evhttp_cmd_type http_request_method(const struct http_request *request) {
    return wants_headers_only(request) ? EVHTTP_REQ_GET : evhttp_request_get_command(request->wire);
}

const struct evhttp_uri *http_request_uri(const struct http_request *request) {
    return evhttp_request_get_evhttp_uri(request->wire);
}

const char *http_request_host(const struct http_request *request) {
    return evhttp_request_get_host(request->wire);
}

const char *http_request_header(const struct http_request *request, const char *name) {
    return evhttp_find_header(evhttp_request_get_input_headers(request->wire), name);
}

struct amqp_bytes http_request_body(const struct http_request *request) {
    struct evbuffer *body = evhttp_request_get_input_buffer(request->wire);
    return (struct amqp_bytes){evbuffer_pullup(body, -1), evbuffer_get_length(body)};
}

const char *http_request_peer(const struct http_request *request) {
    char *address;
    ev_uint16_t port;
    evhttp_connection_get_peer(evhttp_request_get_connection(request->wire), &address, &port);
    return address;
}

static struct bufferevent *stream_of(const struct http_request *request) {
    return evhttp_connection_get_bufferevent(evhttp_request_get_connection(request->wire));
}

int http_request_lend_socket(struct http_request *request) {
    bufferevent_disable(stream_of(request), EV_READ | EV_WRITE);
    return bufferevent_getfd(stream_of(request));
}

SSL *http_request_tls(const struct http_request *request) {
    return bufferevent_openssl_get_ssl(stream_of(request));
}

void http_request_hang_up(struct http_request *request) {
    evhttp_connection_free(evhttp_request_get_connection(request->wire));
}

static const char *method_name(enum evhttp_cmd_type method) {
    static const struct {
        enum evhttp_cmd_type method;
        const char *name;
    } names[] = {{EVHTTP_REQ_GET, "GET"},       {EVHTTP_REQ_HEAD, "HEAD"},
                 {EVHTTP_REQ_POST, "POST"},     {EVHTTP_REQ_PUT, "PUT"},
                 {EVHTTP_REQ_DELETE, "DELETE"}, {EVHTTP_REQ_PATCH, "PATCH"}};
    for (size_t i = 0; i < ARRAY_COUNT(names); i++)
        if (names[i].method == method)
            return names[i].name;
    return "OPTIONS";
}

static void put_line(struct buffer *out, const char *first, const char *between, const char *last) {
    const char *const parts[] = {first, between, last, "\r\n"};
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++)
        put_bytes(out, bytes_of(parts[i]));
}

/* Whether it is about the client's own connection, or could be read as something else. */
static bool stays_behind(const struct evkeyval *header) {
    static const char *const names[] = {"Connection", "Content-Length", "Transfer-Encoding",
                                        "Expect"};
    for (size_t i = 0; i < ARRAY_COUNT(names); i++)
        if (strcasecmp(header->key, names[i]) == 0)
            return true;
    return header->key[0] == '\0' || strpbrk(header->key, " \t\r\n") != NULL ||
           strpbrk(header->value, "\r\n") != NULL;
}

void http_request_copy(const struct http_request *request, const char *header, const char *value,
                       struct buffer *out) {
    struct evhttp_request *wire = request->wire;
    struct amqp_bytes body = http_request_body(request);
    char length[24];
    snprintf(length, sizeof length, "%zu", body.size);
    put_bytes(out, bytes_of(method_name(evhttp_request_get_command(wire))));
    put_line(out, " ", evhttp_request_get_uri(wire), wire->minor == 0 ? " HTTP/1.0" : " HTTP/1.1");
    put_line(out, header, ": ", value);
    put_line(out, "Connection", ": ", "close");
    if (body.size > 0 ||
        (evhttp_request_get_command(wire) & (EVHTTP_REQ_POST | EVHTTP_REQ_PUT | EVHTTP_REQ_PATCH)))
        put_line(out, "Content-Length", ": ", length);
    const struct evkeyval *each;
    TAILQ_FOREACH (each, evhttp_request_get_input_headers(wire), next)
        if (!stays_behind(each) && strcasecmp(each->key, header) != 0)
            put_line(out, each->key, ": ", each->value);
    put_line(out, "", "", "");
    put_bytes(out, body);
}

void http_reply_header(struct http_request *request, const char *name, const char *value) {
    evhttp_add_header(evhttp_request_get_output_headers(request->wire), name, value);
}

static void add_common_headers(struct http_request *request, struct http_reply reply) {
    if (evbuffer_get_length(reply.body) > 0)
        http_reply_header(request, "Content-Type", reply.content_type);
    http_reply_header(request, "Cache-Control", "no-store");
    http_reply_header(request, "X-Content-Type-Options", "nosniff");
    http_reply_header(request, "Referrer-Policy", "same-origin");
    http_reply_header(request, "Cross-Origin-Resource-Policy", "same-origin");
    http_reply_header(
        request, "Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
}

static void part_taken(struct evhttp_connection *connection, void *context) {
    (void)connection;
    const struct http_request *request = context;
    request->taken(request->taken_context);
}

bool http_reply_part(struct http_request *request, struct http_reply reply,
                     void (*taken)(void *context), void *context) {
    if (wants_headers_only(request))
        return false;
    if (!request->streaming) {
        request->streaming = true;
        /* HTTP/1.0 has no chunks, so only a close can end a body whose length is not known. */
        if (request->wire->major == 1 && request->wire->minor == 0)
            while (evhttp_remove_header(evhttp_request_get_input_headers(request->wire),
                                        "Connection") == 0)
                continue;
        add_common_headers(request, reply);
        evhttp_send_reply_start(request->wire, (int)reply.status, NULL);
    }
    request->taken = taken;
    request->taken_context = context;
    evhttp_send_reply_chunk_with_cb(request->wire, reply.body, part_taken, request);
    return true;
}

void http_reply_end(struct http_request *request, struct http_reply reply) {
    /* Sending may close the connection at once. */
    http_connection_release(request->connection);
    if (request->streaming) {
        evhttp_send_reply_chunk(request->wire, reply.body);
        evhttp_send_reply_end(request->wire);
    } else {
        add_common_headers(request, reply);
        evhttp_send_reply(request->wire, (int)reply.status, NULL,
                          wants_headers_only(request) ? NULL : reply.body);
    }
    request->wire = NULL;
}
