/* Loads a definitions file wholly or not at all. The file is gone through twice by the same code:
 * first to check each entry against the broker and the entries before it, and then to apply them.
 * Both happen in one turn of the event loop, so the changes commit together. */
#pragma once

#include "server/definitions/editor.h"
#include "server/definitions/fields.h"

struct import_options {
    struct editor editor;
    unsigned depth_max;
    struct amqp_bytes vhost; /* unless it is empty, everything goes there */
    bool check_only;
    void (*password_changed)(void *context, struct amqp_bytes user); /* optional */
    void *context;
};

/* Appends sentences to `warnings`, a list, and logs them too. */
bool definitions_import(const struct import_options *options, const json_t *file, json_t *warnings,
                        struct amqp_error *error);
