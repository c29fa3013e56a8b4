/* Turning users' bytes, sizes and times into text that is safe and easy to read on a terminal.
 * Output is UTF-8 whatever the locale. */
#pragma once

#include <stdarg.h>
#include <stdio.h>

#include "base/bytes.h"

enum { TEXT_SHORT_SIZE = 32 };

/* Appends `bytes` with backslashes, control and invisible characters and whatever is not UTF-8
 * escaped: \n, \x1b, \u202e. Past `width_max` columns (0 for no limit) it ends with an ellipsis. */
void put_escaped(struct buffer *out, struct amqp_bytes bytes, size_t width_max);
void print_escaped(FILE *stream, struct amqp_bytes bytes);
/* The columns that escaped text takes: two for a Chinese character. */
size_t text_width(struct amqp_bytes text);
void put_format(struct buffer *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
void put_format_list(struct buffer *out, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* Each returns `text`. */
char *format_count(uint64_t count, char text[TEXT_SHORT_SIZE]);      /* 1,234,567 */
char *format_size(uint64_t bytes, char text[TEXT_SHORT_SIZE]);       /* 512 B, 1.5 MiB */
char *format_age(uint64_t milliseconds, char text[TEXT_SHORT_SIZE]); /* 250ms, 42s, 3m05s, 2d04h */

/* A whole number in decimal, and nothing else. */
bool parse_count(const char *text, uint64_t *count);
