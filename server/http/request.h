/* One request as it is on the wire. What it returns is lent until it is freed. */
#pragma once

#include <event2/http.h>
#include <openssl/types.h>

#include "base/bytes.h"

struct http_request;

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
    STATUS_PRECONDITION_FAILED = 412,
    STATUS_UNAVAILABLE = 503,
};

/* Call it first. If the client leaves before the reply has ended, `abandoned` must free it. */
void http_request_watch(struct http_request *request, void (*abandoned)(void *context),
                        void *context);
/* Call it once the reply has ended, or when no reply can reach the client any more. */
void http_request_free(struct http_request *request);

/* None of these may be called once the reply has ended. */

/* HEAD counts as GET, and its reply loses its body. */
enum evhttp_cmd_type http_request_method(const struct http_request *request);
const struct evhttp_uri *http_request_uri(const struct http_request *request);
/* These two give NULL if there is none. */
const char *http_request_header(const struct http_request *request, const char *name);
const char *http_request_host(const struct http_request *request);
struct amqp_bytes http_request_body(const struct http_request *request);
/* The client's address, without its port. */
const char *http_request_peer(const struct http_request *request);
/* Stops reading and writing, and lends the socket, so that another process can answer. */
int http_request_lend_socket(struct http_request *request);
/* Its connection's TLS, or NULL. */
SSL *http_request_tls(const struct http_request *request);
/* Writes it out again for another server, as a connection's only request. The given header comes
 * first, and replaces any of that name. */
void http_request_copy(const struct http_request *request, const char *header, const char *value,
                       struct buffer *out);
/* Closes its connection with no reply, which abandons it. */
void http_request_hang_up(struct http_request *request);

struct http_reply {
    enum http_status status;
    const char *content_type;
    struct evbuffer *body; /* sending empties it */
};

void http_reply_header(struct http_request *request, const char *name, const char *value);
/* Sends a part of the body, and calls `taken` once the client has it. Returns false, having sent
 * nothing, if the client wants only the headers. */
bool http_reply_part(struct http_request *request, struct http_reply reply,
                     void (*taken)(void *context), void *context);
void http_reply_end(struct http_request *request, struct http_reply reply);
