/* Frames, and the content that a header frame and body frames carry. */
#pragma once

#include "base/bytes.h"
#include "protocol/error.h"

/* What a client sends first. */
#define AMQP_PROTOCOL_HEADER ((struct amqp_bytes){(const uint8_t *)"AMQP\0\0\x09\x01", 8})

enum amqp_frame_type {
    AMQP_FRAME_METHOD = 1,
    AMQP_FRAME_HEADER = 2,
    AMQP_FRAME_BODY = 3,
    AMQP_FRAME_HEARTBEAT = 8,
};

enum {
    AMQP_FRAME_PREFIX = 7,   /* type, channel and size */
    AMQP_FRAME_OVERHEAD = 8, /* those and the end marker */
    AMQP_FRAME_END = 0xce,
    AMQP_FRAME_MIN = 4096, /* the least `frame_max` */
};

struct amqp_frame {
    uint8_t type;
    uint16_t channel;
    struct amqp_bytes payload;
    size_t size; /* on the wire; of an incomplete frame, the least that it can be */
};

enum frame_status { FRAME_COMPLETE, FRAME_INCOMPLETE, FRAME_INVALID };

/* Decodes the frame that `input` begins with, in place. One with a payload over `payload_max` is
 * invalid as soon as its prefix is there. */
enum frame_status frame_decode(struct amqp_bytes input, size_t payload_max,
                               struct amqp_frame *frame, struct amqp_error *error);

static inline void put_frame_prefix(struct buffer *out, enum amqp_frame_type type, uint16_t channel,
                                    size_t payload_size) {
    uint64_t prefix = (uint64_t)type << 48 | (uint64_t)channel << 32 | payload_size;
    set_number(buffer_extend(out, AMQP_FRAME_PREFIX), prefix, AMQP_FRAME_PREFIX);
}

/* Append the payload, then pass the result to frame_end. */
static inline size_t frame_begin(struct buffer *out, enum amqp_frame_type type, uint16_t channel) {
    put_frame_prefix(out, type, channel, 0);
    return out->size;
}

static inline void frame_end(struct buffer *out, size_t start) {
    set_number(out->data + start - 4, out->size - start, 4);
    put_u8(out, AMQP_FRAME_END);
}

void put_frame(struct buffer *out, enum amqp_frame_type type, uint16_t channel,
               struct amqp_bytes payload);

struct amqp_content_header {
    uint16_t class_id;
    uint64_t body_size;
    struct amqp_bytes properties; /* encoded and unchecked */
};

bool content_header_decode(struct amqp_bytes payload, struct amqp_content_header *header,
                           struct amqp_error *error);
/* One frame, however large: a header cannot be split. */
void put_content_header(struct buffer *out, uint16_t channel, uint64_t body_size,
                        struct amqp_bytes properties);
/* The header and the body's frames, which follow basic.publish, deliver, get-ok and return. */
void put_content(struct buffer *out, uint16_t channel, struct amqp_bytes properties,
                 struct amqp_bytes body, uint32_t frame_max);
