#include "server/run/listeners.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    AMQP_PORT = 5672,
    HTTP_PORT_DISTANCE = 10000,
    PORT_WAIT_US = 2000 * 1000,
    PORT_RETRY_US = 5000
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* The settings have checked that `text` is one kind of address or the other. */
static union address parse_address(const char *text, uint16_t port) {
    union address address = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    if (inet_pton(AF_INET6, text, &address.v6.sin6_addr) != 1) {
        address.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        inet_pton(AF_INET, text, &address.v4.sin_addr);
    }
    return address;
}

static void describe(struct listener *listener, const union address *address, const char *text) {
    bool is_v6 = address->any.sa_family == AF_INET6;
    bool is_everywhere = is_v6 ? IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr)
                               : address->v4.sin_addr.s_addr == INADDR_ANY;
    listener->address = text;
    listener->port = ntohs(is_v6 ? address->v6.sin6_port : address->v4.sin_port);
    snprintf(listener->host, sizeof listener->host, is_v6 && !is_everywhere ? "[%s]" : "%s",
             is_everywhere ? "127.0.0.1" : text);
}

static bool set_option(int fd, int level, int name, int value) {
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

/* Leaves the cause of a failure in errno. */
bool listener_try(struct listener *listener, const char *host, int port) {
    union address address = parse_address(host, (uint16_t)port);
    socklen_t size = sizeof address;
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    /* With SO_REUSEADDR set before bind, two brokers could be given the same free port. */
    if ((address.any.sa_family == AF_INET || set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0)) &&
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, port != 0) && bind(fd, &address.any, size) == 0 &&
        listen(fd, SOMAXCONN) == 0 && set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) &&
        getsockname(fd, &address.any, &size) == 0) {
        listener->fd = fd;
        describe(listener, &address, host);
        return true;
    }
    int cause = errno;
    close(fd);
    errno = cause;
    return false;
}

/* A broker that was killed keeps its ports until the kernel has taken it apart. Leaves the cause of
 * a failure in errno. */
bool listener_open(struct listener *listener, const char *host, int port) {
    uint64_t until_us = clock_monotonic_us() + PORT_WAIT_US;
    for (bool first = true; !listener_try(listener, host, port); first = false) {
        if (errno != EADDRINUSE || clock_monotonic_us() >= until_us)
            return false;
        if (first)
            log_debug("waiting for port %d", port);
        usleep(PORT_RETRY_US);
    }
    return true;
}

static bool listen_or_log(struct listener *listener, const char *host, int port, const char *flag) {
    if (port < 0 || listener_open(listener, host, port))
        return true;
    log_error("cannot listen on %s port %d: %s; see --%s", host, port, strerror(errno),
              errno == EADDRINUSE || errno == EACCES ? flag : "bind");
    return false;
}

static bool listen_on_default_http_port(struct listener *listener,
                                        const struct settings *settings) {
    const char *host = settings->http_bind != NULL ? settings->http_bind : settings->bind;
    int usual = (settings->port == PORT_OFF ? AMQP_PORT : settings->port) + HTTP_PORT_DISTANCE;
    if (settings->port != 0 && usual <= UINT16_MAX) {
        if (listener_open(listener, host, usual))
            return true;
        log_warning("management takes a free port, as port %d cannot be had: %s", usual,
                    strerror(errno));
    }
    return listen_or_log(listener, host, 0, "http-port");
}

bool listeners_open(struct listener listeners[LISTENER_COUNT], const struct settings *settings) {
    const struct {
        int port;
        const char *flag, *address;
    } wanted[LISTENER_COUNT] = {
        [LISTENER_AMQP] = {settings->port, "port", settings->amqp_bind},
        [LISTENER_AMQPS] = {settings->tls_port, "tls-port", settings->tls_bind},
        [LISTENER_HTTP] = {settings->http_port, "http-port", settings->http_bind},
        [LISTENER_HTTPS] = {settings->https_port, "https-port", settings->https_bind},
        [LISTENER_METRICS] = {settings->metrics_port, "metrics-port", settings->metrics_bind},
    };
    bool opened = true;
    for (int kind = 0; kind < LISTENER_COUNT; kind++) {
        listeners[kind] = (struct listener){.fd = -1};
        const char *host = wanted[kind].address != NULL ? wanted[kind].address : settings->bind;
        opened =
            opened && listen_or_log(&listeners[kind], host, wanted[kind].port, wanted[kind].flag);
    }
    if (opened && settings->http_port == PORT_UNSET)
        opened = listen_on_default_http_port(&listeners[LISTENER_HTTP], settings);
    if (!opened)
        listeners_close(listeners);
    return opened;
}

void listeners_close(struct listener listeners[LISTENER_COUNT]) {
    for (int kind = 0; kind < LISTENER_COUNT; kind++) {
        if (listeners[kind].fd >= 0)
            close(listeners[kind].fd);
        listeners[kind].fd = -1;
    }
}
