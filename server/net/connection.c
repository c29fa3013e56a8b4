#include "server/net/connection.h"

#include <errno.h>
#include <event2/event_struct.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "server/net/tls.h"

enum {
    READ_SIZE = 256 * 1024, /* the most that one connection gets in one turn */
    VECTORS_MAX = 256,
    TIMER_GRID_MS = 500,
    GRIDDED_TIMER_MIN_MS = 15 * 1000,
};

struct connection {
    struct connections *connections;
    LIST_ENTRY(connection) link;
    struct session *session;
    int fd; /* -1 for a standby's client */
    SSL *tls;
    struct substream *substream; /* of such a client, until it is closed */
    bool in_handshake, output_ended;
    bool reading, writing; /* which of the events are added */
    bool read_needs_write;
    struct event read_event, write_event, timer;
};

struct connections {
    struct loop *loop;
    LIST_HEAD(, connection) all;
    bool has_held_output;
    uint8_t input[READ_SIZE]; /* shared, as sessions keep what they have not used */
};

static void watch(struct event *event, bool *watched, bool wanted) {
    if (wanted && !*watched)
        event_add(event, NULL);
    if (!wanted && *watched)
        event_del(event);
    *watched = wanted;
}

static enum transfer transfer_of(ssize_t result, enum transfer if_busy, size_t *size) {
    *size = result > 0 ? (size_t)result : 0;
    if (result > 0)
        return TRANSFER_DONE;
    return result < 0 && (errno == EAGAIN || errno == EINTR) ? if_busy : TRANSFER_ENDED;
}

static void secure(void *session, const struct session_security *security) {
    session_secure(session, security);
}

static enum transfer read_some(struct connection *connection, uint8_t *input, size_t *size) {
    if (connection->tls == NULL)
        return transfer_of(recv(connection->fd, input, READ_SIZE, 0), TRANSFER_NEEDS_READ, size);
    if (connection->in_handshake) {
        enum transfer transfer = tls_handshake(
            connection->tls, session_info(connection->session)->name, secure, connection->session);
        if (transfer != TRANSFER_DONE)
            return transfer;
        connection->in_handshake = false;
    }
    return tls_read(connection->tls, input, READ_SIZE, size);
}

static void receive(struct connection *connection) {
    uint8_t *input = connection->connections->input;
    size_t size = 0;
    enum transfer transfer = read_some(connection, input, &size);
    loop_set_time(connection->connections->loop);
    if (size > 0)
        session_receive(connection->session, (struct amqp_bytes){input, size});
    if (transfer == TRANSFER_ENDED)
        session_end_input(connection->session);
    connection->read_needs_write = transfer == TRANSFER_NEEDS_WRITE;
    if (connection->read_needs_write) {
        watch(&connection->write_event, &connection->writing, true);
        session_touch(connection->session);
    }
}

static void on_event(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    struct connection *connection = context;
    if ((what & EV_WRITE) != 0) {
        watch(&connection->write_event, &connection->writing, false);
        session_touch(connection->session);
    }
    if ((what & EV_TIMEOUT) != 0) {
        loop_set_time(connection->connections->loop);
        session_time_out(connection->session);
    } else if ((what & EV_READ) != 0 || connection->read_needs_write) {
        receive(connection);
    }
}

static enum transfer write_some(struct connection *connection, struct iovec *vectors, size_t count,
                                size_t *size) {
    if (connection->substream != NULL) {
        *size = substream_write(connection->substream, vectors, count);
        return TRANSFER_DONE;
    }
    if (connection->tls != NULL)
        return tls_write(connection->tls, vectors, count, size);
    struct msghdr message = {.msg_iov = vectors, .msg_iovlen = count};
    ssize_t result = count == 1
                         ? send(connection->fd, vectors->iov_base, vectors->iov_len, MSG_NOSIGNAL)
                         : sendmsg(connection->fd, &message, MSG_NOSIGNAL);
    return transfer_of(result, TRANSFER_NEEDS_WRITE, size);
}

static bool may_write(struct connections *connections) {
    const struct loop *loop = connections->loop;
    bool may = loop->may_write == NULL || loop->may_write(loop->may_write_context);
    connections->has_held_output |= !may;
    return may;
}

bool connections_release_output(struct connections *connections) {
    if (!connections->has_held_output || !may_write(connections))
        return false;
    connections->has_held_output = false;
    struct connection *connection;
    LIST_FOREACH (connection, &connections->all, link)
        session_touch(connection->session);
    return true;
}

static bool has_room(const struct connection *connection) {
    return connection->substream != NULL ? substream_room(connection->substream) > 0
                                         : !connection->writing;
}

static void send_output(struct connection *connection) {
    struct iovec vectors[VECTORS_MAX];
    size_t count;
    while (has_room(connection) &&
           (count = session_output(connection->session, vectors, VECTORS_MAX)) > 0 &&
           may_write(connection->connections)) {
        size_t size;
        enum transfer transfer = write_some(connection, vectors, count, &size);
        session_sent(connection->session, size);
        if (transfer == TRANSFER_NEEDS_WRITE)
            watch(&connection->write_event, &connection->writing, true);
        else if (transfer != TRANSFER_DONE)
            session_end_output(connection->session);
    }
}

