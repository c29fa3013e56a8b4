/* Any bytes as a stream of frames. Whatever decodes must encode to something that decodes to the
 * same, and a frame must never be taken before its last byte is there. */
#include <assert.h>

#include "protocol/frame.h"
#include "protocol/method.h"
#include "protocol/properties.h"

static struct amqp_bytes payload_of(const struct buffer *encoded) {
    struct amqp_frame frame;
    struct amqp_error error;
    enum frame_status status = frame_decode(buffer_bytes(encoded), SIZE_MAX, &frame, &error);
    assert(status == FRAME_COMPLETE && frame.size == encoded->size);
    return frame.payload;
}

/* Unused bits are dropped, so only the second encoding has to equal the first. */
static void check_method(struct amqp_bytes payload) {
    struct amqp_method method;
    struct amqp_error error;
    if (!method_decode(payload, &method, &error)) {
        assert(error.code == AMQP_FRAME_ERROR || error.code == AMQP_NOT_IMPLEMENTED);
        return;
    }
    struct buffer first = {0}, second = {0};
    put_method(&first, 1, &method);
    bool decoded = method_decode(payload_of(&first), &method, &error);
    assert(decoded && payload_of(&first).size == payload.size);
    put_method(&second, 1, &method);
    assert(bytes_equal(buffer_bytes(&first), buffer_bytes(&second)));
    buffer_free(&first);
    buffer_free(&second);
}

static void check_header(struct amqp_bytes payload) {
    struct amqp_content_header header;
    struct amqp_properties properties;
    struct amqp_error error;
    if (!content_header_decode(payload, &header, &error))
        return;
    struct amqp_bytes headers = properties_headers(header.properties);
    if (!properties_decode(header.properties, &properties))
        return;
    assert(bytes_equal(headers, properties.headers));
    struct buffer encoded = {0};
    properties_encode(&encoded, &properties);
    assert(bytes_equal(buffer_bytes(&encoded), header.properties));
    encoded.size = 0;
    properties_put_with_headers(&encoded, header.properties, payload);
    assert(bytes_equal(properties_headers(buffer_bytes(&encoded)), payload));
    buffer_free(&encoded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct amqp_bytes input = {data, size};
    struct amqp_frame frame, cut;
    struct amqp_error error;
    enum frame_status status;
    while ((status = frame_decode(input, AMQP_FRAME_MIN, &frame, &error)) == FRAME_COMPLETE) {
        struct amqp_bytes short_of_one = {input.data, frame.size - 1};
        status = frame_decode(short_of_one, AMQP_FRAME_MIN, &cut, &error);
        assert(status == FRAME_INCOMPLETE && cut.size == frame.size);
        if (frame.type == AMQP_FRAME_METHOD)
            check_method(frame.payload);
        if (frame.type == AMQP_FRAME_HEADER)
            check_header(frame.payload);
        input = (struct amqp_bytes){input.data + frame.size, input.size - frame.size};
    }
    if (status == FRAME_INCOMPLETE)
        assert(frame.size > input.size && frame.size <= AMQP_FRAME_MIN + AMQP_FRAME_OVERHEAD);
    else
        assert(error.code == AMQP_FRAME_ERROR);
    return 0;
}
