/* What the tests of sessions share. Each gets a fixture as its state. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>

#include "tests/unit/support/session_fixture.h"

#include <cmocka.h>

#define SESSION_TEST(test) cmocka_unit_test_setup_teardown(test, set_up_fixture, tear_down_fixture)
#define JOBS .queue = bytes_of("jobs")
/* The peer's next method must be this one, or with 0, there must be none. */
#define EXPECT(peer, method_id) assert_int_equal(peer_take_method(peer).id, method_id)

int set_up_fixture(void **state);
int tear_down_fixture(void **state);

/* A new peer that is logged in, and has declared the durable queue "jobs". */
struct peer *join(struct session_fixture *fixture, uint16_t heartbeat_s);
void expect_close(struct peer *peer, enum amqp_code code, const char *part_of_text);
uint32_t count_jobs(struct peer *peer);
/* Takes all methods, and returns how many were this one. */
size_t count_methods(struct peer *peer, uint32_t id);
/* At most 8 MiB. */
struct amqp_bytes zeros(size_t size);
