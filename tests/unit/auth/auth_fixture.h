/* An auth on a bare broker, wired as the server wires it. */
#pragma once

#include "server/auth/auth.h"
#include "tests/unit/support/bare_broker.h"

extern struct settings fixture_settings;
extern struct auth *auth;

int fixture_start(void **state);
int fixture_finish(void **state);
#define AUTH_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_start, fixture_finish)

/* Forgets all that was not stored, and follows `fixture_settings` anew. */
void fixture_reopen(void);
/* Waits for the hash that is being made, and takes its result. */
void fixture_await_hash(void);

/* `tags` are as for array_of. */
const struct user *given_user(const char *name, const char *tags);
