/* One call of wqctl: its command, with the arguments and options given. */
#pragma once

#include <jansson.h>

#include "tools/wqctl/command.h"

struct api;

enum { DEFAULT_ANSWER_TIMEOUT_MS = 30000 };

struct given_option {
    enum option_id id;
    const char *text; /* "" for a switch */
    int64_t number;   /* of a count, or a duration's milliseconds */
};

/* Borrows its text from argv. */
struct call {
    const struct command *command;
    char **words; /* the command's name and arguments, then NULL */
    size_t word_count;
    char **arguments; /* within `words`, so one that was left out is NULL */
    struct given_option *options;
    size_t option_count;
    struct api *api;
    const char *url; /* that of `api`, with its login; NULL for a data directory */
};

void call_free(struct call *call);

bool call_has(const struct call *call, enum option_id id);
const char *call_text(const struct call *call, enum option_id id, const char *otherwise);
int64_t call_number(const struct call *call, enum option_id id, int64_t otherwise);
/* A new object of the option's NAME=VALUE pairs. A value that is JSON has that type, and any other
 * is text. */
json_t *call_pairs(const struct call *call, enum option_id id);
