/* evhttp limits neither how many connections it has nor what they buffer together, and tells of no
 * new one. So each is caught as its bufferevent is made, and followed until it closes. */
#include <assert.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <uthash.h>

#include "server/http/request.h"

enum {
    SMALL_REQUEST_SIZE = 128 * 1024, /* always admitted, however much others are sending */
    ARRIVING_BODIES_MAX = 4,
    WRITE_SIZE_MAX = 256 * 1024,
};

struct http_connection {
    struct door *door;
    struct bufferevent *stream;
    struct event *adoption;
    struct evbuffer_cb_entry *meter;
    struct request *request;
    uint64_t arriving_bytes;
    bool crowded; /* it came when the limit was reached */
    UT_hash_handle hh;
};

static void set_arriving(struct http_connection *connection, uint64_t bytes) {
    connection->door->http->arriving_bytes += bytes - connection->arriving_bytes;
    connection->arriving_bytes = bytes;
}

static void count_input(struct evbuffer *input, const struct evbuffer_cb_info *change,
                        void *context) {
    (void)input;
    struct http_connection *connection = context;
    const struct http *http = connection->door->http;
    set_arriving(connection, connection->arriving_bytes + change->n_added);
    if (change->n_added > 0 && connection->arriving_bytes > SMALL_REQUEST_SIZE &&
        http->arriving_bytes > ARRIVING_BODIES_MAX * http->options.settings->max_http_body)
        bufferevent_trigger_event(connection->stream, BEV_EVENT_READING | BEV_EVENT_ERROR,
                                  BEV_TRIG_DEFER_CALLBACKS);
}

static void free_connection(struct http_connection *connection) {
    set_arriving(connection, 0);
    HASH_DEL(connection->door->http->connections, connection);
    if (connection->meter != NULL)
        evbuffer_remove_cb_entry(bufferevent_get_input(connection->stream), connection->meter);
    event_free(connection->adoption);
    bufferevent_decref(connection->stream);
    free(connection);
}

static void closed(struct evhttp_connection *wire, void *context) {
    (void)wire;
    struct http_connection *connection = context;
    if (connection->request != NULL)
        request_abandon(connection->request);
    free_connection(connection);
}

static void refuse_crowd(evutil_socket_t fd) {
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
    const struct door *door = connection->door;
    void *wire = NULL;
    bufferevent_getcb(connection->stream, NULL, NULL, NULL, &wire);
    if (wire == NULL) {
        free_connection(connection);
        return;
    }
    evhttp_connection_set_closecb(wire, closed, connection);
    if (door->kind == DOOR_LOCAL)
        return;

    evutil_socket_t fd = bufferevent_getfd(connection->stream);
    bool tls = door->kind == DOOR_TLS;
    if (connection->crowded && !tls)
        refuse_crowd(fd);
    if (connection->crowded || (tls && bufferevent_openssl_get_ssl(connection->stream) == NULL)) {
        evhttp_connection_free(wire);
        return;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    connection->meter =
        evbuffer_add_cb(bufferevent_get_input(connection->stream), count_input, connection);
}

static struct bufferevent *new_stream(struct event_base *base, const struct door *door) {
    const struct http_options *options = &door->http->options;
    SSL *ssl = door->kind == DOOR_TLS ? options->new_tls(options->context) : NULL;
    struct bufferevent *stream = NULL;
    if (ssl != NULL)
        stream = bufferevent_openssl_socket_new(base, -1, ssl, BUFFEREVENT_SSL_ACCEPTING,
                                                BEV_OPT_CLOSE_ON_FREE);
    /* A plain stream at the TLS door is closed on adoption. */
    return stream != NULL ? stream : bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
}

struct bufferevent *http_connection_accept(struct event_base *base, void *context) {
    struct door *door = context;
    struct http_connection *connection = must_calloc(1, sizeof *connection);
    connection->door = door;
    connection->crowded =
        HASH_COUNT(door->http->connections) >= door->http->options.settings->max_http_connections;
    connection->stream = new_stream(base, door);
    connection->adoption = evtimer_new(base, adopt, connection);
    if (connection->stream == NULL || connection->adoption == NULL)
        abort(); /* Out of memory. Returning NULL would have evhttp serve it unguarded. */
    bufferevent_incref(connection->stream);
    bufferevent_set_max_single_write(connection->stream, WRITE_SIZE_MAX);
    HASH_ADD_PTR(door->http->connections, stream, connection);
    event_active(connection->adoption, EV_TIMEOUT, 0);
    return connection->stream;
}

struct http_connection *http_connection_claim(struct http *http, struct evhttp_request *wire,
                                              struct request *request) {
    struct bufferevent *stream =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(wire));
    struct http_connection *connection;
    HASH_FIND_PTR(http->connections, &stream, connection);
    assert(connection != NULL);
    connection->request = request;
    set_arriving(connection, 0);
    /* evhttp reads again once it has sent the reply. */
    bufferevent_disable(stream, EV_READ);
    return connection;
}

void http_connection_release(struct http_connection *connection) {
    connection->request = NULL;
}

void http_connections_free(struct http *http) {
    struct http_connection *connection, *next;
    HASH_ITER (hh, http->connections, connection, next)
        free_connection(connection);
}
