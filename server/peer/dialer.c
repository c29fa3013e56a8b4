#include "server/peer/dialer.h"

#include <errno.h>
#include <event2/event_struct.h>
#include <netdb.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/memory.h"

/* Each attempt looks the name up anew, but those that wait together share one look-up. */
struct lookup {
    struct background_job job;
    const struct node_address *address;
    bool is_running;
    int status;
    struct addrinfo *found;
    size_t choice; /* among what is found; moves on after a failure */
    LIST_HEAD(, dial) waiting;
};

struct dialer {
    const struct network *network;
    struct lookup lookups[NODE_COUNT];
};

struct dial {
    const struct network *network;
    struct lookup *lookup;
    bool is_waiting, is_connected;
    LIST_ENTRY(dial) link;
    struct stream stream;
    struct buffer greeting;
    struct event ready, deadline;
    const char *failure; /* to report at the deadline */
    dial_done *done;
    void *context;
};

static void dial_free(struct dial *dial) {
    if (dial->is_waiting)
        LIST_REMOVE(dial, link);
    if (event_initialized(&dial->ready))
        event_del(&dial->ready);
    event_del(&dial->deadline);
    buffer_free(&dial->greeting);
    free(dial);
}

void dial_cancel(struct dial *dial) {
    if (dial == NULL)
        return;
    struct stream stream = dial->stream;
    dial_free(dial);
    stream_close(stream);
}

static void on_deadline(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct dial *dial = context;
    struct dial copy = *dial;
    dial->lookup->choice += !dial->is_connected;
    dial_cancel(dial);
    copy.done(copy.context, (struct stream){.fd = -1}, copy.failure);
}

static void fail(struct dial *dial, const char *failure) {
    dial->failure = failure;
    event_active(&dial->deadline, EV_TIMEOUT, 0);
}

static void on_ready(evutil_socket_t fd, short what, void *context);

static void wait_for(struct dial *dial, short what) {
    event_assign(&dial->ready, dial->network->base, dial->stream.fd, what, on_ready, dial);
    event_add(&dial->ready, NULL);
}

static void on_ready(evutil_socket_t fd, short what, void *context) {
    (void)what;
    struct dial *dial = context;
    int error = 0;
    if (!dial->is_connected)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error != 0) {
        fail(dial, strerror(error));
        return;
    }
    dial->is_connected = true;
    size_t sent;
    enum stream_result result = stream_handshake(dial->stream);
    if (result == STREAM_DONE)
        result = stream_write(dial->stream, buffer_bytes(&dial->greeting), &sent);
    if (result == STREAM_ENDED) {
        fail(dial, "it refused the handshake: is its secret the same?");
    } else if (result != STREAM_DONE) {
        wait_for(dial, result == STREAM_NEEDS_READ ? EV_READ : EV_WRITE);
    } else {
        struct dial copy = *dial;
        dial_free(dial);
        copy.done(copy.context, copy.stream, NULL);
    }
}

static void connect_to(struct dial *dial, const struct addrinfo *address) {
    struct stream *stream = &dial->stream;
    stream->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (stream->fd < 0 ||
        (connect(stream->fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS) ||
        (stream->tls = SSL_new(dial->network->tls)) == NULL ||
        SSL_set_fd(stream->tls, stream->fd) != 1) {
        fail(dial, strerror(errno));
        return;
    }
    stream_tune(stream->fd);
    SSL_set_connect_state(stream->tls);
    wait_for(dial, EV_WRITE);
}

static void look_up(struct background_job *job) {
    struct lookup *lookup = CONTAINER_OF(job, struct lookup, job);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    char port[8];
    snprintf(port, sizeof port, "%u", lookup->address->port);
    lookup->status = getaddrinfo(lookup->address->host, port, &hints, &lookup->found);
}

static const struct addrinfo *choose(const struct lookup *lookup) {
    size_t count = 1;
    for (const struct addrinfo *each = lookup->found; each->ai_next != NULL; each = each->ai_next)
        count++;
    const struct addrinfo *chosen = lookup->found;
    for (size_t i = lookup->choice % count; i > 0; i--)
        chosen = chosen->ai_next;
    return chosen;
}

static void looked_up(struct background_job *job) {
    struct lookup *lookup = CONTAINER_OF(job, struct lookup, job);
    lookup->is_running = false;
    for (struct dial *dial; (dial = LIST_FIRST(&lookup->waiting)) != NULL;) {
        LIST_REMOVE(dial, link);
        dial->is_waiting = false;
        if (lookup->status == 0)
            connect_to(dial, choose(lookup));
        else
            fail(dial, gai_strerror(lookup->status));
    }
    if (lookup->status == 0)
        freeaddrinfo(lookup->found);
}

struct dial *dial_start(struct dialer *dialer, size_t to, enum purpose purpose,
                        struct amqp_bytes details, dial_done *done, void *context) {
    const struct network *network = dialer->network;
    struct lookup *lookup = &dialer->lookups[to];
    struct dial *dial = must_malloc(sizeof *dial);
    *dial = (struct dial){.network = network,
                          .lookup = lookup,
                          .is_waiting = true,
                          .stream.fd = -1,
                          .failure = "it does not answer",
                          .done = done,
                          .context = context};
    greeting_encode(&dial->greeting, network->nodes,
                    &(struct greeting){purpose, network->nodes->self, to, details});
    struct timeval timeout = timeval_of(network->timeout_us);
    evtimer_assign(&dial->deadline, network->base, on_deadline, dial);
    evtimer_add(&dial->deadline, &timeout);
    LIST_INSERT_HEAD(&lookup->waiting, dial, link);
    if (node_host_is_numeric(lookup->address->host)) {
        look_up(&lookup->job);
        looked_up(&lookup->job);
    } else if (!lookup->is_running) {
        lookup->is_running = background_start(network->background, &lookup->job);
    }
    return dial;
}

struct dialer *dialer_new(const struct network *network) {
    struct dialer *dialer = must_malloc(sizeof *dialer);
    dialer->network = network;
    for (size_t i = 0; i < NODE_COUNT; i++)
        dialer->lookups[i] = (struct lookup){.job = {.run = look_up, .done = looked_up},
                                             .address = &network->nodes->addresses[i]};
    return dialer;
}

void dialer_free(struct dialer *dialer) {
    free(dialer);
}
