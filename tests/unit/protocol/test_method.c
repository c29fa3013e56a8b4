#include "protocol/method.h"

#include "protocol/frame.h"
#include "tests/unit/protocol/literal.h"

static struct amqp_method method;
static struct amqp_error error;

static struct amqp_bytes payload_of(const struct buffer *out) {
    struct amqp_frame frame;
    assert_int_equal(frame_decode(buffer_bytes(out), SIZE_MAX, &frame, &error), FRAME_COMPLETE);
    assert_int_equal(frame.size, out->size);
    return frame.payload;
}

static void flags_share_an_octet_from_its_lowest_bit(void **state) {
    (void)state;
    assert_true(method_decode(BYTES("\0\62\0\12\0\0\4jobs\x12\0\0\0\3\1kV"), &method, &error));
    assert_int_equal(method.id, AMQP_QUEUE_DECLARE);
    assert_bytes_equal(method.queue, BYTES("jobs"));
    assert_true(method.durable && method.no_wait);
    assert_false(method.passive || method.exclusive || method.auto_delete);
    assert_bytes_equal(method.arguments, BYTES("\1kV"));
}

static void a_delivery_is_encoded_as_specified(void **state) {
    (void)state;
    struct buffer out = {0};
    put_method(&out, 2,
               &(struct amqp_method){.id = AMQP_BASIC_DELIVER,
                                     .consumer_tag = BYTES("w"),
                                     .delivery_tag = 0x100000002,
                                     .redelivered = true,
                                     .routing_key = BYTES("jobs")});
    assert_bytes_equal(buffer_bytes(&out),
                       BYTES("\1\0\2\0\0\0\25\0\74\0\74\1w\0\0\0\1\0\0\0\2\1\0\4jobs\xce"));
    buffer_free(&out);
}

static void check_only_its_own_length_fits(uint32_t id) {
    struct amqp_bytes text = BYTES("text");
    struct buffer out = {0};
    put_method(&out, 1,
               &(struct amqp_method){
                   .id = id, .queue = text, .exchange = text, .arguments = text, .no_wait = true});
    struct amqp_bytes payload = payload_of(&out);
    for (size_t size = 0; size <= payload.size + 1; size++) {
        bool decoded = method_decode((struct amqp_bytes){payload.data, size}, &method, &error);
        assert_int_equal(decoded, size == payload.size);
        assert_true(decoded || error.code == AMQP_FRAME_ERROR);
        assert_int_equal(method.id, size < 4 ? 0 : id);
    }
    buffer_free(&out);
}

static void every_method_of_the_wrong_length_is_a_frame_error(void **state) {
    (void)state;
    unsigned known = 0;
    for (uint32_t class_id = 0; class_id <= 90; class_id++) {
        for (uint32_t number = 0; number <= 120; number++) {
            if (strcmp(method_name(AMQP_METHOD(class_id, number)), "unknown") == 0)
                continue;
            check_only_its_own_length_fits(AMQP_METHOD(class_id, number));
            known++;
        }
    }
    assert_int_equal(known, 66);
}

static void an_unknown_method_is_named_by_its_numbers(void **state) {
    (void)state;
    assert_false(method_decode(BYTES("\0\74\3\xe7"), &method, &error));
    assert_int_equal(error.code, AMQP_NOT_IMPLEMENTED);
    assert_string_equal(error.text, "unknown method 999 of class 60");
}

static void no_field_is_left_from_an_earlier_method(void **state) {
    (void)state;
    assert_true(method_decode(BYTES("\0\74\0\170\0\0\0\0\0\0\0\1\3"), &method, &error));
    assert_true(method.multiple && method.requeue);
    assert_true(method_decode(BYTES("\0\74\0\132\0\0\0\0\0\0\0\1\1"), &method, &error));
    assert_false(method.multiple);
}

static void soft_errors_spare_the_connection(void **state) {
    (void)state;
    const enum amqp_code soft[] = {311, 312, 313, 403, 404, 405, 406};
    const enum amqp_code hard[] = {320, 402, 501, 502, 503, 504, 505, 506, 530, 540, 541};
    for (size_t i = 0; i < ARRAY_COUNT(soft); i++)
        assert_false(amqp_code_closes_connection(soft[i]));
    for (size_t i = 0; i < ARRAY_COUNT(hard); i++)
        assert_true(amqp_code_closes_connection(hard[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_share_an_octet_from_its_lowest_bit),
        cmocka_unit_test(a_delivery_is_encoded_as_specified),
        cmocka_unit_test(every_method_of_the_wrong_length_is_a_frame_error),
        cmocka_unit_test(an_unknown_method_is_named_by_its_numbers),
        cmocka_unit_test(no_field_is_left_from_an_earlier_method),
        cmocka_unit_test(soft_errors_spare_the_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
