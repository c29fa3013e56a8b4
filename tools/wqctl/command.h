/* The commands, as tables. A new command is a row and a function in its group's file; the parser,
 * the help, and through that the man page and the completions, follow from the row. */
#pragma once

#include <stddef.h>

#include "tools/wqctl/options.h"

struct call;
struct listing;

struct command {
    const char *name;      /* one or two words */
    const char *arguments; /* "QUEUE [BODY]": a word for each, in brackets if it may be left out */
    const char *summary;
    const char *details; /* more for the command's own help, or NULL */
    uint64_t options;    /* beside COMMON_OPTIONS */
    /* Prints its results, complains of what fails, and returns the exit status. */
    int (*run)(const struct call *call);

    /* For the functions that many commands share. */
    const char *method;
    const char *route; /* as request_new takes it */
    const struct listing *listing;
};

/* Each ends with a row that has no name. */
extern const struct command watch_commands[], list_commands[], queue_commands[], repair_commands[],
    routing_commands[], access_commands[], limit_commands[], definitions_commands[],
    cluster_commands[], test_commands[];

struct command_group {
    const char *title;
    const struct command *commands;
};

/* Ends with a group that has no title. */
extern const struct command_group command_groups[];

/* The command that the first one or two words name, or NULL. `*used` is how many. */
const struct command *command_find(char *const *words, size_t word_count, size_t *used);
/* Whether `word` is the first of the command's two, as "user" is of "user add". */
bool command_in_family(const struct command *command, const char *word);
bool command_is_family(const char *word);
void command_count_arguments(const struct command *command, size_t *least, size_t *most);
