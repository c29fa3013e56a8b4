#include "tools/wqctl/field.h"

#include <string.h>

json_t *field(const json_t *object, const char *path) {
    for (const char *dot; (dot = strchr(path, '.')) != NULL; path = dot + 1)
        object = json_object_getn(object, path, (size_t)(dot - path));
    return json_object_get(object, path);
}

const char *field_text(const json_t *object, const char *path) {
    const char *text = json_string_value(field(object, path));
    return text != NULL ? text : "";
}

uint64_t field_count(const json_t *object, const char *path) {
    json_int_t number = json_integer_value(field(object, path));
    return number > 0 ? (uint64_t)number : 0;
}
