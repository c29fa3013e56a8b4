/* wqdump's command line. */
#pragma once

#include "storage/filter.h"

/* Borrows from argv. Text that was not given is NULL. */
struct options {
    const char *directory, *queue, *vhost;
    struct filter filter;
    uint64_t limit;
    bool json, body, exchange, verify, definitions;
    const char *backup, *salvage;
    struct store_error filter_error; /* the first; empty if there is none */
};

/* Returns the status to exit with, or FLAGS_PROCEED. */
int options_parse(struct options *options, int argc, char **argv);
/* Whether they ask for messages, and not for the list of queues. */
bool options_list_messages(const struct options *options);
