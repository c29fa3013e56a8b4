/* Loads a definitions file wholly or not at all. The file is gone through twice by the same code:
 * first to check each entry against the broker and the entries before it, and then to apply them.
 * Both happen in one turn of the event loop, so the changes commit together. */
#pragma once

#include "server/definitions/editor.h"
#include "server/definitions/fields.h"
#include "server/definitions/report.h"

struct import_options {
    struct editor editor;
    unsigned depth_max;
    struct amqp_bytes vhost; /* unless it is empty, everything goes there */
    bool check_only;         /* it then also tells what would act differently than in RabbitMQ */
    bool skip_unsupported;
    void (*password_changed)(void *context, struct amqp_bytes user); /* optional */
    void *context;
};

/* Changes `file` as sift.h says. It fails if the report has faults, or if it has unsupported
 * entries that are not to be skipped. The warnings of a load that took place are logged. */
bool definitions_import(const struct import_options *options, json_t *file, struct report *report);
