#include "server/run/announce.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static const struct {
    const char *scheme;
    const char *path;
    const char *purpose;
} services[LISTENER_COUNT] = {
    [LISTENER_AMQP] = {"amqp", "", "AMQP"},
    [LISTENER_AMQPS] = {"amqps", "", "AMQP over TLS"},
    [LISTENER_HTTP] = {"http", "", "management"},
    [LISTENER_HTTPS] = {"https", "", "management over TLS"},
    [LISTENER_METRICS] = {"http", "/metrics", "metrics"},
};

void announce_in_log(const struct settings *settings, const struct listener *listeners) {
    for (int kind = 0; kind < LISTENER_COUNT; kind++) {
        if (listeners[kind].fd >= 0)
            log_info("listening for %s on %s port %u", services[kind].purpose,
                     listeners[kind].address, listeners[kind].port);
    }
    /* Testcontainers for Go waits for this line too, when it has asked for TLS. */
    const struct listener *tls = &listeners[LISTENER_AMQPS];
    if (settings->rabbitmq_conf_count > 0 && tls->fd >= 0)
        log_info(strchr(tls->address, ':') != NULL ? "started TLS (SSL) listener on [%s]:%u"
                                                   : "started TLS (SSL) listener on %s:%u",
                 tls->address, tls->port);
    if (settings->test_controls && settings->command == NULL)
        log_warning("test controls are on: an administrator can crash and reset this broker");
    /* Testcontainers waits for these words, which are RabbitMQ's. */
    log_info("Server startup complete; wqd %s serves %s", WQD_VERSION, settings->data_dir);
}

/* What sd_notify does. Loading libsystemd and all that it needs would slow every start. */
static void notify_systemd(void) {
    static const char ready[] = "READY=1";
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (path == NULL || *path == '\0' || strlen(path) > sizeof address.sun_path)
        return;
    char *end = mempcpy(address.sun_path, path, strlen(path));
    if (*path == '@')
        address.sun_path[0] = '\0';
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || sendto(fd, ready, sizeof ready - 1, 0, (struct sockaddr *)&address,
                         (socklen_t)(end - (char *)&address)) < 0)
        log_warning("cannot tell systemd that the broker is ready: %s", strerror(errno));
    if (fd >= 0)
        close(fd);
}

void announce_addresses(const struct listener *listeners) {
    for (int kind = 0; kind < LISTENER_COUNT; kind++) {
        if (listeners[kind].fd >= 0)
            printf("%s://%s:%u%s\n", services[kind].scheme, listeners[kind].host,
                   listeners[kind].port, services[kind].path);
    }
    fflush(stdout);
    notify_systemd();
}
