#include "server/peer/framer.h"

#include <event2/event_struct.h>
#include <stdlib.h>

#include "base/memory.h"

enum {
    READ_SIZE = 256 << 10,
    FIRST_RECORD_SIZE = 16 << 10,
    BUFFER_KEPT_MAX = 8 << 20,
};

struct framer {
    struct stream stream;
    struct framer_events events;
    struct event readable, writable;
    struct buffer input, output;
    size_t output_sent;
};

static void drop_front(struct buffer *buffer, size_t size) {
    if (size == 0)
        return;
    buffer->size -= size;
    memmove(buffer->data, buffer->data + size, buffer->size);
    if (buffer->size == 0 && buffer->capacity > BUFFER_KEPT_MAX)
        buffer_free(buffer);
}

static void deliver(struct framer *framer) {
    struct cursor whole = cursor_over(buffer_bytes(&framer->input));
    for (struct cursor cursor = whole;; whole = cursor) {
        struct amqp_bytes message = take_bytes(&cursor, take_u64(&cursor));
        if (cursor.overrun)
            break;
        framer->events.receive(framer->events.context, message);
    }
    drop_front(&framer->input, framer->input.size - whole.left);
}

static void on_readable(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct framer *framer = context;
    struct buffer *input = &framer->input;
    enum stream_result result;
    do {
        size_t size;
        buffer_reserve(input, READ_SIZE);
        result = stream_read(framer->stream, input->data + input->size, READ_SIZE, &size);
        input->size += size;
    } while (result == STREAM_DONE && stream_has_input(framer->stream));
    deliver(framer);
    if (result == STREAM_ENDED) {
        event_del(&framer->readable);
        framer->events.end(framer->events.context);
    }
}

/* A stream that has failed shows as readable, and ends there. */
static void flush(struct framer *framer) {
    struct buffer *output = &framer->output;
    struct amqp_bytes rest = {output->data + framer->output_sent,
                              output->size - framer->output_sent};
    size_t size;
    enum stream_result result = stream_write(framer->stream, rest, &size);
    framer->output_sent += size;
    if (framer->output_sent >= output->size / 2) {
        drop_front(output, framer->output_sent);
        framer->output_sent = 0;
    }
    watch_if(&framer->writable, result == STREAM_NEEDS_WRITE);
}

static void on_writable(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    flush(context);
}

/* Only the first record is put together here. The rest of the bulk is encrypted where it lies. */
void framer_send(struct framer *framer, struct amqp_bytes head, struct amqp_bytes bulk) {
    struct buffer *output = &framer->output;
    struct cursor rest = cursor_over(bulk);
    bool was_idle = output->size == 0;
    put_u64(output, head.size + bulk.size);
    put_bytes(output, head);
    put_bytes(output,
              take_up_to(&rest, FIRST_RECORD_SIZE - min_u64(output->size, FIRST_RECORD_SIZE)));
    if (was_idle)
        flush(framer);
    if (output->size == 0 && rest.left > 0) {
        size_t size;
        enum stream_result result =
            stream_write(framer->stream, (struct amqp_bytes){rest.next, rest.left}, &size);
        take_bytes(&rest, size);
        watch_if(&framer->writable, result == STREAM_NEEDS_WRITE);
    }
    put_bytes(output, take_bytes(&rest, rest.left));
}

struct framer *framer_new(struct event_base *base, struct stream stream,
                          struct framer_events events) {
    struct framer *framer = must_malloc(sizeof *framer);
    *framer = (struct framer){.stream = stream, .events = events};
    stream_read_ahead(stream);
    event_assign(&framer->readable, base, stream.fd, EV_READ | EV_PERSIST, on_readable, framer);
    event_assign(&framer->writable, base, stream.fd, EV_WRITE | EV_PERSIST, on_writable, framer);
    event_add(&framer->readable, NULL);
    return framer;
}

void framer_free(struct framer *framer) {
    if (framer == NULL)
        return;
    event_del(&framer->readable);
    event_del(&framer->writable);
    stream_close(framer->stream);
    buffer_free(&framer->input);
    buffer_free(&framer->output);
    free(framer);
}
