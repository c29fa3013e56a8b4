/* A command line described by one table, which gives both its parsing and its --help. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FLAGS_PROCEED = -1 };

enum flag_kind {
    FLAG_CUSTOM, /* given to `take` */
    FLAG_SWITCH, /* sets a bool */
    FLAG_TEXT,   /* sets a const char * */
    FLAG_COUNT,  /* sets a uint64_t, from `min` to `max` */
};

struct flag {
    const char *name;
    char letter;          /* 0 for none */
    const char *argument; /* its name in the help; NULL if there is none */
    const char *help;
    enum flag_kind kind;
    size_t offset; /* of what it sets, in the options */
    uint64_t min, max;
    /* Returns false for a bad value. `value` is part of argv. */
    bool (*take)(void *options, char *value);
};

struct program {
    const char *name;
    const char *usage; /* the help's text before the options */
    const struct flag *flags;
    size_t flag_count;
};

/* Answers --help and --version too. Returns the status to exit with, or FLAGS_PROCEED, and then the
 * words that are no flags are argv[*first_word] onward. */
int flags_parse(const struct program *program, void *options, int argc, char **argv,
                int *first_word);
