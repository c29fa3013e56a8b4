#include "tests/unit/auth/door.h"

#include <poll.h>

enum { PATIENCE_MS = 60000 };

struct settings door_settings;
struct auth *door;

static void door_open(void) {
    door = auth_new(&door_settings);
    assert_non_null(door);
    bare_options.restore_access = auth_restore;
    bare_options.context = door;
    bare_open();
    assert_true(auth_start(door, bare_broker, &refusal));
}

int door_start(void **state) {
    door_settings = (struct settings){
        .default_user = "guest", .default_password = "guest", .default_vhost = "/"};
    if (bare_prepare(state) != 0)
        return 1;
    door_open();
    return 0;
}

int door_finish(void **state) {
    auth_free(door);
    return bare_finish(state);
}

void door_reopen(void) {
    auth_free(door);
    bare_close();
    door_open();
}

void door_await_hash(void) {
    struct pollfd wake = {.fd = auth_wake_fd(door), .events = POLLIN};
    assert_int_equal(poll(&wake, 1, PATIENCE_MS), 1);
    auth_collect(door);
}

const struct user *given_user(const char *name, const char *tags) {
    struct user_spec spec = {bytes_of(name), array_of(tags), .form = PASSWORD_KEPT};
    assert_true(auth_put_user(door, &spec, &refusal));
    return auth_user_named(door, spec.name);
}
