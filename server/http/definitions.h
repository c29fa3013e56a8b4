/* Loads a definitions file wholly or not at all. The file is gone through twice by the same code:
 * first to check each entry against the broker and the entries before it, and then to apply them.
 * Both happen in one turn of the event loop, so the changes commit together. */
#pragma once

#include "server/http/request.h"

struct import {
    /* Set by the caller, who zeroes the rest. */
    struct topology *topology;
    struct auth *auth;
    unsigned depth_max;
    struct request *request; /* NULL at start; if it names a vhost, all goes there */

    struct amqp_error error;
    json_t *warnings; /* a list of sentences, for the caller to release */

    bool applying;
    struct pool pool;
    struct planned *planned; /* what the check has seen and the broker lacks */
    struct topology_counts more;
    uint64_t more_users, more_permissions;
};

bool definitions_load(struct import *import, const json_t *file);
