/* Picks messages, the same way for wqdump and for the broker's jobs. Every given part must
 * match. Safe on any thread. */
#pragma once

#include "storage/message.h"
#include "storage/types.h"

enum { FILTER_PAIRS_MAX = 16, FILTER_IDS_MAX = 32 };

struct filter_pairs {
    size_t count;
    struct filter_pair {
        struct amqp_bytes name;
        struct amqp_bytes value; /* as a person types it: text, a number, true or false */
    } items[FILTER_PAIRS_MAX];
};

struct filter_time {
    bool is_given;
    bool is_ago; /* until filter_set_now, `milliseconds` count back from now */
    uint64_t milliseconds;
};

/* Borrows its bytes. A zeroed filter matches all but the finished messages. */
struct filter {
    unsigned states;   /* a bit for each enum message_state */
    unsigned outcomes; /* and for each enum finish_outcome */
    size_t id_count;
    uint64_t ids[FILTER_IDS_MAX]; /* any of these */
    struct amqp_bytes text;       /* occurs in the body */
    struct group_id group;
    struct filter_pairs headers, properties;
    struct filter_pairs fields;      /* of a JSON body, by their paths */
    struct filter_time since, until; /* `since` is included, and `until` is not */
};

/* `part` is named as the tools' options are: "state", "header", "since" and so on. `value` must
 * outlive the filter. */
bool filter_add(struct filter *filter, const char *part, const char *value,
                struct store_error *error);
/* Fixes what "2h" means. Call it once all parts are added. */
void filter_set_now(struct filter *filter, uint64_t now);
/* Visits all that it borrows, for a caller that must replace that with copies. A copy has to end
 * with a NUL, as those of bytes_copy do. */
void filter_each_text(struct filter *filter, void (*visit)(struct amqp_bytes *text));
bool filter_is_empty(const struct filter *filter);
/* The value that it asks of that property. Its `data` is NULL if it asks for none. */
struct amqp_bytes filter_property(const struct filter *filter, const char *name);
bool filter_matches(const struct filter *filter, const struct stored_message *found);
