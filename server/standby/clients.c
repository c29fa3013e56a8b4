#include "server/standby/clients.h"

#include <event2/event_struct.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "server/net/acceptor.h"
#include "server/net/origin.h"
#include "server/net/tls.h"
#include "server/standby/splice.h"

enum { TIMEOUTS_TO_HOLD = 3 };

/* The tunnel to one leader. It frees itself when that leader or the connection is gone. */
struct uplink {
    struct forward forward;
    struct tunnel *tunnel;
    LIST_ENTRY(uplink) link;
};

struct client {
    struct stream stream;
    struct splice *splice;
    struct standby_clients *all;
    LIST_ENTRY(client) link;
    struct session_origin origin;
    struct buffer details;
    struct event handshake;
    uint64_t handshake_until_us;
};

struct standby_clients {
    struct event_base *base;
    struct forwards *forwards;
    const struct settings *settings;
    struct acceptor *acceptors[2];
    LIST_HEAD(, client) list;
    size_t count;
    LIST_HEAD(, uplink) uplinks; /* newest first */
    uint64_t had_leader_ms;
};

static void uplink_free(void *context) {
    struct uplink *uplink = context;
    forward_cancel(&uplink->forward);
    tunnel_free(uplink->tunnel);
    LIST_REMOVE(uplink, link);
    free(uplink);
}

static void on_uplink_begin(struct forward *forward, struct stream leader) {
    tunnel_connect(CONTAINER_OF(forward, struct uplink, forward)->tunnel, leader);
}

static void on_uplink_end(struct forward *forward) {
    uplink_free(CONTAINER_OF(forward, struct uplink, forward));
}

/* NULL if no other node serves. */
static struct tunnel *tunnel_to_leader(struct standby_clients *clients) {
    struct uplink *uplink = LIST_FIRST(&clients->uplinks);
    if (uplink != NULL && forward_is_current(&uplink->forward))
        return uplink->tunnel;
    if (!forwards_have_leader(clients->forwards))
        return NULL;
    uplink = must_malloc(sizeof *uplink);
    *uplink = (struct uplink){
        .forward = {.begin = on_uplink_begin, .end = on_uplink_end},
        .tunnel = tunnel_new(clients->base, (struct tunnel_events){NULL, uplink_free, uplink}),
    };
    LIST_INSERT_HEAD(&clients->uplinks, uplink, link);
    forward_start(clients->forwards, &uplink->forward, PURPOSE_AMQP);
    return uplink->tunnel;
}

static void client_free(void *context) {
    struct client *client = context;
    splice_free(client->splice);
    if (event_initialized(&client->handshake))
        event_del(&client->handshake);
    stream_close(client->stream);
    buffer_free(&client->details);
    LIST_REMOVE(client, link);
    client->all->count--;
    free(client);
}

static void describe(void *context, const struct session_security *security) {
    struct client *client = context;
    origin_encode(&client->details, &client->origin, security);
}

static void pass_on(struct client *client) {
    struct tunnel *tunnel = tunnel_to_leader(client->all);
    if (tunnel == NULL) {
        client_free(client);
        return;
    }
    struct substream *substream = substream_open(tunnel, buffer_bytes(&client->details));
    client->splice = splice_new(client->all->base, client->stream, substream, client_free, client);
    buffer_free(&client->details);
}

static void shake_hands(evutil_socket_t fd, short what, void *context) {
    struct client *client = context;
    uint64_t now_us = clock_monotonic_us();
    enum transfer transfer =
        tls_handshake(client->stream.tls, client->origin.peer.host, describe, client);
    if (transfer == TRANSFER_DONE) {
        pass_on(client);
    } else if (transfer == TRANSFER_ENDED || (what & EV_TIMEOUT) ||
               now_us >= client->handshake_until_us) {
        client_free(client);
    } else {
        struct timeval left = timeval_of(client->handshake_until_us - now_us);
        event_assign(&client->handshake, client->all->base, fd,
                     transfer == TRANSFER_NEEDS_READ ? EV_READ : EV_WRITE, shake_hands, client);
        event_add(&client->handshake, &left);
    }
}

static void admit(void *context, int fd, SSL *tls, const struct session_origin *origin) {
    struct standby_clients *clients = context;
    struct client *client = must_malloc(sizeof *client);
    *client = (struct client){
        .stream = {fd, tls},
        .all = clients,
        .origin = *origin,
        .handshake_until_us = clock_monotonic_us() + clients->settings->login_timeout_ms * 1000,
    };
    LIST_INSERT_HEAD(&clients->list, client, link);
    if (++clients->count > clients->settings->max_connections) {
        client_free(client);
    } else if (tls != NULL) {
        shake_hands(fd, EV_READ, client);
    } else {
        describe(client, NULL);
        pass_on(client);
    }
}

/* During an election new clients wait in the kernel's queue, where this node's own broker finds
 * them if it wins. If no leader comes they are turned away, to try another node. */
void standby_clients_review(struct standby_clients *clients) {
    uint64_t now_ms = clock_monotonic_ms();
    bool has_leader = forwards_have_leader(clients->forwards);
    if (has_leader)
        clients->had_leader_ms = now_ms;
    bool waits =
        !has_leader &&
        now_ms < clients->had_leader_ms + TIMEOUTS_TO_HOLD * clients->settings->cluster_timeout_ms;
    for (size_t i = 0; i < ARRAY_COUNT(clients->acceptors); i++)
        if (clients->acceptors[i] != NULL)
            acceptor_hold(clients->acceptors[i], waits);
}

struct standby_clients *standby_clients_new(struct event_base *base, struct forwards *forwards,
                                            const struct settings *settings,
                                            const struct listener *listeners, SSL_CTX *const *tls) {
    struct standby_clients *clients = must_malloc(sizeof *clients);
    *clients = (struct standby_clients){.base = base,
                                        .forwards = forwards,
                                        .settings = settings,
                                        .had_leader_ms = clock_monotonic_ms()};
    if (listeners[LISTENER_AMQP].fd >= 0)
        clients->acceptors[0] =
            acceptor_new(base, listeners[LISTENER_AMQP].fd, NULL, admit, clients);
    if (listeners[LISTENER_AMQPS].fd >= 0)
        clients->acceptors[1] =
            acceptor_new(base, listeners[LISTENER_AMQPS].fd, tls, admit, clients);
    standby_clients_review(clients);
    return clients;
}

void standby_clients_free(struct standby_clients *clients) {
    for (size_t i = 0; i < ARRAY_COUNT(clients->acceptors); i++)
        acceptor_free(clients->acceptors[i]);
    for (struct client *next = LIST_FIRST(&clients->list); next != NULL;) {
        struct client *client = next;
        next = LIST_NEXT(client, link);
        client_free(client);
    }
    for (struct uplink *next = LIST_FIRST(&clients->uplinks); next != NULL;) {
        struct uplink *uplink = next;
        next = LIST_NEXT(uplink, link);
        uplink_free(uplink);
    }
    free(clients);
}