static void on_substream_bytes(void *context, struct amqp_bytes bytes) {
    struct connection *connection = context;
    loop_set_time(connection->connections->loop);
    session_receive(connection->session, bytes);
}

static void on_substream_end(void *context) {
    struct connection *connection = context;
    loop_set_time(connection->connections->loop);
    session_end_input(connection->session);
}

static void on_substream_refusal(void *context) {
    session_end_output(((struct connection *)context)->session);
}

static void on_substream_room(void *context) {
    session_touch(((struct connection *)context)->session);
}

static void on_substream_closed(void *context) {
    struct connection *connection = context;
    connection->substream = NULL;
    on_substream_refusal(connection);
    on_substream_end(connection);
}

static void serve_substream(struct connection *connection, const struct session_needs *needs) {
    if (needs->end_output && !connection->output_ended)
        substream_end_output(connection->substream);
    connection->output_ended |= needs->end_output;
    if (needs->input)
        substream_give_credit(connection->substream);
}

/* Closing with input unread would reset the connection, and could destroy our last words. */
static void serve_socket(struct connection *connection, const struct session_needs *needs) {
    if (needs->end_output && !connection->output_ended) {
        connection->output_ended = true;
        if (connection->tls != NULL)
            tls_end(connection->tls);
        shutdown(connection->fd, SHUT_WR);
    }
    watch(&connection->read_event, &connection->reading,
          needs->input && !connection->read_needs_write);
}

static void connection_free(struct connection *connection) {
    event_del(&connection->read_event);
    event_del(&connection->write_event);
    event_del(&connection->timer);
    session_free(connection->session);
    SSL_free(connection->tls);
    substream_close(connection->substream);
    if (connection->fd >= 0)
        close(connection->fd);
    LIST_REMOVE(connection, link);
    free(connection);
}

/* Long timers end together, so that many idle connections' heartbeats take few wake-ups. */
static void set_timer(struct connection *connection, uint64_t wait_ms) {
    uint64_t due_ms = connection->connections->loop->now_us / 1000 + wait_ms;
    if (wait_ms >= GRIDDED_TIMER_MIN_MS)
        wait_ms += (TIMER_GRID_MS - due_ms % TIMER_GRID_MS) % TIMER_GRID_MS;
    event_add(&connection->timer,
              &(struct timeval){.tv_sec = (time_t)(wait_ms / 1000),
                                .tv_usec = (suseconds_t)(wait_ms % 1000 * 1000)});
}

void connection_serve(void *context) {
    struct connection *connection = context;
    send_output(connection);
    struct session_needs needs = session_needs(connection->session);
    if (needs.close) {
        connection_free(connection);
        return;
    }
    if (connection->substream != NULL)
        serve_substream(connection, &needs);
    else if (connection->fd >= 0)
        serve_socket(connection, &needs);
    if (needs.timer_ms > 0)
        set_timer(connection, needs.timer_ms);
}

static struct connection *add(struct connections *connections, int fd, SSL *tls,
                              const struct session_origin *origin) {
    struct loop *loop = connections->loop;
    loop_set_time(loop);
    struct connection *connection = must_malloc(sizeof *connection);
    *connection = (struct connection){
        .connections = connections,
        .session = session_new(loop->sessions, origin, connection),
        .fd = fd,
        .tls = tls,
    };
    event_assign(&connection->read_event, loop->base, fd, EV_READ | EV_PERSIST, on_event,
                 connection);
    event_assign(&connection->write_event, loop->base, fd, EV_WRITE | EV_PERSIST, on_event,
                 connection);
    event_assign(&connection->timer, loop->base, -1, 0, on_event, connection);
    LIST_INSERT_HEAD(&connections->all, connection, link);
    return connection;
}

void connections_add(void *connections, int fd, SSL *tls, const struct session_origin *origin) {
    add(connections, fd, tls, origin)->in_handshake = tls != NULL;
}

void connections_add_forwarded(struct connections *connections, struct substream *substream,
                               const struct session_origin *origin,
                               const struct session_security *security) {
    static const struct substream_events events = {on_substream_bytes, on_substream_end,
                                                   on_substream_refusal, on_substream_room,
                                                   on_substream_closed};
    struct connection *connection = add(connections, -1, NULL, origin);
    connection->substream = substream;
    substream_listen(substream, &events, connection);
    if (security->protocol != NULL)
        session_secure(connection->session, security);
}

struct connections *connections_new(struct loop *loop) {
    struct connections *connections = must_malloc(sizeof *connections);
    connections->loop = loop;
    connections->has_held_output = false;
    LIST_INIT(&connections->all);
    return connections;
}

void connections_free(struct connections *connections) {
    if (connections == NULL)
        return;
    for (struct connection *next = LIST_FIRST(&connections->all); next != NULL;) {
        struct connection *connection = next;
        next = LIST_NEXT(connection, link);
        connection_free(connection);
    }
    free(connections);
}

bool connections_are_gone(const struct connections *connections) {
    return LIST_EMPTY(&connections->all);
}
