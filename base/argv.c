#include "base/argv.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>

#include "base/memory.h"

/* What getopt_long returns for a word, and for the option with id 0. */
enum { CODE_WORD = 1, CODE_FIRST_ID = UCHAR_MAX + 1 };

struct argv_reader {
    int argc;
    char **argv;
    enum argv_words words;
    struct option *options; /* ended by a zeroed one */
    size_t count, capacity;
    struct buffer letters; /* ended by a NUL */
    int code_of_letter[UCHAR_MAX + 1];
};

static void append_letters(struct argv_reader *reader, const char *text) {
    put_bytes(&reader->letters, bytes_of(text));
    put_u8(&reader->letters, '\0');
    reader->letters.size--;
}

static void end_options(struct argv_reader *reader) {
    reader->options =
        array_grow(reader->options, reader->count, &reader->capacity, sizeof *reader->options);
    reader->options[reader->count] = (struct option){0};
}

struct argv_reader *argv_open(int argc, char **argv, enum argv_words words) {
    static const char *const modes[] = {[ARGV_WORDS_END_OPTIONS] = "+:",
                                        [ARGV_WORDS_MOVE_LAST] = ":",
                                        [ARGV_WORDS_IN_ORDER] = "-:"};
    struct argv_reader *reader = must_malloc(sizeof *reader);
    *reader = (struct argv_reader){.argc = argc, .argv = argv, .words = words};
    append_letters(reader, modes[words]);
    end_options(reader);
    optind = 0;
    return reader;
}

void argv_add(struct argv_reader *reader, int id, const char *name, char letter,
              enum argv_value value) {
    static const int arguments[] = {[ARGV_NO_VALUE] = no_argument,
                                    [ARGV_NEEDS_VALUE] = required_argument,
                                    [ARGV_MAY_HAVE_VALUE] = optional_argument};
    reader->options[reader->count++] =
        (struct option){name, arguments[value], NULL, CODE_FIRST_ID + id};
    end_options(reader);
    if (letter == 0 || reader->code_of_letter[(unsigned char)letter] != 0)
        return;
    reader->code_of_letter[(unsigned char)letter] = CODE_FIRST_ID + id;
    append_letters(reader, (const char[]){letter, value == ARGV_NEEDS_VALUE ? ':' : '\0', '\0'});
}

struct argv_item argv_next(struct argv_reader *reader) {
    int at = optind > 0 ? optind : 1;
    int code = getopt_long(reader->argc, reader->argv, (const char *)reader->letters.data,
                           reader->options, NULL);
    if (code == -1)
        return (struct argv_item){.id = ARGV_END};
    if (code == CODE_WORD)
        return (struct argv_item){.id = ARGV_WORD, .value = optarg};
    if (code != '?' && code != ':') {
        int id = (code < CODE_FIRST_ID ? reader->code_of_letter[code] : code) - CODE_FIRST_ID;
        return (struct argv_item){.id = id, .value = optarg};
    }
    const char *typed = reader->argv[reader->words == ARGV_WORDS_MOVE_LAST ? optind - 1 : at];
    return (struct argv_item){
        .id = code == '?' ? ARGV_UNKNOWN : ARGV_LACKS_VALUE,
        .typed = {(const uint8_t *)typed, strcspn(typed, "=")},
        .letter = (char)(code == '?' && optopt > 0 && optopt < CODE_FIRST_ID ? optopt : 0),
    };
}

int argv_close(struct argv_reader *reader) {
    buffer_free(&reader->letters);
    free(reader->options);
    free(reader);
    return optind;
}
