#include "protocol/frame.h"

#include "protocol/method.h"

static bool is_frame_type(uint8_t type) {
    return (type >= AMQP_FRAME_METHOD && type <= AMQP_FRAME_BODY) || type == AMQP_FRAME_HEARTBEAT;
}

enum frame_status frame_decode(struct amqp_bytes input, size_t payload_max,
                               struct amqp_frame *frame, struct amqp_error *error) {
    frame->size = AMQP_FRAME_PREFIX;
    if (input.size < AMQP_FRAME_PREFIX)
        return FRAME_INCOMPLETE;
    struct cursor cursor = cursor_over(input);
    frame->type = take_u8(&cursor);
    frame->channel = take_u16(&cursor);
    size_t payload_size = take_u32(&cursor);
    frame->size = payload_size + AMQP_FRAME_OVERHEAD;
    if (!is_frame_type(frame->type)) {
        amqp_fail(error, AMQP_FRAME_ERROR, "unknown frame type %u", frame->type);
        return FRAME_INVALID;
    }
    if (payload_size > payload_max) {
        amqp_fail(error, AMQP_FRAME_ERROR, "type %u frame of %zu bytes is larger than frame-max",
                  frame->type, frame->size);
        return FRAME_INVALID;
    }
    if (input.size < frame->size)
        return FRAME_INCOMPLETE;
    frame->payload = take_bytes(&cursor, payload_size);
    if (take_u8(&cursor) != AMQP_FRAME_END) {
        amqp_fail(error, AMQP_FRAME_ERROR, "type %u frame has an invalid end marker", frame->type);
        return FRAME_INVALID;
    }
    return FRAME_COMPLETE;
}

void put_frame(struct buffer *out, enum amqp_frame_type type, uint16_t channel,
               struct amqp_bytes payload) {
    put_frame_prefix(out, type, channel, payload.size);
    put_bytes(out, payload);
    put_u8(out, AMQP_FRAME_END);
}

bool content_header_decode(struct amqp_bytes payload, struct amqp_content_header *header,
                           struct amqp_error *error) {
    struct cursor cursor = cursor_over(payload);
    header->class_id = take_u16(&cursor);
    take_u16(&cursor); /* The weight, which is unused. */
    header->body_size = take_u64(&cursor);
    header->properties = take_bytes(&cursor, cursor.left);
    if (cursor.overrun)
        return amqp_fail(error, AMQP_FRAME_ERROR, "a content header is cut short");
    return true;
}

void put_content_header(struct buffer *out, uint16_t channel, uint64_t body_size,
                        struct amqp_bytes properties) {
    size_t start = frame_begin(out, AMQP_FRAME_HEADER, channel);
    put_u32(out, AMQP_CLASS_BASIC << 16); /* and a weight of 0 */
    put_u64(out, body_size);
    put_bytes(out, properties);
    frame_end(out, start);
}

void put_content(struct buffer *out, uint16_t channel, struct amqp_bytes properties,
                 struct amqp_bytes body, uint32_t frame_max) {
    put_content_header(out, channel, body.size, properties);
    for (struct cursor rest = cursor_over(body); rest.left > 0;)
        put_frame(out, AMQP_FRAME_BODY, channel,
                  take_up_to(&rest, frame_max - AMQP_FRAME_OVERHEAD));
}
