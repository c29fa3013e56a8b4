/* The first half of a migration: everything but the messages. */
#pragma once

#include "tools/wqctl/migrate/peer.h"

/* Copies them, or with --dry-run only tries, and says what was left out. Returns the file that the
 * target was given, or NULL after a complaint. */
json_t *copy_definitions(const struct peer *source, const struct peer *target);
