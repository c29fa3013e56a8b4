#include "server/peer/link.h"

#include <event2/event_struct.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "server/peer/framer.h"

enum { CONNECTIONS = PURPOSE_DATA + 1, REDIAL_US = 100 * 1000 };

struct link {
    const struct network *network;
    struct dialer *dialer;
    size_t peer;
    struct link_events events;
    uint8_t id[8]; /* pairs the two connections */
    struct dial *dial;
    struct stream streams[CONNECTIONS]; /* until both are there */
    struct framer *framers[CONNECTIONS];
    bool has_spoken, is_ending;
    struct event reset, redial;
    const char *last_failure;
};

static const char *peer_name(const struct link *link) {
    return link->network->nodes->addresses[link->peer].name;
}

static bool is_up(const struct link *link) {
    return link->framers[0] != NULL;
}

static void close_connections(struct link *link) {
    dial_cancel(link->dial);
    link->dial = NULL;
    for (size_t i = 0; i < CONNECTIONS; i++) {
        framer_free(link->framers[i]);
        stream_close(link->streams[i]);
        link->framers[i] = NULL;
        link->streams[i] = (struct stream){.fd = -1};
    }
    link->is_ending = false;
    event_del(&link->reset);
}

static void go_down(struct link *link) {
    bool was_up = is_up(link);
    if (was_up && link->has_spoken)
        log_info("lost the link to %s", peer_name(link));
    close_connections(link);
    if (link->network->nodes->self < link->peer)
        evtimer_add(&link->redial, &(struct timeval){.tv_usec = REDIAL_US});
    if (was_up)
        link->events.changed(link->events.context, link->peer, false);
}

static void on_reset(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    go_down(context);
}

void link_reset(struct link *link) {
    link->is_ending = true;
    event_active(&link->reset, EV_TIMEOUT, 0);
}

static void on_end(void *context) {
    link_reset(context);
}

static void on_message(void *context, struct amqp_bytes message) {
    struct link *link = context;
    if (!link->has_spoken)
        log_info("linked to %s", peer_name(link));
    link->has_spoken = true;
    link->last_failure = NULL;
    link->events.receive(link->events.context, link->peer, message);
}

static void add_connection(struct link *link, enum purpose purpose, struct stream stream) {
    link->streams[purpose] = stream;
    if (link->streams[PURPOSE_CONTROL].fd < 0 || link->streams[PURPOSE_DATA].fd < 0)
        return;
    for (size_t i = 0; i < CONNECTIONS; i++) {
        link->framers[i] = framer_new(link->network->base, link->streams[i],
                                      (struct framer_events){on_message, on_end, link});
        link->streams[i] = (struct stream){.fd = -1};
    }
    link->has_spoken = false;
    link->events.changed(link->events.context, link->peer, true);
}

void link_accept(struct link *link, struct stream stream, const struct greeting *greeting) {
    if (greeting->details.size != sizeof link->id) {
        stream_close(stream);
        return;
    }
    if (is_up(link) || link->streams[greeting->purpose].fd >= 0 ||
        memcmp(link->id, greeting->details.data, sizeof link->id) != 0)
        go_down(link);
    memcpy(link->id, greeting->details.data, sizeof link->id);
    add_connection(link, greeting->purpose, stream);
}

static dial_done on_dialled;

static void dial(struct link *link, enum purpose purpose) {
    link->dial = dial_start(link->dialer, link->peer, purpose,
                            (struct amqp_bytes){link->id, sizeof link->id}, on_dialled, link);
}

static void on_dialled(void *context, struct stream stream, const char *failure) {
    struct link *link = context;
    link->dial = NULL;
    if (failure != NULL) {
        if (failure != link->last_failure)
            log_info("cannot reach %s: %s", peer_name(link), failure);
        link->last_failure = failure;
        go_down(link);
    } else if (link->streams[PURPOSE_CONTROL].fd < 0) {
        add_connection(link, PURPOSE_CONTROL, stream);
        dial(link, PURPOSE_DATA);
    } else {
        add_connection(link, PURPOSE_DATA, stream);
    }
}

static void on_redial(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct link *link = context;
    arc4random_buf(link->id, sizeof link->id);
    dial(link, PURPOSE_CONTROL);
}

void link_send(struct link *link, enum purpose connection, struct amqp_bytes head,
               struct amqp_bytes bulk) {
    if (is_up(link) && !link->is_ending)
        framer_send(link->framers[connection], head, bulk);
}

struct link *link_new(const struct network *network, struct dialer *dialer, size_t peer,
                      struct link_events events) {
    struct link *link = must_malloc(sizeof *link);
    *link = (struct link){.network = network,
                          .dialer = dialer,
                          .peer = peer,
                          .events = events,
                          .streams = {{.fd = -1}, {.fd = -1}}};
    evtimer_assign(&link->reset, network->base, on_reset, link);
    evtimer_assign(&link->redial, network->base, on_redial, link);
    if (network->nodes->self < peer)
        event_active(&link->redial, EV_TIMEOUT, 0);
    return link;
}

void link_free(struct link *link) {
    if (link == NULL)
        return;
    close_connections(link);
    event_del(&link->redial);
    free(link);
}
