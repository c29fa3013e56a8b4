/* A user as a store has it, for a node that runs no broker. Any thread may call this. */
#pragma once

#include "server/auth/password.h"
#include "storage/view.h"

struct stored_user {
    struct password_hash hash;
    unsigned roles;
};

/* False if there is no such user, or it has no usable password. */
bool stored_user_find(struct view *view, struct amqp_bytes name, struct stored_user *user);
