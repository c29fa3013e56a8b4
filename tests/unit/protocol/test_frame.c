#include "protocol/frame.h"

#include "protocol/properties.h"
#include "tests/unit/protocol/literal.h"

static struct amqp_frame frame;
static struct amqp_error error;

static void a_frame_is_incomplete_until_its_last_byte(void **state) {
    (void)state;
    struct amqp_bytes wire = BYTES("\3\1\2\0\0\0\4task\xce\10");
    for (size_t size = 0; size < 12; size++) {
        struct amqp_bytes start = {wire.data, size};
        assert_int_equal(frame_decode(start, 4, &frame, &error), FRAME_INCOMPLETE);
        assert_int_equal(frame.size, size < 7 ? 7 : 12);
    }
    assert_int_equal(frame_decode(wire, 4, &frame, &error), FRAME_COMPLETE);
    assert_int_equal(frame.type, AMQP_FRAME_BODY);
    assert_int_equal(frame.channel, 258);
    assert_int_equal(frame.size, 12);
    assert_bytes_equal(frame.payload, BYTES("task"));
}

static void a_bad_frame_is_refused_as_soon_as_that_shows(void **state) {
    (void)state;
    const struct amqp_bytes wrong[] = {
        BYTES("\3\0\1\0\0\0\5"), BYTES("\3\0\1\xff\xff\xff\xff"), BYTES("\0\0\1\0\0\0\1"),
        BYTES("\4\0\1\0\0\0\1"), BYTES("\10\0\0\0\0\0\0\xcd"),
    };
    for (size_t i = 0; i < ARRAY_COUNT(wrong); i++) {
        error.code = AMQP_REPLY_SUCCESS;
        assert_int_equal(frame_decode(wrong[i], 4, &frame, &error), FRAME_INVALID);
        assert_int_equal(error.code, AMQP_FRAME_ERROR);
    }
}

static void a_body_is_cut_to_fit_its_frames(void **state) {
    (void)state;
    struct buffer out = {0};
    put_content(&out, 1, BYTES("\0\0"), BYTES("seven.."), AMQP_FRAME_OVERHEAD + 4);
    assert_bytes_equal(buffer_bytes(&out), BYTES("\2\0\1\0\0\0\16\0\74\0\0\0\0\0\0\0\0\0\7\0\0\xce"
                                                 "\3\0\1\0\0\0\4seve\xce"
                                                 "\3\0\1\0\0\0\3n..\xce"));
    out.size = 0;
    put_content(&out, 1, BYTES("\0\0"), BYTES(""), AMQP_FRAME_MIN);
    assert_int_equal(frame_decode(buffer_bytes(&out), 100, &frame, &error), FRAME_COMPLETE);
    assert_int_equal(frame.size, out.size);
    buffer_free(&out);
}

static void a_content_header_has_a_size_of_64_bits(void **state) {
    (void)state;
    struct amqp_bytes wire = BYTES("\0\74\0\0\x80\0\0\0\0\0\0\1\0\0");
    struct amqp_content_header header;
    assert_true(content_header_decode(wire, &header, &error));
    assert_int_equal(header.body_size, (UINT64_C(1) << 63) + 1);
    assert_bytes_equal(header.properties, BYTES("\0\0"));
    for (wire.size = 0; wire.size < 12; wire.size++)
        assert_false(content_header_decode(wire, &header, &error));
}

#define EVERY_PROPERTY "\xff\xfc\1g\1h\0\0\0\3\1kV\2\11\1i\1j\1k\1l\0\0\0\0\0\0\1\0\1m\1n\1o\1p"

static void every_property_has_its_place(void **state) {
    (void)state;
    struct amqp_properties got;
    assert_true(properties_decode(BYTES(EVERY_PROPERTY), &got));
    const struct amqp_bytes texts[] = {got.content_type, got.content_encoding, got.correlation_id,
                                       got.reply_to,     got.expiration,       got.message_id,
                                       got.type,         got.user_id,          got.app_id,
                                       got.cluster_id};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        assert_bytes_equal(texts[i], (struct amqp_bytes){(const uint8_t *)"ghijklmnop" + i, 1});
    assert_bytes_equal(got.headers, BYTES("\1kV"));
    assert_bytes_equal(properties_headers(BYTES(EVERY_PROPERTY)), got.headers);
    assert_int_equal(got.delivery_mode, 2);
    assert_int_equal(got.priority, 9);
    assert_int_equal(got.timestamp, 256);
    struct buffer out = {0};
    properties_encode(&out, &got);
    assert_bytes_equal(buffer_bytes(&out), BYTES(EVERY_PROPERTY));
    buffer_free(&out);
}

static void properties_must_match_their_flags(void **state) {
    (void)state;
    struct amqp_properties got;
    for (struct amqp_bytes cut = BYTES(EVERY_PROPERTY); cut.size-- > 0;)
        assert_false(properties_decode(cut, &got));
    assert_false(properties_decode(BYTES(EVERY_PROPERTY "!"), &got));
    assert_false(properties_decode(BYTES("\0\1"), &got));
}

static void headers_can_be_added_between_other_properties(void **state) {
    (void)state;
    struct buffer out = {0};
    properties_put_with_headers(&out, BYTES("\x90\0\1t\2"), BYTES("\1kV"));
    assert_bytes_equal(buffer_bytes(&out), BYTES("\xb0\0\1t\0\0\0\3\1kV\2"));
    buffer_free(&out);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_is_incomplete_until_its_last_byte),
        cmocka_unit_test(a_bad_frame_is_refused_as_soon_as_that_shows),
        cmocka_unit_test(a_body_is_cut_to_fit_its_frames),
        cmocka_unit_test(a_content_header_has_a_size_of_64_bits),
        cmocka_unit_test(every_property_has_its_place),
        cmocka_unit_test(properties_must_match_their_flags),
        cmocka_unit_test(headers_can_be_added_between_other_properties),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
