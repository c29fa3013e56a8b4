/* A message on the connection is a run of records: a kind, a lane's number, and a long string. */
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

struct lane {
    struct tunnel *tunnel;
    uint64_t number;
    size_t room, credit_owed;
    const struct lane_events *events;
    void *context;
    UT_hash_handle hh;
};

struct tunnel {
    struct tunnel_events events;
    struct framer *framer;
    struct lane *lanes;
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
static struct buffer *begin_record(const struct lane *lane, enum record_kind kind, size_t size) {
    struct tunnel *tunnel = lane->tunnel;
    if (tunnel->message.size >= MESSAGE_SIZE)
        flush(tunnel);
    if (tunnel->message.size == 0)
        event_active(&tunnel->flushing, EV_TIMEOUT, 0);
    put_u8(&tunnel->message, (uint8_t)kind);
    put_u64(&tunnel->message, lane->number);
    put_u32(&tunnel->message, (uint32_t)size);
    return &tunnel->message;
}

static struct lane *add_lane(struct tunnel *tunnel, uint64_t number) {
    struct lane *lane = must_malloc(sizeof *lane);
    *lane = (struct lane){.tunnel = tunnel, .number = number, .room = LANE_WINDOW};
    HASH_ADD(hh, tunnel->lanes, number, sizeof lane->number, lane);
    return lane;
}

static void remove_lane(struct tunnel *tunnel, struct lane *lane) {
    HASH_DEL(tunnel->lanes, lane); // NOLINT(clang-analyzer-unix.Malloc): it misreads uthash
    free(lane);
}

static void lose_lane(struct tunnel *tunnel, struct lane *lane) {
    void (*closed)(void *context) = lane->events->closed;
    void *context = lane->context;
    remove_lane(tunnel, lane);
    closed(context);
}

struct lane *lane_open(struct tunnel *tunnel, struct amqp_bytes details) {
    struct lane *lane = add_lane(tunnel, ++tunnel->last_number);
    put_bytes(begin_record(lane, RECORD_OPEN, details.size), details);
    return lane;
}

void lane_listen(struct lane *lane, const struct lane_events *events, void *context) {
    lane->events = events;
    lane->context = context;
}

void lane_close(struct lane *lane) {
    if (lane == NULL)
        return;
    begin_record(lane, RECORD_CLOSE, 0);
    remove_lane(lane->tunnel, lane);
}

size_t lane_room(const struct lane *lane) {
    return lane->room;
}

size_t lane_write(struct lane *lane, const struct iovec *vectors, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += vectors[i].iov_len;
    size = min_u64(size, lane->room);
    if (size == 0)
        return 0;
    struct buffer *out = begin_record(lane, RECORD_DATA, size);
    for (size_t i = 0, left = size; left > 0; i++) {
        struct amqp_bytes part = {vectors[i].iov_base, min_u64(vectors[i].iov_len, left)};
        put_bytes(out, part);
        left -= part.size;
    }
    lane->room -= size;
    return size;
}

void lane_end_output(struct lane *lane) {
    begin_record(lane, RECORD_END, 0);
}

void lane_end_input(struct lane *lane) {
    begin_record(lane, RECORD_REFUSE, 0);
}

void lane_give_credit(struct lane *lane) {
    if (lane->credit_owed < LANE_WINDOW / 4)
        return;
    put_u32(begin_record(lane, RECORD_CREDIT, 4), (uint32_t)lane->credit_owed);
    lane->credit_owed = 0;
}

static void take_credit(struct lane *lane, struct amqp_bytes payload) {
    struct cursor cursor = cursor_over(payload);
    bool was_full = lane->room == 0;
    lane->room += take_u32(&cursor);
    if (was_full)
        lane->events->has_room(lane->context);
}

/* A record may still come for a lane that this end has closed. */
static void take_record(struct tunnel *tunnel, uint8_t kind, uint64_t number,
                        struct amqp_bytes payload) {
    struct lane *lane;
    HASH_FIND(hh, tunnel->lanes, &number, sizeof number, lane);
    if (lane == NULL) {
        if (kind == RECORD_OPEN && tunnel->events.accept != NULL)
            tunnel->events.accept(tunnel->events.context, add_lane(tunnel, number), payload);
    } else if (kind == RECORD_DATA) {
        lane->credit_owed += payload.size;
        lane->events->receive(lane->context, payload);
    } else if (kind == RECORD_CREDIT) {
        take_credit(lane, payload);
    } else if (kind == RECORD_END) {
        lane->events->end_input(lane->context);
    } else if (kind == RECORD_REFUSE && lane->events->end_output != NULL) {
        lane->events->end_output(lane->context);
    } else if (kind == RECORD_CLOSE) {
        lose_lane(tunnel, lane);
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
    struct lane *lane, *next;
    HASH_ITER (hh, tunnel->lanes, lane, next)
        lose_lane(tunnel, lane);
    flush(tunnel);
    framer_free(tunnel->framer);
    event_del(&tunnel->flushing);
    event_del(&tunnel->ending);
    buffer_free(&tunnel->message);
    free(tunnel);
}
