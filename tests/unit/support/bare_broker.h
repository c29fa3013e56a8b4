/* A real broker on a temporary store, with no event loop, for tests of what is declared in it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>

#include "server/broker/broker.h"
#include "server/broker/topology/declare.h"

#include <cmocka.h>

/* These may be changed while the broker is open, or between a close and an open. */
extern struct broker_options bare_options;
/* NULL while it is closed. */
extern struct broker *bare_broker;

/* A cmocka setup and teardown. The first makes an empty directory; the second closes the broker if
 * it is open, and removes the directory. */
int bare_prepare(void **state);
int bare_finish(void **state);
/* A setup that also opens the broker, and gives it the vhost "/". */
int bare_start(void **state);
#define BARE_TEST(test) cmocka_unit_test_setup_teardown(test, bare_start, bare_finish)

void bare_open(void);
void bare_close(void);
void bare_reopen(void);
struct topology *bare_topology(void);
struct vhost *bare_vhost(void);

/* The field table of a JSON object written with single quotes. It lasts until bare_finish. */
struct amqp_bytes table_of(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The array of a JSON list, in the same way. */
struct amqp_bytes array_of(const char *json);

/* Each of these declares something durable in "/". `arguments` are as for table_of. */
struct queue *given_queue(const char *name, const char *arguments);
struct exchange *given_exchange(const char *name, const char *type, const char *arguments);
/* Binds to the exchange called `destination` if there is one, and else to the queue. */
struct binding_spec given_binding(const char *source, const char *destination, const char *key,
                                  const char *arguments);

/* Where a message goes: the sorted names of its queues, and "+MS" for a delay line, with spaces
 * between them. Valid until the next call. */
const char *targets_of(const char *exchange, const struct route *route);
const char *routed(const char *exchange, const char *key, const char *headers);

/* Pass `&refusal` as the error of a call that must fail. */
extern struct amqp_error refusal;
#define assert_refused(call, expected_code, expected_text)                                         \
    do {                                                                                           \
        assert_false(call);                                                                        \
        assert_string_equal(refusal.text, expected_text);                                          \
        assert_int_equal(refusal.code, expected_code);                                             \
    } while (0)
