/* What an import or an export has to say about the entries of a definitions file. */
#pragma once

#include "protocol/json.h"

/* In the order of loading: what an entry refers to comes before it. A vhost's limits come after its
 * queues, because a broker may hold more of them than a limit that was lowered. */
enum list {
    LIST_USERS,
    LIST_VHOSTS,
    LIST_PERMISSIONS,
    LIST_TOPIC_PERMISSIONS,
    LIST_GLOBAL_PARAMETERS,
    LIST_POLICIES,
    LIST_QUEUES,
    LIST_EXCHANGES,
    LIST_BINDINGS,
    LIST_PARAMETERS,
    LIST_COUNT,
};

struct list_form {
    const char *key, *noun, *name_key;
    bool in_vhost;   /* an entry lies in a vhost */
    bool whole_only; /* it has no place in the file of one vhost */
};

extern const struct list_form list_forms[LIST_COUNT];

/* An entry, and where it stands in its file. */
struct place_in_file {
    enum list list;
    size_t index;
    json_t *entry;
    struct amqp_bytes vhost; /* empty if it lies in none */
};

/* Each list is cut after this many, with a last item that says so. */
enum { REPORT_ITEMS_MAX = 1000 };

/* `warnings` has sentences. The others have objects, whose "text" is a sentence. */
struct report {
    json_t *warnings, *unsupported, *faults;
};

struct report report_new(void);
void report_free(struct report *report);

#define REPORT_FORMAT __attribute__((format(printf, 3, 4)))

/* Each sentence starts with the entry's name, unless `place` is NULL. */
REPORT_FORMAT void report_warning(struct report *report, const struct place_in_file *place,
                                  const char *format, ...);
REPORT_FORMAT void report_unsupported(struct report *report, const struct place_in_file *place,
                                      const char *format, ...);
REPORT_FORMAT void report_fault(struct report *report, const struct place_in_file *place,
                                const char *format, ...);

/* Borrows the sentence of one of the objects. */
const char *report_text(const json_t *item);

/* Borrows an object's string; empty if it has none under that key. */
static inline struct amqp_bytes text_in(const json_t *object, const char *key) {
    return bytes_of_json(json_object_get(object, key));
}

/* A set of things by list, vhost and name is a JSON object. */
void name_set_add(json_t *set, enum list list, struct amqp_bytes vhost, struct amqp_bytes name);
bool name_set_has(const json_t *set, enum list list, struct amqp_bytes vhost,
                  struct amqp_bytes name);
