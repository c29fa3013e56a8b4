/* The log: one line an event on standard error, as text or JSON. Any thread may write to it.
 *
 * Control characters and invalid UTF-8 are escaped, so a name that a client chose can be logged
 * as it is. A message has no final newline, and is cut at 2 KiB. errno is kept. */
#pragma once

#include <stdbool.h>

enum log_level { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR };
enum log_format { LOG_FORMAT_TEXT, LOG_FORMAT_JSON };

/* Until this is called, events from info upwards are written as text. */
void log_configure(enum log_level least, enum log_format format);
bool log_enabled(enum log_level level);

void log_write(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Why a call is refused, for the person who typed it: "wqd: message", whatever the format. */
void log_refusal(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
