/* The names of field types in the exact JSON form. Private to the json_*.c files. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Every integer up to this is a double too, so jq and JavaScript leave it alone. */
#define JSON_SAFE_INTEGER_MAX ((INT64_C(1) << 53) - 1)

enum type_family { FAMILY_OTHER, FAMILY_SIGNED, FAMILY_UNSIGNED };

struct field_type {
    const char *name;
    char letter;
    uint8_t size; /* of the value; 0 when a length comes first, and for void */
    enum type_family family;
};

/* Each returns NULL if there is none. */
const struct field_type *field_type_by_letter(char letter);
const struct field_type *field_type_by_name(const char *name);
/* The type that an integer is taken for when none is named. */
char field_letter_for_integer(int64_t number);
