/* What the tools do for a person at a terminal and leave out in a pipe: colour and progress. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { EXIT_USAGE = 2 };

enum colour {
    COLOUR_NONE,
    COLOUR_BOLD,
    COLOUR_DIM,
    COLOUR_RED,
    COLOUR_GREEN,
    COLOUR_YELLOW,
    COLOUR_CYAN
};

/* True on a terminal, unless NO_COLOR is set or TERM is dumb. */
bool terminal_has_colour(FILE *stream);
/* The escape sequence that starts the colour; that of COLOUR_NONE ends it. */
const char *colour_code(enum colour colour);
/* 0 if `stream` is no terminal. */
size_t terminal_width(FILE *stream);

/* Whether standard output goes to another program, which may be a pager. */
bool output_is_piped(void);

/* Prints "PROGRAM: text" on standard error, escaped, after clearing any progress line. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The same, followed by a pointer to --help. Returns EXIT_USAGE. */
int complain_of_usage(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints `value` and a newline, with the control characters that JSON allows escaped too. `flags`
 * are Jansson's, such as JSON_COMPACT or JSON_INDENT(2). */
void print_json(FILE *stream, const json_t *value, size_t flags);

/* Redraws one line on standard error, if that is a terminal: "label 1,200 of 5,000 (24%)". Cheap to
 * call often, and silent for the first half second. `total` is 0 when it is unknown. */
void progress_show(const char *label, uint64_t done, uint64_t total);
/* Call it before other output and at the end. */
void progress_clear(void);
