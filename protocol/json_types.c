#include "protocol/json_types.h"

#include <string.h>

#include "base/memory.h"

static const struct field_type types[] = {
    {"string", 'S', 0, FAMILY_OTHER},    {"bytes", 'x', 0, FAMILY_OTHER},
    {"table", 'F', 0, FAMILY_OTHER},     {"array", 'A', 0, FAMILY_OTHER},
    {"void", 'V', 0, FAMILY_OTHER},      {"bool", 't', 1, FAMILY_OTHER},
    {"float", 'f', 4, FAMILY_OTHER},     {"double", 'd', 8, FAMILY_OTHER},
    {"decimal", 'D', 5, FAMILY_OTHER},   {"int8", 'b', 1, FAMILY_SIGNED},
    {"uint8", 'B', 1, FAMILY_UNSIGNED},  {"int16", 's', 2, FAMILY_SIGNED},
    {"uint16", 'u', 2, FAMILY_UNSIGNED}, {"int32", 'I', 4, FAMILY_SIGNED},
    {"uint32", 'i', 4, FAMILY_UNSIGNED}, {"int64", 'l', 8, FAMILY_SIGNED},
    {"int64-L", 'L', 8, FAMILY_SIGNED},  {"timestamp", 'T', 8, FAMILY_UNSIGNED},
};

const struct field_type *field_type_by_letter(char letter) {
    for (size_t i = 0; i < ARRAY_COUNT(types); i++)
        if (types[i].letter == letter)
            return &types[i];
    return NULL;
}

const struct field_type *field_type_by_name(const char *name) {
    for (size_t i = 0; i < ARRAY_COUNT(types); i++)
        if (strcmp(types[i].name, name) == 0)
            return &types[i];
    return NULL;
}

char field_letter_for_integer(int64_t number) {
    return number >= INT32_MIN && number <= INT32_MAX ? 'I' : 'l';
}
