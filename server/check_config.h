/* What --check-config does once the settings themselves are read. */
#pragma once

#include "server/settings/settings.h"

/* Tries the files that they name as a start would, changing nothing. Returns an exit status. */
int check_config(const struct settings *settings);
