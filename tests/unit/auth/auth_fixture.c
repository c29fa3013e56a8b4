#include "tests/unit/auth/auth_fixture.h"

#include <poll.h>

enum { PATIENCE_MS = 60000 };

struct settings fixture_settings;
struct auth *auth;

static void fixture_open(void) {
    auth = auth_new(&fixture_settings);
    assert_non_null(auth);
    bare_options.restore_access = auth_restore;
    bare_options.context = auth;
    bare_open();
    assert_true(auth_start(auth, bare_broker, &refusal));
}

int fixture_start(void **state) {
    fixture_settings = (struct settings){
        .default_user = "guest", .default_password = "guest", .default_vhost = "/"};
    if (bare_prepare(state) != 0)
        return 1;
    fixture_open();
    return 0;
}

int fixture_finish(void **state) {
    auth_free(auth);
    return bare_finish(state);
}

void fixture_reopen(void) {
    auth_free(auth);
    bare_close();
    fixture_open();
}

void fixture_await_hash(void) {
    struct pollfd wake = {.fd = auth_wake_fd(auth), .events = POLLIN};
    assert_int_equal(poll(&wake, 1, PATIENCE_MS), 1);
    auth_collect(auth);
}

const struct user *given_user(const char *name, const char *tags) {
    struct user_spec spec = {bytes_of(name), array_of(tags), .form = PASSWORD_KEPT};
    assert_true(auth_put_user(auth, &spec, &refusal));
    return auth_user_named(auth, spec.name);
}
