#include "server/http/http.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "server/http/rates.h"
#include "server/http/request.h"
#include "server/http/tokens.h"

#define SOCKET_NAME "wqd.sock"

enum { HEADERS_SIZE_MAX = 64 * 1024, SILENCE_MAX_S = 60, REOPEN_AFTER_US = 200 * 1000 };

/* evhttp takes a listener's context for itself, so the error callback finds its door here. */
static LIST_HEAD(, door) open_doors;

/* Without this, a listener that has no descriptor to accept into would spin. */
static void rest_door(struct evconnlistener *listener, void *server) {
    (void)server;
    log_debug("cannot accept an HTTP connection: %s", strerror(errno));
    evconnlistener_disable(listener);
    struct door *door;
    LIST_FOREACH (door, &open_doors, link) {
        if (door->listener == listener)
            evtimer_add(door->reopen, &(struct timeval){.tv_usec = REOPEN_AFTER_US});
    }
}

static void reopen_door(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    (void)what;
    const struct door *door = context;
    evconnlistener_enable(door->listener);
}

static uint64_t body_size_max(const struct settings *settings, enum door_kind kind) {
    if (kind == DOOR_METRICS)
        return 0;
    if (kind != DOOR_LOCAL)
        return settings->max_http_body;
    /* JSON writes a control character in six bytes. */
    return settings->max_http_body + 6 * (settings->max_message_size + settings->max_header_size);
}

static bool open_door(struct http *http, enum door_kind kind, int fd, unsigned listener_options) {
    struct event_base *base = http->options.base;
    struct door *door = &http->doors[kind];
    *door = (struct door){.http = http, .kind = kind, .server = evhttp_new(base)};
    if (door->server == NULL)
        return false;
    LIST_INSERT_HEAD(&open_doors, door, link);
    door->reopen = evtimer_new(base, reopen_door, door);
    door->listener =
        evconnlistener_new(base, NULL, NULL, listener_options | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    if (door->listener == NULL || evhttp_bind_listener(door->server, door->listener) == NULL)
        return false;
    evconnlistener_set_error_cb(door->listener, rest_door);
    evhttp_set_max_headers_size(door->server, HEADERS_SIZE_MAX);
    evhttp_set_max_body_size(door->server, (ev_ssize_t)body_size_max(http->options.settings, kind));
    /* A client that is still sending would get a reset in place of its 413. */
    evhttp_set_flags(door->server, EVHTTP_SERVER_LINGERING_CLOSE);
    evhttp_set_timeout(door->server, SILENCE_MAX_S);
    evhttp_set_allowed_methods(door->server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_POST |
                                                 EVHTTP_REQ_PUT | EVHTTP_REQ_DELETE |
                                                 EVHTTP_REQ_OPTIONS | EVHTTP_REQ_PATCH);
    evhttp_set_default_content_type(door->server, NULL);
    evhttp_set_bevcb(door->server, http_connection_accept, door);
    evhttp_set_gencb(door->server, request_begin, door);
    return true;
}

static bool open_port(struct http *http, enum door_kind kind, enum listener_kind listener) {
    int fd = http->options.listeners[listener].fd;
    return fd < 0 || open_door(http, kind, fd, 0);
}

/* A socket's address holds 107 bytes, so the directory is named by a descriptor. This broker holds
 * the store's lock, so a socket that is there already is a dead one's. */
static bool open_local_socket(struct http *http) {
    http->directory = open(http->options.settings->data_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (http->directory < 0)
        return false;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_NAME,
             http->directory);
    unlinkat(http->directory, SOCKET_NAME, 0);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    if (bind(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        fchmodat(http->directory, SOCKET_NAME, S_IRUSR | S_IWUSR, 0) != 0 ||
        listen(fd, SOMAXCONN) != 0) {
        int cause = errno;
        close(fd);
        errno = cause;
        return false;
    }
    return open_door(http, DOOR_LOCAL, fd, LEV_OPT_CLOSE_ON_FREE);
}

struct http *http_start(const struct http_options *options) {
    struct http *http = must_calloc(1, sizeof *http);
    http->options = *options;
    http->directory = -1;
    http->started_ms = clock_monotonic_ms();
    http->rates = rates_new(options->base);
    http->tokens = tokens_new();
    char host[HOST_NAME_MAX + 1] = "localhost";
    gethostname(host, sizeof host);
    snprintf(http->node_name, sizeof http->node_name, "wqd@%s", host);

    if (!open_port(http, DOOR_PLAIN, LISTENER_HTTP) || !open_port(http, DOOR_TLS, LISTENER_HTTPS) ||
        !open_port(http, DOOR_METRICS, LISTENER_METRICS)) {
        log_error("cannot serve HTTP: %s", strerror(errno));
        http_stop(http);
        return NULL;
    }
    /* A full disk has no room for the socket, and consumers must be served all the same. */
    if (!open_local_socket(http))
        log_warning("cannot create %s/" SOCKET_NAME ", so wqctl needs --url: %s",
                    options->settings->data_dir, strerror(errno));
    return http;
}

void http_stop(struct http *http) {
    if (http == NULL)
        return;
    struct request *next;
    for (struct request *request = LIST_FIRST(&http->requests); request != NULL; request = next) {
        next = LIST_NEXT(request, link);
        request_abandon(request);
    }
    for (struct door *door = http->doors; door < http->doors + DOOR_COUNT; door++) {
        if (door->server == NULL)
            continue;
        LIST_REMOVE(door, link);
        event_free(door->reopen);
        evhttp_free(door->server);
    }
    http_connections_free(http);
    if (http->directory >= 0) {
        unlinkat(http->directory, SOCKET_NAME, 0);
        close(http->directory);
    }
    tokens_free(http->tokens);
    rates_free(http->rates);
    free(http);
}
