#include "server/peer/relay.h"

#include <event2/event_struct.h>
#include <stdlib.h>

#include "base/memory.h"

/* Closing with input unread would reset the connection, and could destroy the server's last words.
 * So the client has this long to close first. */
enum { LINGER_S = 2, READ_SIZE = 256 << 10 };

/* One direction. */
struct flow {
    struct relay *relay;
    struct stream from, to;
    struct event readable, writable;
    struct buffer unsent;
    size_t sent;
    bool discards, has_ended;
};

struct relay {
    struct flow up, down;
    bool has_request;
    struct event ending;
    void (*end)(void *context);
    void *context;
};

/* Returns how much was taken, or has nowhere to go. */
static size_t pass_on(struct flow *flow, struct amqp_bytes bytes) {
    size_t size = 0;
    if (!flow->discards && stream_write(flow->to, bytes, &size) == STREAM_ENDED) {
        flow->discards = true;
        if (flow == &flow->relay->down)
            event_active(&flow->relay->ending, EV_TIMEOUT, 0);
    }
    return flow->discards ? bytes.size : size;
}

static void review(struct flow *flow) {
    struct relay *relay = flow->relay;
    bool is_flushed = flow->unsent.size == 0;
    watch_if(&flow->writable, !is_flushed);
    watch_if(&flow->readable, is_flushed && !flow->has_ended);
    if (!is_flushed || !flow->has_ended)
        return;
    stream_end_output(flow->to);
    if (relay->down.has_ended && relay->down.unsent.size == 0)
        evtimer_add(&relay->ending,
                    &(struct timeval){.tv_sec = relay->up.has_ended ? 0 : LINGER_S});
}

static void on_readable(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    static uint8_t input[READ_SIZE];
    struct flow *flow = context;
    enum stream_result result;
    do {
        size_t size;
        result = stream_read(flow->from, input, sizeof input, &size);
        bool is_replaced = flow == &flow->relay->up && flow->relay->has_request;
        size_t taken = is_replaced ? size : pass_on(flow, (struct amqp_bytes){input, size});
        put_bytes(&flow->unsent, (struct amqp_bytes){input + taken, size - taken});
    } while (result == STREAM_DONE && flow->unsent.size == 0 && stream_has_input(flow->from));
    flow->has_ended = result == STREAM_ENDED;
    review(flow);
}

static void on_writable(evutil_socket_t fd, short what, void *context) {
    struct flow *flow = context;
    flow->sent += pass_on(
        flow, (struct amqp_bytes){flow->unsent.data + flow->sent, flow->unsent.size - flow->sent});
    if (flow->sent < flow->unsent.size)
        return;
    buffer_free(&flow->unsent);
    flow->sent = 0;
    if (!flow->has_ended && stream_has_input(flow->from))
        on_readable(fd, what, flow);
    else
        review(flow);
}

static void on_ending(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    const struct relay *relay = context;
    relay->end(relay->context);
}

static void start_flow(struct flow *flow, struct event_base *base) {
    event_assign(&flow->readable, base, flow->from.fd, EV_READ | EV_PERSIST, on_readable, flow);
    event_assign(&flow->writable, base, flow->to.fd, EV_WRITE | EV_PERSIST, on_writable, flow);
    review(flow);
}

struct relay *relay_new(const struct relay_options *options) {
    struct relay *relay = must_malloc(sizeof *relay);
    *relay = (struct relay){
        .up = {relay, options->client, options->server, .unsent = options->request},
        .down = {.relay = relay, .from = options->server, .to = options->client},
        .has_request = options->request.size > 0,
        .end = options->end,
        .context = options->context,
    };
    evtimer_assign(&relay->ending, options->base, on_ending, relay);
    start_flow(&relay->up, options->base);
    start_flow(&relay->down, options->base);
    return relay;
}

static void stop_flow(struct flow *flow) {
    event_del(&flow->readable);
    event_del(&flow->writable);
    buffer_free(&flow->unsent);
}

void relay_free(struct relay *relay) {
    if (relay == NULL)
        return;
    stop_flow(&relay->up);
    stop_flow(&relay->down);
    event_del(&relay->ending);
    free(relay);
}
