/* The configuration file: lines of `key = value`. */
#pragma once

#include "server/settings/setting_values.h"

#include <stdio.h>

/* Stops at the first fault, which `error` gives as "NAME:LINE: cause". */
bool settings_read_file(struct settings *settings, FILE *file, const char *name,
                        struct setting_error *error);
