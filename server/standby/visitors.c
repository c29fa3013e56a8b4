#include "server/standby/visitors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "server/api/request.h"
#include "server/peer/relay.h"

struct visitor {
    LIST_ENTRY(visitor) link;
    struct stream standby, api;
    struct relay *relay;
};

struct visitors {
    struct event_base *base;
    const char *data_directory;
    LIST_HEAD(, visitor) list;
};

static void visitor_free(void *context) {
    struct visitor *visitor = context;
    relay_free(visitor->relay);
    stream_close(visitor->standby);
    stream_close(visitor->api);
    LIST_REMOVE(visitor, link);
    free(visitor);
}

/* A socket's address holds 107 bytes, so the directory is named by a descriptor. */
static bool connect_to_api(int fd, const char *data_directory) {
    int directory = open(data_directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return false;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" LOCAL_SOCKET_NAME,
             directory);
    bool connected = connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
    close(directory);
    return connected;
}

void visitors_add(struct visitors *visitors, struct stream stream) {
    struct visitor *visitor = must_malloc(sizeof *visitor);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    *visitor = (struct visitor){.standby = stream, .api.fd = fd};
    LIST_INSERT_HEAD(&visitors->list, visitor, link);
    if (fd < 0 || !connect_to_api(fd, visitors->data_directory)) {
        log_debug("cannot take a request from a standby: %s", strerror(errno));
        visitor_free(visitor);
        return;
    }
    visitor->relay = relay_new(&(struct relay_options){.base = visitors->base,
                                                       .client = stream,
                                                       .server = visitor->api,
                                                       .end = visitor_free,
                                                       .context = visitor});
}

struct visitors *visitors_new(struct event_base *base, const char *data_directory) {
    struct visitors *visitors = must_malloc(sizeof *visitors);
    *visitors = (struct visitors){.base = base, .data_directory = data_directory};
    return visitors;
}

void visitors_free(struct visitors *visitors) {
    for (struct visitor *next = LIST_FIRST(&visitors->list); next != NULL;) {
        struct visitor *visitor = next;
        next = LIST_NEXT(visitor, link);
        visitor_free(visitor);
    }
    free(visitors);
}
