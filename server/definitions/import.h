/* Loads a definitions file. The file is gone through twice by the same code:
 * first to check each entry against the broker and the entries before it, and then to apply them.
 */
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

/* Loads it in one call, so the changes commit together. Changes `file` as sift.h says. It fails if
 * the report has faults, or if it has unsupported entries that are not to be skipped. The warnings
 * of a load that took place are logged. */
bool definitions_import(const struct import_options *options, json_t *file, struct report *report);

/* The same for a file that is sifted already, an entry at a time. The broker may change between
 * steps, so an entry that has passed the check can still fail. */
struct import;

enum import_progress { IMPORT_CHECKING, IMPORT_APPLYING, IMPORT_DONE, IMPORT_FAILED };

/* Borrows all three. */
struct import *import_new(const struct import_options *options, const json_t *file,
                          struct report *report);
enum import_progress import_step(struct import *import);
/* Accepts NULL. Any thread may call it. */
void import_free(struct import *import);
