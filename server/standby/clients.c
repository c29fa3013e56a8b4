#include "server/standby/clients.h"

#include <event2/event_struct.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "server/net/acceptor.h"
#include "server/net/origin.h"
#include "server/net/tls.h"

/* The leader's port has only so many places for handshakes. */
enum { DIALING_MAX = 32, TIMEOUTS_TO_HOLD = 3 };

struct client {
    struct forward forward;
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
    uint64_t had_leader_ms;
};

static void client_free(struct client *client) {
    forward_cancel(&client->forward);
    if (event_initialized(&client->handshake))
        event_del(&client->handshake);
    stream_close(client->forward.client);
    buffer_free(&client->details);
    LIST_REMOVE(client, link);
    client->all->count--;
    free(client);
}

static void on_end(struct forward *forward, bool reached_leader) {
    (void)reached_leader;
    client_free(CONTAINER_OF(forward, struct client, forward));
}

static void describe(void *context, const struct session_security *security) {
    struct client *client = context;
    origin_encode(&client->details, &client->origin, security);
}

static void pass_on(struct client *client) {
    if (forward_start(client->all->forwards, &client->forward, PURPOSE_AMQP,
                      buffer_bytes(&client->details)))
        buffer_free(&client->details);
    else
        client_free(client);
}

static void shake_hands(evutil_socket_t fd, short what, void *context) {
    struct client *client = context;
    uint64_t now_us = clock_monotonic_us();
    enum transfer transfer =
        tls_handshake(client->forward.client.tls, client->origin.peer.host, describe, client);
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
        .forward = {.client = {fd, tls}, .end = on_end},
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
    bool waits = has_leader ? forwards_dialing(clients->forwards) >= DIALING_MAX
                            : now_ms < clients->had_leader_ms +
                                           TIMEOUTS_TO_HOLD * clients->settings->cluster_timeout_ms;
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
    free(clients);
}
