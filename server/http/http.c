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

#include "base/log.h"
#include "base/memory.h"
#include "server/http/internal.h"

enum { HEADERS_SIZE_MAX = 64 * 1024, SILENCE_MAX_S = 60, RESUME_AFTER_US = 200 * 1000 };

/* evhttp takes a socket's context for itself, so the error callback finds its listener here. */
static LIST_HEAD(, http_listener) open_listeners;

/* Without this, a listener that has no descriptor to accept into would spin. */
static void pause_listener(struct evconnlistener *socket, void *server) {
    (void)server;
    log_debug("cannot accept an HTTP connection: %s", strerror(errno));
    evconnlistener_disable(socket);
    struct http_listener *listener;
    LIST_FOREACH (listener, &open_listeners, link) {
        if (listener->socket == socket)
            evtimer_add(listener->resumption, &(struct timeval){.tv_usec = RESUME_AFTER_US});
    }
}

static void resume_listener(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    (void)what;
    const struct http_listener *listener = context;
    evconnlistener_enable(listener->socket);
}

static bool open_listener(struct http *http, int fd, struct http_listener_options options,
                          bool local) {
    struct event_base *base = http->options.base;
    struct evhttp *server = evhttp_new(base);
    if (server == NULL)
        return false;
    struct http_listener *listener = must_malloc(sizeof *listener);
    *listener =
        (struct http_listener){.http = http, .options = options, .local = local, .server = server};
    unsigned flags = LEV_OPT_CLOSE_ON_EXEC | (local ? LEV_OPT_CLOSE_ON_FREE : 0);
    LIST_INSERT_HEAD(&open_listeners, listener, link);
    listener->resumption = evtimer_new(base, resume_listener, listener);
    listener->socket = evconnlistener_new(base, NULL, NULL, flags, 0, fd);
    if (listener->socket == NULL || evhttp_bind_listener(server, listener->socket) == NULL)
        return false;
    evconnlistener_set_error_cb(listener->socket, pause_listener);
    evhttp_set_max_headers_size(server, HEADERS_SIZE_MAX);
    evhttp_set_max_body_size(server, (ev_ssize_t)options.body_size_max);
    /* A client that is still sending would get a reset in place of its 413. */
    evhttp_set_flags(server, EVHTTP_SERVER_LINGERING_CLOSE);
    evhttp_set_timeout(server, SILENCE_MAX_S);
    evhttp_set_allowed_methods(server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_POST |
                                           EVHTTP_REQ_PUT | EVHTTP_REQ_DELETE | EVHTTP_REQ_OPTIONS |
                                           EVHTTP_REQ_PATCH);
    evhttp_set_default_content_type(server, NULL);
    evhttp_set_bevcb(server, http_connection_accept, listener);
    evhttp_set_gencb(server, http_request_begin, listener);
    return true;
}

bool http_listen(struct http *http, int fd, struct http_listener_options options) {
    return open_listener(http, fd, options, false);
}

/* A socket's address holds 107 bytes, so the directory is named by a descriptor. */
bool http_listen_locally(struct http *http, const char *directory, const char *name,
                         struct http_listener_options options) {
    http->socket_name = name;
    http->directory = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (http->directory < 0)
        return false;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", http->directory,
             name);
    unlinkat(http->directory, name, 0);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    if (bind(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        fchmodat(http->directory, name, S_IRUSR | S_IWUSR, 0) != 0 || listen(fd, SOMAXCONN) != 0) {
        int cause = errno;
        close(fd);
        errno = cause;
        return false;
    }
    return open_listener(http, fd, options, true);
}

struct http *http_new(const struct http_options *options) {
    struct http *http = must_malloc(sizeof *http);
    *http = (struct http){.options = *options, .directory = -1};
    return http;
}

void http_set_limits(struct http *http, uint64_t connections_max, uint64_t arriving_bytes_max) {
    http->options.connections_max = connections_max;
    http->options.arriving_bytes_max = arriving_bytes_max;
}

void http_set_body_size_max(struct http *http, int tag, uint64_t size) {
    struct http_listener *listener;
    LIST_FOREACH (listener, &open_listeners, link) {
        if (listener->http == http && listener->options.tag == tag)
            evhttp_set_max_body_size(listener->server, (ev_ssize_t)size);
    }
}

void http_free(struct http *http) {
    struct http_listener *next;
    for (struct http_listener *listener = LIST_FIRST(&open_listeners); listener != NULL;
         listener = next) {
        next = LIST_NEXT(listener, link);
        if (listener->http != http)
            continue;
        LIST_REMOVE(listener, link);
        event_free(listener->resumption);
        evhttp_free(listener->server);
        free(listener);
    }
    http_connections_free(http);
    if (http->directory >= 0) {
        unlinkat(http->directory, http->socket_name, 0);
        close(http->directory);
    }
    free(http);
}
