/* A message on the connection is a run of records: a kind, a substream's number, and a long string.
 */
#include "server/peer/tunnel.h"

#include <event2/event_struct.h>
#include <stdlib.h>
#include <uthash.h>

#include "base/memory.h"
#include "server/peer/framer.h"

/* The other end can start on a message only when it has all of it. */
enum { MESSAGE_SIZE = 64 << 10 };

enum record_kind {
    RECORD_OPEN,
    RECORD_DATA,
    RECORD_CREDIT,
    RECORD_END,
    RECORD_REFUSE,
    RECORD_CLOSE
};

struct substream {
    struct tunnel *tunnel;
    uint64_t number;
    size_t room, credit_owed;
    const struct substream_events *events;
    void *context;
    UT_hash_handle hh;
};

struct tunnel {
    struct tunnel_events events;
    struct framer *framer;
    struct substream *substreams;
    uint64_t last_number;
    struct buffer message;
    struct event flushing, ending;
};

static void flush(struct tunnel *tunnel) {
    if (tunnel->framer == NULL || tunnel->message.size == 0)
        return;
    framer_send(tunnel->framer, (struct amqp_bytes){0}, buffer_bytes(&tunnel->message));
    tunnel->message.size = 0;
}

static void on_flushing(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    flush(context);
}

/* The caller adds `size` bytes to what this returns. */
static struct buffer *begin_record(const struct substream *substream, enum record_kind kind,
                                   size_t size) {
    struct tunnel *tunnel = substream->tunnel;
    if (tunnel->message.size >= MESSAGE_SIZE)
        flush(tunnel);
    if (tunnel->message.size == 0)
        event_active(&tunnel->flushing, EV_TIMEOUT, 0);
    put_u8(&tunnel->message, (uint8_t)kind);
    put_u64(&tunnel->message, substream->number);
    put_u32(&tunnel->message, (uint32_t)size);
    return &tunnel->message;
}

static struct substream *add_substream(struct tunnel *tunnel, uint64_t number) {
    struct substream *substream = must_malloc(sizeof *substream);
    *substream = (struct substream){.tunnel = tunnel, .number = number, .room = SUBSTREAM_WINDOW};
    HASH_ADD(hh, tunnel->substreams, number, sizeof substream->number, substream);
    return substream;
}

static void remove_substream(struct tunnel *tunnel, struct substream *substream) {
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misreads uthash
    HASH_DEL(tunnel->substreams, substream);
    free(substream);
}

static void lose_substream(struct tunnel *tunnel, struct substream *substream) {
    void (*closed)(void *context) = substream->events->closed;
    void *context = substream->context;
    remove_substream(tunnel, substream);
    closed(context);
}

struct substream *substream_open(struct tunnel *tunnel, struct amqp_bytes details) {
    struct substream *substream = add_substream(tunnel, ++tunnel->last_number);
    put_bytes(begin_record(substream, RECORD_OPEN, details.size), details);
    return substream;
}

void substream_listen(struct substream *substream, const struct substream_events *events,
                      void *context) {
    substream->events = events;
    substream->context = context;
}

void substream_close(struct substream *substream) {
    if (substream == NULL)
        return;
    begin_record(substream, RECORD_CLOSE, 0);
    remove_substream(substream->tunnel, substream);
}

size_t substream_room(const struct substream *substream) {
    return substream->room;
}

size_t substream_write(struct substream *substream, const struct iovec *vectors, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += vectors[i].iov_len;
    size = min_u64(size, substream->room);
    if (size == 0)
        return 0;
    struct buffer *out = begin_record(substream, RECORD_DATA, size);
    for (size_t i = 0, left = size; left > 0; i++) {
        struct amqp_bytes part = {vectors[i].iov_base, min_u64(vectors[i].iov_len, left)};
        put_bytes(out, part);
        left -= part.size;
    }
    substream->room -= size;
    return size;
}

void substream_end_output(struct substream *substream) {
    begin_record(substream, RECORD_END, 0);
}

void substream_end_input(struct substream *substream) {
    begin_record(substream, RECORD_REFUSE, 0);
}

void substream_give_credit(struct substream *substream) {
    if (substream->credit_owed < SUBSTREAM_WINDOW / 4)
        return;
    put_u32(begin_record(substream, RECORD_CREDIT, 4), (uint32_t)substream->credit_owed);
    substream->credit_owed = 0;
}

static void take_credit(struct substream *substream, struct amqp_bytes payload) {
    struct cursor cursor = cursor_over(payload);
    bool was_full = substream->room == 0;
    substream->room += take_u32(&cursor);
    if (was_full)
        substream->events->has_room(substream->context);
}

/* A record may still come for a substream that this end has closed. */
static void take_record(struct tunnel *tunnel, uint8_t kind, uint64_t number,
                        struct amqp_bytes payload) {
    struct substream *substream;
    HASH_FIND(hh, tunnel->substreams, &number, sizeof number, substream);
    if (substream == NULL) {
        if (kind == RECORD_OPEN && tunnel->events.accept != NULL)
            tunnel->events.accept(tunnel->events.context, add_substream(tunnel, number), payload);
    } else if (kind == RECORD_DATA) {
        substream->credit_owed += payload.size;
        substream->events->receive(substream->context, payload);
    } else if (kind == RECORD_CREDIT) {
        take_credit(substream, payload);
    } else if (kind == RECORD_END) {
        substream->events->end_input(substream->context);
    } else if (kind == RECORD_REFUSE && substream->events->end_output != NULL) {
        substream->events->end_output(substream->context);
    } else if (kind == RECORD_CLOSE) {
        lose_substream(tunnel, substream);
    }
}

static void on_message(void *context, struct amqp_bytes message) {
    for (struct cursor cursor = cursor_over(message); cursor.left > 0;) {
        uint8_t kind = take_u8(&cursor);
        uint64_t number = take_u64(&cursor);
        struct amqp_bytes payload = take_long_string(&cursor);
        if (cursor.overrun)
            return;
        take_record(context, kind, number, payload);
    }
}

static void on_end(void *context) {
    struct tunnel *tunnel = context;
    event_active(&tunnel->ending, EV_TIMEOUT, 0);
}

static void on_ending(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    const struct tunnel *tunnel = context;
    tunnel->events.end(tunnel->events.context);
}

struct tunnel *tunnel_new(struct event_base *base, struct tunnel_events events) {
    struct tunnel *tunnel = must_malloc(sizeof *tunnel);
    *tunnel = (struct tunnel){.events = events};
    evtimer_assign(&tunnel->flushing, base, on_flushing, tunnel);
    evtimer_assign(&tunnel->ending, base, on_ending, tunnel);
    return tunnel;
}

void tunnel_connect(struct tunnel *tunnel, struct stream stream) {
    tunnel->framer = framer_new(event_get_base(&tunnel->flushing), stream,
                                (struct framer_events){on_message, on_end, tunnel});
    flush(tunnel);
}

void tunnel_free(struct tunnel *tunnel) {
    if (tunnel == NULL)
        return;
    struct substream *substream, *next;
    HASH_ITER (hh, tunnel->substreams, substream, next)
        lose_substream(tunnel, substream);
    flush(tunnel);
    framer_free(tunnel->framer);
    event_del(&tunnel->flushing);
    event_del(&tunnel->ending);
    buffer_free(&tunnel->message);
    free(tunnel);
}
