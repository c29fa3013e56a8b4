/* The configuration file: lines of `key = value`. */
#pragma once

#include "server/settings/setting_values.h"

#include <stdio.h>

/* Stops at the first fault, which `error` gives as "NAME:LINE: cause". */
bool settings_read_file(struct settings *settings, FILE *file, const char *name,
                        struct setting_error *error);

enum { SETTINGS_LINE_SIZE = 8192 };

/* The next line without its end, which is LF, CRLF or CR. */
bool settings_read_line(FILE *file, char line[SETTINGS_LINE_SIZE], struct setting_error *error);
