#include "server/net/acceptor.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/event_struct.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

enum {
    ACCEPTS_A_TURN = 64,
    RESERVED_DESCRIPTORS = 24, /* for compaction, certificates and an operator's requests */
    RETRY_US = 100 * 1000,
    COMPLAINT_INTERVAL_US = 10 * 1000 * 1000,
};

struct acceptor {
    acceptor_admit *admit;
    void *context;
    SSL_CTX *const *tls;
    struct event event, retry;
    uint64_t quiet_until_us;
    bool is_held;
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Returns whether it is a loopback address. An IPv4 peer of an IPv6 socket is shown as IPv4. */
static bool describe(const union address *address, struct endpoint *endpoint) {
    bool is_v6 = address->any.sa_family == AF_INET6;
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    endpoint->port = ntohs(is_v6 ? address->v6.sin6_port : address->v4.sin_port);
    if (is_v6 && !IN6_IS_ADDR_V4MAPPED(v6)) {
        inet_ntop(AF_INET6, v6, endpoint->host, sizeof endpoint->host);
        return IN6_IS_ADDR_LOOPBACK(v6);
    }
    const uint8_t *v4 = is_v6 ? v6->s6_addr + 12 : (const uint8_t *)&address->v4.sin_addr;
    inet_ntop(AF_INET, v4, endpoint->host, sizeof endpoint->host);
    return v4[0] == IN_LOOPBACKNET;
}

static void complain(struct acceptor *acceptor, int error) {
    uint64_t now_us = clock_monotonic_us();
    if (now_us < acceptor->quiet_until_us)
        return;
    acceptor->quiet_until_us = now_us + COMPLAINT_INTERVAL_US;
    log_warning("refusing connections: %s; the limit on file descriptors (ulimit -n) is %d",
                strerror(error), getdtablesize());
}

static void welcome(struct acceptor *acceptor, int fd, const union address *peer) {
    union address local = {0};
    socklen_t size = sizeof local;
    getsockname(fd, &local.any, &size);
    struct session_origin origin;
    origin.loopback = describe(peer, &origin.peer);
    describe(&local, &origin.local);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    /* Finds the dead peers that agreed on no heartbeats, in the end. */
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));

    SSL *tls = NULL;
    if (acceptor->tls != NULL &&
        ((tls = SSL_new(*acceptor->tls)) == NULL || SSL_set_fd(tls, fd) != 1)) {
        log_warning("refusing a connection: there is no memory for TLS");
        SSL_free(tls);
        close(fd);
        return;
    }
    acceptor->admit(acceptor->context, fd, tls, &origin);
}

static void on_connections(evutil_socket_t listener, short what, void *context) {
    (void)what;
    struct acceptor *acceptor = context;
    /* A new descriptor is the lowest free one, so its number tells how many are left. */
    int fd_limit = getdtablesize() - RESERVED_DESCRIPTORS;
    for (int i = 0; i < ACCEPTS_A_TURN; i++) {
        union address peer = {0};
        socklen_t size = sizeof peer;
        int fd = accept4(listener, &peer.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0 && fd >= fd_limit) {
            complain(acceptor, EMFILE);
            close(fd);
        } else if (fd >= 0) {
            welcome(acceptor, fd, &peer);
        } else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
            /* The listener stays readable, so watching it would spin. */
            complain(acceptor, errno);
            event_del(&acceptor->event);
            event_add(&acceptor->retry, &(struct timeval){.tv_usec = RETRY_US});
            return;
        } else if (errno == EAGAIN) {
            return;
        }
    }
}

static void on_retry(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct acceptor *acceptor = context;
    event_add(&acceptor->event, NULL);
}

void acceptor_hold(struct acceptor *acceptor, bool is_held) {
    if (is_held == acceptor->is_held)
        return;
    acceptor->is_held = is_held;
    event_del(&acceptor->retry);
    if (is_held)
        event_del(&acceptor->event);
    else
        event_add(&acceptor->event, NULL);
}

struct acceptor *acceptor_new(struct event_base *base, int fd, SSL_CTX *const *tls,
                              acceptor_admit *admit, void *context) {
    struct acceptor *acceptor = must_malloc(sizeof *acceptor);
    *acceptor = (struct acceptor){.admit = admit, .context = context, .tls = tls};
    event_assign(&acceptor->event, base, fd, EV_READ | EV_PERSIST, on_connections, acceptor);
    event_assign(&acceptor->retry, base, -1, 0, on_retry, acceptor);
    event_add(&acceptor->event, NULL);
    return acceptor;
}

void acceptor_free(struct acceptor *acceptor) {
    if (acceptor == NULL)
        return;
    event_del(&acceptor->event);
    event_del(&acceptor->retry);
    free(acceptor);
}
