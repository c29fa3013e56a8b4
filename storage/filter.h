/* Picks messages, the same way for wqdump and for the broker's jobs. Every given part must
 * match. Safe on any thread. */
#pragma once

#include "storage/message.h"
#include "storage/types.h"

enum { FILTER_HEADERS_MAX = 16, FILTER_IDS_MAX = 32 };

/* Borrows its bytes. A zeroed filter matches everything. */
struct filter {
    unsigned states; /* a bit for each enum message_state */
    size_t id_count;
    uint64_t ids[FILTER_IDS_MAX]; /* any of these */
    struct amqp_bytes text;       /* occurs in the body */
    size_t header_count;
    struct {
        struct amqp_bytes name;
        struct amqp_bytes value; /* as a person types it: text, a number, true or false */
    } headers[FILTER_HEADERS_MAX];
};

/* Takes one of "state", "id", "grep" and "header" (NAME=VALUE). `value` must outlive the filter. */
bool filter_add(struct filter *filter, const char *part, const char *value,
                struct store_error *error);
bool filter_is_empty(const struct filter *filter);
bool filter_matches(const struct filter *filter, const struct stored_message *found);
