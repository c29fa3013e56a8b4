#include "server/peer/port.h"

#include <errno.h>
#include <event2/event_struct.h>
#include <event2/listener.h>
#include <netdb.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "server/run/listeners.h"

enum { CALLERS_MAX = 256, RETRY_US = 100 * 1000, COMPLAINT_INTERVAL_US = 60 * 1000 * 1000 };

struct caller {
    struct peer_port *port;
    TAILQ_ENTRY(caller) link;
    struct stream stream;
    struct event ready;
    uint64_t until_us;
    char host[INET6_ADDRSTRLEN];
};

struct peer_port {
    const struct network *network;
    struct evconnlistener *listener;
    struct event resumption;
    TAILQ_HEAD(, caller) callers; /* oldest first */
    size_t caller_count;
    uint64_t quiet_until_us;
    peer_arrival *arrive;
    void *context;
};

static struct stream release(struct peer_port *port, struct caller *caller) {
    struct stream stream = caller->stream;
    event_del(&caller->ready);
    TAILQ_REMOVE(&port->callers, caller, link);
    port->caller_count--;
    free(caller);
    return stream;
}

/* A port probe says nothing, and is not worth a line. */
static void refuse(struct caller *caller, const char *reason) {
    struct peer_port *port = caller->port;
    uint64_t now_us = clock_monotonic_us();
    if (BIO_number_read(SSL_get_rbio(caller->stream.tls)) > 0 && now_us >= port->quiet_until_us) {
        port->quiet_until_us = now_us + COMPLAINT_INTERVAL_US;
        log_warning("refusing %s on the cluster's port: %s", caller->host, reason);
    }
    stream_close(release(port, caller));
}

static void admit(struct caller *caller, struct amqp_bytes bytes) {
    struct peer_port *port = caller->port;
    struct greeting greeting;
    const char *fault = greeting_decode(bytes, port->network->nodes, &greeting);
    if (fault != NULL)
        refuse(caller, fault);
    else
        port->arrive(port->context, release(port, caller), &greeting);
}

static void on_ready(evutil_socket_t fd, short what, void *context);

static void wait_for(struct caller *caller, short what) {
    uint64_t now_us = clock_monotonic_us();
    struct timeval left = timeval_of(caller->until_us - min_u64(now_us, caller->until_us));
    event_assign(&caller->ready, caller->port->network->base, caller->stream.fd, what, on_ready,
                 caller);
    event_add(&caller->ready, &left);
}

/* A node that has given up waiting only hangs up, which says nothing about its secret. */
static bool is_tls_failure(void) {
    return ERR_GET_LIB(ERR_peek_error()) == ERR_LIB_SSL;
}

static void on_ready(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    struct caller *caller = context;
    uint8_t greeting[GREETING_SIZE_MAX];
    size_t size = 0;
    enum stream_result result = stream_handshake(caller->stream);
    bool is_proven = result == STREAM_DONE;
    if (is_proven)
        result = stream_read(caller->stream, greeting, sizeof greeting, &size);
    if (result == STREAM_DONE)
        admit(caller, (struct amqp_bytes){greeting, size});
    else if (result == STREAM_ENDED && !is_proven && is_tls_failure())
        refuse(caller, "it did not prove that it has the cluster's secret");
    else if (result == STREAM_ENDED || (what & EV_TIMEOUT))
        stream_close(release(caller->port, caller));
    else
        wait_for(caller, result == STREAM_NEEDS_READ ? EV_READ : EV_WRITE);
}

static void on_connection(struct evconnlistener *listener, evutil_socket_t fd,
                          struct sockaddr *address, int address_size, void *context) {
    (void)listener;
    struct peer_port *port = context;
    struct stream stream = {fd, SSL_new(port->network->tls)};
    if (stream.tls == NULL || SSL_set_fd(stream.tls, fd) != 1) {
        stream_close(stream);
        return;
    }
    if (port->caller_count == CALLERS_MAX)
        stream_close(release(port, TAILQ_FIRST(&port->callers)));
    stream_tune(fd);
    /* A pre-shared key is a resumed session to OpenSSL, which a server must have a name for. */
    SSL_set_session_id_context(stream.tls, (const uint8_t *)"wqd", 3);
    SSL_set_accept_state(stream.tls);
    struct caller *caller = must_malloc(sizeof *caller);
    *caller = (struct caller){.port = port,
                              .stream = stream,
                              .until_us = clock_monotonic_us() + port->network->timeout_us};
    getnameinfo(address, (socklen_t)address_size, caller->host, sizeof caller->host, NULL, 0,
                NI_NUMERICHOST);
    TAILQ_INSERT_TAIL(&port->callers, caller, link);
    port->caller_count++;
    wait_for(caller, EV_READ);
}

/* Without this, a listener that has no descriptor to accept into would spin. */
static void pause_listening(struct evconnlistener *listener, void *context) {
    struct peer_port *port = context;
    evconnlistener_disable(listener);
    evtimer_add(&port->resumption, &(struct timeval){.tv_usec = RETRY_US});
}

static void resume_listening(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    const struct peer_port *port = context;
    evconnlistener_enable(port->listener);
}

const char *peer_listening_address(const char *host) {
    if (strcmp(host, "localhost") == 0)
        return "127.0.0.1";
    return node_host_is_numeric(host) ? host : NULL;
}

struct peer_port *peer_port_open(const struct network *network, peer_arrival *arrive,
                                 void *context) {
    const struct node_address *own = &network->nodes->addresses[network->nodes->self];
    const char *address = peer_listening_address(own->host);
    struct listener bound;
    if (!listener_open(&bound, address != NULL ? address : "::", own->port) &&
        (address != NULL || errno == EADDRINUSE || !listener_open(&bound, "0.0.0.0", own->port))) {
        log_error("cannot listen for the other nodes on %s port %u: %s; see --node", own->host,
                  own->port, strerror(errno));
        return NULL;
    }
    struct peer_port *port = must_malloc(sizeof *port);
    *port = (struct peer_port){.network = network, .arrive = arrive, .context = context};
    TAILQ_INIT(&port->callers);
    evtimer_assign(&port->resumption, network->base, resume_listening, port);
    port->listener = evconnlistener_new(network->base, on_connection, port,
                                        LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, bound.fd);
    evconnlistener_set_error_cb(port->listener, pause_listening);
    return port;
}

void peer_port_close(struct peer_port *port) {
    if (port == NULL)
        return;
    for (struct caller *next = TAILQ_FIRST(&port->callers); next != NULL;) {
        struct caller *caller = next;
        next = TAILQ_NEXT(caller, link);
        stream_close(release(port, caller));
    }
    event_del(&port->resumption);
    evconnlistener_free(port->listener);
    free(port);
}
