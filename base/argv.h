/* Reads a command line, one option at a time. Each program describes its options in its own table,
 * and words its own complaints. Only one reader may be open at a time. */
#pragma once

#include "base/bytes.h"

struct argv_reader;

/* What becomes of the words that are no options. */
enum argv_words {
    ARGV_WORDS_END_OPTIONS, /* the first one ends the options */
    ARGV_WORDS_MOVE_LAST,   /* they are moved to the end of argv */
    ARGV_WORDS_IN_ORDER,    /* each comes as ARGV_WORD, until a "--" */
};

enum argv_value { ARGV_NO_VALUE, ARGV_NEEDS_VALUE, ARGV_MAY_HAVE_VALUE };

/* These stand in place of an option's id. */
enum { ARGV_END = -1, ARGV_WORD = -2, ARGV_UNKNOWN = -3, ARGV_LACKS_VALUE = -4 };

/* Points into argv. */
struct argv_item {
    int id;
    char *value;             /* an option's value or a word; otherwise NULL */
    struct amqp_bytes typed; /* a wrong option, up to any "=", as a password may follow that */
    char letter;             /* the unknown one among short options, or 0 */
};

struct argv_reader *argv_open(int argc, char **argv, enum argv_words words);
/* `id` is 0 or more, `name` outlives the reader, and `letter` is 0 for none. A letter stays with
 * the first option that has it. */
void argv_add(struct argv_reader *reader, int id, const char *name, char letter,
              enum argv_value value);
struct argv_item argv_next(struct argv_reader *reader);
/* Returns the index in argv of the first word that is left. */
int argv_close(struct argv_reader *reader);
