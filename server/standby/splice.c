#include "server/standby/splice.h"

#include <event2/event_struct.h>
#include <stdlib.h>

#include "base/memory.h"

/* Closing with input unread would reset the connection, and could destroy the leader's last words.
 * So the client has some time to take them, and then to close first. */
enum { LAST_WORDS_S = 30, LINGER_S = 2 };

struct splice {
    struct stream client;
    struct substream *substream; /* NULL once it is closed */
    struct event readable, writable, ending;
    struct buffer unsent;
    size_t sent;
    bool client_has_ended, leader_has_ended, has_told_client, is_unwritable;
    void (*end)(void *context);
    void *context;
};

static size_t room_for_input(const struct splice *splice) {
    if (splice->client_has_ended)
        return 0;
    return splice->substream != NULL ? min_u64(substream_room(splice->substream), SUBSTREAM_WINDOW)
                                     : SUBSTREAM_WINDOW;
}

static void end_after(struct splice *splice, time_t seconds) {
    evtimer_add(&splice->ending, &(struct timeval){.tv_sec = seconds});
}

static void review(struct splice *splice) {
    bool is_flushed = splice->unsent.size == 0;
    watch_if(&splice->writable, !is_flushed);
    watch_if(&splice->readable, room_for_input(splice) > 0);
    if (!is_flushed)
        return;
    if (splice->leader_has_ended && !splice->has_told_client) {
        splice->has_told_client = true;
        stream_end_output(splice->client);
        if (splice->substream == NULL)
            end_after(splice, LINGER_S);
    }
    if (splice->substream != NULL)
        substream_give_credit(splice->substream);
    else if (splice->client_has_ended)
        end_after(splice, 0);
}

static void on_readable(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    static uint8_t input[SUBSTREAM_WINDOW];
    struct splice *splice = context;
    size_t size;
    enum stream_result result = stream_read(splice->client, input, room_for_input(splice), &size);
    splice->client_has_ended = result == STREAM_ENDED;
    if (splice->substream != NULL) {
        substream_write(splice->substream, &(struct iovec){input, size}, 1);
        if (splice->client_has_ended)
            substream_end_output(splice->substream);
    }
    review(splice);
}

/* Returns how much was taken, or has nowhere to go. What a client sent before it went still counts.
 */
static size_t write_some(struct splice *splice, struct amqp_bytes bytes) {
    size_t size = 0;
    if (!splice->is_unwritable && stream_write(splice->client, bytes, &size) == STREAM_ENDED) {
        splice->is_unwritable = true;
        if (splice->substream != NULL)
            substream_end_input(splice->substream);
    }
    return splice->is_unwritable ? bytes.size : size;
}

static void on_writable(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct splice *splice = context;
    struct buffer *unsent = &splice->unsent;
    splice->sent += write_some(
        splice, (struct amqp_bytes){unsent->data + splice->sent, unsent->size - splice->sent});
    if (splice->sent < unsent->size)
        return;
    buffer_free(unsent);
    splice->sent = 0;
    review(splice);
}

static void on_ending(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    const struct splice *splice = context;
    splice->end(splice->context);
}

static void on_bytes(void *context, struct amqp_bytes bytes) {
    struct splice *splice = context;
    size_t taken = splice->unsent.size == 0 ? write_some(splice, bytes) : 0;
    put_bytes(&splice->unsent, (struct amqp_bytes){bytes.data + taken, bytes.size - taken});
    review(splice);
}

static void on_leader_end(void *context) {
    struct splice *splice = context;
    splice->leader_has_ended = true;
    review(splice);
}

/* The rest of a TLS record may wait where the event loop cannot see it. */
static void on_room(void *context) {
    struct splice *splice = context;
    if (room_for_input(splice) > 0 && stream_has_input(splice->client))
        on_readable(-1, EV_READ, splice);
    else
        review(splice);
}

static void on_closed(void *context) {
    struct splice *splice = context;
    splice->substream = NULL;
    end_after(splice, splice->unsent.size > 0 ? LAST_WORDS_S : LINGER_S);
    on_leader_end(splice);
}

struct splice *splice_new(struct event_base *base, struct stream client,
                          struct substream *substream, void (*end)(void *context), void *context) {
    static const struct substream_events events = {on_bytes, on_leader_end, NULL, on_room,
                                                   on_closed};
    struct splice *splice = must_malloc(sizeof *splice);
    *splice =
        (struct splice){.client = client, .substream = substream, .end = end, .context = context};
    event_assign(&splice->readable, base, client.fd, EV_READ | EV_PERSIST, on_readable, splice);
    event_assign(&splice->writable, base, client.fd, EV_WRITE | EV_PERSIST, on_writable, splice);
    evtimer_assign(&splice->ending, base, on_ending, splice);
    substream_listen(substream, &events, splice);
    review(splice);
    return splice;
}

void splice_free(struct splice *splice) {
    if (splice == NULL)
        return;
    substream_close(splice->substream);
    event_del(&splice->readable);
    event_del(&splice->writable);
    event_del(&splice->ending);
    buffer_free(&splice->unsent);
    free(splice);
}
