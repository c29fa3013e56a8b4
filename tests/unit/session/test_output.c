#include "server/session/conversation/output.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/memory.h"
#include "protocol/frame.h"

#include <cmocka.h>

static const struct amqp_bytes no_properties = {(const uint8_t *)"\0", 2};

static size_t below(unsigned *seed, size_t bound) {
    return (size_t)rand_r(seed) % bound;
}

static struct message *message_of(size_t size, unsigned *seed) {
    struct message *message = message_new(&(struct message_parts){.body = {.size = size}});
    for (size_t i = 0; i < size; i++)
        message_body_buffer(message)[i] = (uint8_t)rand_r(seed);
    return message;
}

/* As a socket that takes at most `size` bytes of at most `count` vectors. */
static void send_some(struct output *output, size_t count, size_t size, struct buffer *sent) {
    struct iovec vectors[8];
    size_t before = sent->size;
    count = output_gather(output, vectors, count);
    for (size_t i = 0; i < count; i++) {
        struct cursor vector = {.next = vectors[i].iov_base, .left = vectors[i].iov_len};
        put_bytes(sent, take_up_to(&vector, size - (sent->size - before)));
    }
    output_advance(output, sent->size - before);
}

static void spliced_bodies_go_out_as_copied_ones_would_however_they_are_sent(void **state) {
    (void)state;
    unsigned seed = 1;
    struct output output = {0};
    struct buffer expected = {0}, sent = {0};
    for (int round = 0; round < 300; round++) {
        struct message *message = message_of(below(&seed, round % 2 ? 100 : 60000), &seed);
        output_put_content(&output, 1, message, no_properties, 8192);
        put_content(&expected, 1, no_properties, message->body, 8192);
        message_release(message);
        for (size_t sends = below(&seed, 8); sends > 0; sends--)
            send_some(&output, 1 + below(&seed, 8), below(&seed, 20000), &sent);
        assert_int_equal(output_size(&output), expected.size - sent.size);
    }
    while (output_size(&output) > 0)
        send_some(&output, 8, SIZE_MAX, &sent);
    assert_true(bytes_equal(buffer_bytes(&sent), buffer_bytes(&expected)));
    output_free(&output);
    buffer_free(&expected);
    buffer_free(&sent);
}

static void a_large_body_is_held_and_not_copied(void **state) {
    (void)state;
    struct output output = {0};
    struct message *message = message_of(100000, &(unsigned){1});
    output_put_content(&output, 1, message, no_properties, 131072);
    struct iovec vectors[8];
    assert_int_equal(output_gather(&output, vectors, 8), 3);
    assert_ptr_equal(vectors[1].iov_base, message->body.data);
    assert_int_equal(message->references, 2);
    output_free(&output);
    assert_int_equal(message->references, 1);
    message_release(message);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spliced_bodies_go_out_as_copied_ones_would_however_they_are_sent),
        cmocka_unit_test(a_large_body_is_held_and_not_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
