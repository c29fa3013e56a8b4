/* Fields of the API's objects, by a path with dots such as "message_stats.publish". Each function
 * accepts NULL, and what it returns is borrowed from the object. */
#pragma once

#include <jansson.h>
#include <stdint.h>

/* NULL if it is missing. */
json_t *field(const json_t *object, const char *path);
/* "" for anything but a string. */
const char *field_text(const json_t *object, const char *path);
/* 0 for anything but a positive integer. */
uint64_t field_count(const json_t *object, const char *path);
