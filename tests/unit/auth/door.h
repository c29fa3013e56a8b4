/* An auth on a bare broker, wired as the server wires it. */
#pragma once

#include "server/auth/auth.h"
#include "tests/unit/support/bare_broker.h"

extern struct settings door_settings;
extern struct auth *door;

int door_start(void **state);
int door_finish(void **state);
#define DOOR_TEST(test) cmocka_unit_test_setup_teardown(test, door_start, door_finish)

/* Forgets all that was not stored, and follows `door_settings` anew. */
void door_reopen(void);
/* Waits for the hash that is being made, and takes its result. */
void door_await_hash(void);

/* `tags` are as for array_of. */
const struct user *given_user(const char *name, const char *tags);
