#include "storage/json_field.h"

#include <math.h>

#include "protocol/json.h"

/* From here on, a double stands for more than one integer. */
#define EXACT_REAL_END 0x1p53

enum { INDEX_DIGITS_MAX = 9 };

json_t *json_body_parse(struct amqp_bytes body) {
    if (body.size == 0 || body.size > JSON_BODY_MAX)
        return NULL;
    json_error_t error;
    json_t *json = json_loadb((const char *)body.data, body.size, JSON_ALLOW_NUL, &error);
    /* One integer beyond 64 bits must not hide the other fields. */
    if (json == NULL && json_error_code(&error) == json_error_numeric_overflow)
        json = json_loadb((const char *)body.data, body.size,
                          JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    return json;
}

static bool numbers_are_equal(const json_t *found, const json_t *wanted) {
    if (json_is_integer(found) && json_is_integer(wanted))
        return json_integer_value(found) == json_integer_value(wanted);
    double value = json_number_value(found);
    return value == json_number_value(wanted) &&
           (fabs(value) < EXACT_REAL_END || (json_is_real(found) && json_is_real(wanted)));
}

static bool value_matches(const json_t *found, const char *typed) {
    if (json_is_string(found) && bytes_are(bytes_of_json(found), typed))
        return true;
    if (json_is_string(found) && *typed != '"')
        return false;
    json_t *wanted = json_loads(typed, JSON_DECODE_ANY, NULL);
    bool matches = json_is_number(found) && json_is_number(wanted)
                       ? numbers_are_equal(found, wanted)
                       : json_equal(found, wanted);
    json_decref(wanted);
    return matches;
}

/* NULL if there is none. */
static json_t *child_named(const json_t *json, struct amqp_bytes name) {
    if (!json_is_array(json))
        return json_object_getn(json, (const char *)name.data, name.size);
    size_t index = 0;
    for (size_t i = 0; i < name.size; i++) {
        if (name.data[i] < '0' || name.data[i] > '9' || i == INDEX_DIGITS_MAX)
            return NULL;
        index = index * 10 + (size_t)(name.data[i] - '0');
    }
    return name.size > 0 ? json_array_get(json, index) : NULL;
}

/* The first `used` bytes of the path have led to `json`. */
static bool rest_matches(json_t *json, struct amqp_bytes path, size_t used, const char *typed) {
    if (json == NULL)
        return false;
    if (used == path.size)
        return value_matches(json, typed);
    return json_field_matches(json, (struct amqp_bytes){path.data + used + 1, path.size - used - 1},
                              typed);
}

static bool any_child_matches(json_t *json, struct amqp_bytes path, const char *typed) {
    for (size_t i = 0; i < json_array_size(json); i++)
        if (rest_matches(json_array_get(json, i), path, 1, typed))
            return true;
    for (void *at = json_object_iter(json); at != NULL; at = json_object_iter_next(json, at))
        if (rest_matches(json_object_iter_value(at), path, 1, typed))
            return true;
    return false;
}

/* A key may have dots of its own, so every dot is tried as its end. */
bool json_field_matches(json_t *json, struct amqp_bytes path, const char *typed) {
    for (size_t end = 0; end <= path.size; end++) {
        if (end < path.size && path.data[end] != '.')
            continue;
        struct amqp_bytes name = {path.data, end};
        if (bytes_are(name, "*"))
            return any_child_matches(json, path, typed);
        if (rest_matches(child_named(json, name), path, end, typed))
            return true;
    }
    return false;
}
