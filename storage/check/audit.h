/* What verifying and salvaging share: the definitions met so far, and the wording of problems.
 * Internal to storage/check/. */
#pragma once

#include "storage/check/pages.h"
#include "storage/check/verify.h"

struct audit {
    struct findings *findings;
    struct definition *definitions; /* by id, with their own fields */
    size_t count, capacity;
    struct known_name *names; /* from audit_index_names */
};

struct label {
    char text[640];
};

/* Keeps a copy. Ids must come in order. */
void audit_define(struct audit *audit, const struct definition *definition);
/* The same for an item of a page walk, if it is a sound definition and in order. Definitions come
 * early in a walk, in time to name the queues that later faults concern. */
void audit_note_definition(struct audit *audit, struct item item);
/* NULL if there is none. */
const struct definition *audit_definition(const struct audit *audit, uint64_t id);
/* Call it after the last audit_define, for the two functions below. */
void audit_index_names(struct audit *audit);
/* Whether a later definition has the same name. */
bool audit_is_superseded(const struct audit *audit, const struct definition *definition);
/* What the definition refers to that is not defined, such as "vhost"; NULL if there is nothing. */
const char *audit_missing_referent(const struct audit *audit, const struct definition *definition);
void audit_free(struct audit *audit);

/* Such as "queue 'jobs' in vhost '/'". */
struct label audit_label(const struct audit *audit, uint64_t id);
/* Says in words what a key stands for. */
struct label audit_key_label(const struct audit *audit, struct amqp_bytes key);

void audit_problem(struct audit *audit, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void audit_page_fault(struct audit *audit, const struct page_fault *fault);
/* `id` is 0 if it is unknown. */
void audit_damaged_message(struct audit *audit, struct subqueue_id subqueue, uint64_t sequence,
                           uint64_t id, const char *what);
void audit_progress(const struct audit *audit, const char *step, uint64_t done, uint64_t total);
