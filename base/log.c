#include "base/log.h"

#include <errno.h>
#include <jansson.h>
#include <openssl/asn1.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

enum { MESSAGE_SIZE = 2048, ESCAPED_SIZE = MESSAGE_SIZE * (sizeof "\\xff" - 1) };

static const char *const level_names[] = {"debug", "info", "warning", "error"};
static _Atomic enum log_level least_level = LOG_LEVEL_INFO;
static _Atomic enum log_format line_format = LOG_FORMAT_TEXT;

void log_configure(enum log_level least, enum log_format format) {
    least_level = least;
    line_format = format;
}

bool log_enabled(enum log_level level) {
    return level >= least_level;
}

/* Whatever could end a line, drive a terminal or reorder the text around it. */
static bool is_control(unsigned long code) {
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

__attribute__((format(printf, 2, 0))) static void
format_escaped(char escaped[ESCAPED_SIZE], const char *format, va_list arguments) {
    char message[MESSAGE_SIZE];
    int wanted = vsnprintf(message, sizeof message, format, arguments);
    size_t size = wanted < 0 ? 0 : MIN((size_t)wanted, sizeof message - 1);
    const unsigned char *next = (const unsigned char *)message;
    const unsigned char *end = next + size;
    while (next < end) {
        unsigned long code = 0;
        int length = UTF8_getc(next, (int)(end - next), &code);
        if (length > 0 && !is_control(code)) {
            escaped = mempcpy(escaped, next, (size_t)length);
            next += length;
        } else {
            escaped += sprintf(escaped, "\\x%02x", *next++);
        }
    }
    *escaped = '\0';
}

static void format_time(char *text, size_t size) {
    struct timespec now;
    struct tm fields;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t length = strftime(text, size, "%FT%T", gmtime_r(&now.tv_sec, &fields));
    snprintf(text + length, size - length, ".%03dZ", (int)(now.tv_nsec / 1000000));
}

/* Each line is one call to stdio, whose lock keeps threads apart. */
static void write_line(const char *level, const char *message) {
    char time[40];
    format_time(time, sizeof time);
    if (line_format == LOG_FORMAT_TEXT) {
        fprintf(stderr, "%s %s %s\n", time, level, message);
        return;
    }
    json_t *event = json_pack("{ss ss ss}", "time", time, "level", level, "message", message);
    char *line = json_dumps(event, JSON_COMPACT);
    if (line != NULL)
        fprintf(stderr, "%s\n", line);
    free(line);
    json_decref(event);
}

void log_write(enum log_level level, const char *format, ...) {
    if (!log_enabled(level))
        return;
    int saved_errno = errno;
    char message[ESCAPED_SIZE];
    va_list arguments;
    va_start(arguments, format);
    format_escaped(message, format, arguments);
    va_end(arguments);
    write_line(level_names[level], message);
    errno = saved_errno;
}

void log_refusal(const char *format, ...) {
    char message[ESCAPED_SIZE];
    va_list arguments;
    va_start(arguments, format);
    format_escaped(message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "wqd: %s\n", message);
}
