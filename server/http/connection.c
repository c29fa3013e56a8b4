/* evhttp limits neither how many connections it has nor what they buffer together, and tells of no
 * new one. So each is caught as its bufferevent is made, and followed until it closes. */
#include <assert.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <uthash.h>

#include "base/memory.h"
#include "server/http/internal.h"

enum {
    SMALL_REQUEST_SIZE = 128 * 1024, /* always admitted, however much others are sending */
    WRITE_SIZE_MAX = 256 * 1024,
};

struct http_connection {
    struct http *http;
    bool tls, local;
    struct bufferevent *stream;
    struct event *adoption;
    struct evbuffer_cb_entry *meter;
    void (*abandoned)(void *context); /* set while a request waits for its reply */
    void *context;
    uint64_t arriving_bytes;
    bool over_limit;
    UT_hash_handle hh;
};

static void set_arriving(struct http_connection *connection, uint64_t bytes) {
    connection->http->arriving_bytes += bytes - connection->arriving_bytes;
    connection->arriving_bytes = bytes;
}

static void count_input(struct evbuffer *input, const struct evbuffer_cb_info *change,
                        void *context) {
    (void)input;
    struct http_connection *connection = context;
    const struct http *http = connection->http;
    set_arriving(connection, connection->arriving_bytes + change->n_added);
    if (change->n_added > 0 && connection->arriving_bytes > SMALL_REQUEST_SIZE &&
        http->arriving_bytes > http->options.arriving_bytes_max)
        bufferevent_trigger_event(connection->stream, BEV_EVENT_READING | BEV_EVENT_ERROR,
                                  BEV_TRIG_DEFER_CALLBACKS);
}

static void free_connection(struct http_connection *connection) {
    set_arriving(connection, 0);
    HASH_DEL(connection->http->connections, connection);
    if (connection->meter != NULL)
        evbuffer_remove_cb_entry(bufferevent_get_input(connection->stream), connection->meter);
    event_free(connection->adoption);
    bufferevent_decref(connection->stream);
    free(connection);
}

/* A reply that was cut short gets no close_notify, so that the client can tell. */
static void end_tls(const struct http_connection *connection) {
    SSL *tls = connection->tls ? bufferevent_openssl_get_ssl(connection->stream) : NULL;
    if (tls == NULL || !SSL_is_init_finished(tls) || connection->abandoned != NULL ||
        evbuffer_get_length(bufferevent_get_output(connection->stream)) > 0)
        return;
    SSL_shutdown(tls);
    ERR_clear_error();
}

static void closed(struct evhttp_connection *wire, void *context) {
    (void)wire;
    struct http_connection *connection = context;
    end_tls(connection);
    if (connection->abandoned != NULL)
        connection->abandoned(connection->context);
    free_connection(connection);
}

static void refuse_connection(evutil_socket_t fd) {
    static const char reply[] =
        "HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\n"
        "Connection: close\r\n\r\n{\"error\":\"unavailable\","
        "\"reason\":\"too many HTTP connections; the limit is max-http-connections\"}";
    /* Closing with a request unread would send a reset, which can overtake the reply. */
    char unread[4096];
    recv(fd, unread, sizeof unread, MSG_DONTWAIT);
    send(fd, reply, sizeof reply - 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Runs before the first read, by when evhttp has made its connection the stream's context. */
static void adopt(evutil_socket_t unused, short what, void *context) {
    (void)unused;
    (void)what;
    struct http_connection *connection = context;
    void *wire = NULL;
    bufferevent_getcb(connection->stream, NULL, NULL, NULL, &wire);
    if (wire == NULL) {
        free_connection(connection);
        return;
    }
    evhttp_connection_set_closecb(wire, closed, connection);
    if (connection->local)
        return;

    evutil_socket_t fd = bufferevent_getfd(connection->stream);
    bool tls = connection->tls;
    if (connection->over_limit && !tls)
        refuse_connection(fd);
    if (connection->over_limit ||
        (tls && bufferevent_openssl_get_ssl(connection->stream) == NULL)) {
        evhttp_connection_free(wire);
        return;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    connection->meter =
        evbuffer_add_cb(bufferevent_get_input(connection->stream), count_input, connection);
}

static struct bufferevent *new_stream(struct event_base *base,
                                      const struct http_listener *listener) {
    const struct http_options *options = &listener->http->options;
    SSL *ssl = listener->options.tls ? options->new_tls(options->context) : NULL;
    struct bufferevent *stream = NULL;
    if (ssl != NULL)
        stream = bufferevent_openssl_socket_new(base, -1, ssl, BUFFEREVENT_SSL_ACCEPTING,
                                                BEV_OPT_CLOSE_ON_FREE);
    /* A plain stream at the TLS listener is closed on adoption. */
    return stream != NULL ? stream : bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
}

struct bufferevent *http_connection_accept(struct event_base *base, void *context) {
    struct http_listener *listener = context;
    struct http_connection *connection = must_calloc(1, sizeof *connection);
    connection->http = listener->http;
    connection->tls = listener->options.tls;
    connection->local = listener->local;
    connection->over_limit =
        HASH_COUNT(listener->http->connections) >= listener->http->options.connections_max;
    connection->stream = new_stream(base, listener);
    connection->adoption = evtimer_new(base, adopt, connection);
    if (connection->stream == NULL || connection->adoption == NULL)
        abort(); /* Out of memory. Returning NULL would have evhttp serve it unguarded. */
    bufferevent_incref(connection->stream);
    bufferevent_set_max_single_write(connection->stream, WRITE_SIZE_MAX);
    HASH_ADD_PTR(listener->http->connections, stream, connection);
    event_active(connection->adoption, EV_TIMEOUT, 0);
    return connection->stream;
}

struct http_connection *http_connection_claim(struct http *http, struct evhttp_request *wire,
                                              void (*abandoned)(void *context), void *context) {
    struct bufferevent *stream =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(wire));
    struct http_connection *connection;
    HASH_FIND_PTR(http->connections, &stream, connection);
    assert(connection != NULL);
    connection->abandoned = abandoned;
    connection->context = context;
    set_arriving(connection, 0);
    /* evhttp reads again once it has sent the reply. */
    bufferevent_disable(stream, EV_READ);
    return connection;
}

void http_connection_release(struct http_connection *connection) {
    connection->abandoned = NULL;
}

void http_connections_free(struct http *http) {
    struct http_connection *connection, *next;
    HASH_ITER (hh, http->connections, connection, next)
        free_connection(connection);
}
