/* Lengths of time and dates, as people type them. Safe on any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Such as 250ms, 1.5s or 1h30m. A bare number could mean anything, so it is refused. */
bool duration_parse(const char *text, uint64_t *milliseconds);

/* Gives milliseconds since 1970. Takes those, or 2026-03-01 with an optional 14:30, 14:30:15 or
 * 14:30:15.250 after a T or a space. The time is local unless Z or an offset follows. */
bool date_parse(const char *text, uint64_t *milliseconds);
