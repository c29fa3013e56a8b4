/* JSON to field values. */
#include "protocol/json.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "protocol/json_types.h"

struct reading {
    struct buffer *out;
    struct amqp_error *error;
    bool exact;
    bool narrow; /* an integer takes 32 bits if it fits */
    unsigned depth;
};

static bool read_value(struct reading reading, const char *name, const json_t *json,
                       const json_t *types);

bool uint64_from_json(const json_t *json, uint64_t *number) {
    if (!json_is_string(json)) {
        *number = (uint64_t)json_integer_value(json);
        return json_is_integer(json) && json_integer_value(json) >= 0;
    }
    const char *text = json_string_value(json);
    errno = 0;
    *number = strtoull(text, NULL, 10);
    return errno == 0 && text[0] != '\0' && strspn(text, "0123456789") == json_string_length(json);
}

static bool int64_from_json(const json_t *json, int64_t *number) {
    if (!json_is_string(json)) {
        *number = json_integer_value(json);
        return json_is_integer(json);
    }
    const char *text = json_string_value(json);
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return errno == 0 && end > text && end == text + json_string_length(json);
}

static bool read_integer(struct buffer *out, const struct field_type *type, const json_t *json) {
    uint64_t max = UINT64_MAX >> (64 - 8 * type->size);
    uint64_t bits = 0;
    if (type->family == FAMILY_SIGNED) {
        int64_t number;
        int64_t signed_max = (int64_t)(max >> 1);
        if (!int64_from_json(json, &number) || number > signed_max || number < -signed_max - 1)
            return false;
        bits = (uint64_t)number;
    } else if (!uint64_from_json(json, &bits) || bits > max) {
        return false;
    }
    set_number(buffer_extend(out, type->size), bits, type->size);
    return true;
}

static bool read_decimal(struct buffer *out, struct amqp_bytes text) {
    bool negative = bytes_start_with(text, bytes_of("-"));
    int64_t number = 0;
    size_t scale = 0;
    bool has_point = false;
    for (size_t i = negative; i < text.size; i++) {
        if (text.data[i] == '.' && !has_point) {
            has_point = true;
            continue;
        }
        number = number * 10 + (text.data[i] - '0');
        scale += has_point;
        if (text.data[i] < '0' || text.data[i] > '9' || number - negative > INT32_MAX)
            return false;
    }
    put_u8(out, (uint8_t)scale);
    put_u32(out, (uint32_t)(negative ? -number : number));
    return scale <= UINT8_MAX && text.size > (size_t)negative + has_point;
}

static bool read_real(struct buffer *out, char letter, const json_t *json) {
    union {
        double number;
        uint64_t bits;
    } wide = {.number = json_number_value(json)};
    if (!json_is_number(json) || (letter == 'f' && fabs(wide.number) > FLT_MAX))
        return false;
    if (letter == 'd') {
        put_u64(out, wide.bits);
        return true;
    }
    union {
        float number;
        uint32_t bits;
    } narrow = {.number = (float)wide.number};
    put_u32(out, narrow.bits);
    return true;
}

/* Appends what follows the type's letter and length. */
static bool read_scalar(struct reading reading, const struct field_type *type, const json_t *json) {
    struct buffer *out = reading.out;
    size_t start = out->size;
    if (reading.exact && bytes_start_with(bytes_of_json(json), bytes_of(EXACT_BYTES)))
        return type->letter != 'V' && bytes_from_exact_json(out, json) &&
               (type->size == 0 || out->size - start == type->size);
    if (type->family != FAMILY_OTHER)
        return read_integer(out, type, json);
    switch (type->letter) {
    case 'S':
    case 'x':
        put_bytes(out, bytes_of_json(json));
        return json_is_string(json);
    case 't':
        put_u8(out, json_is_true(json));
        return json_is_boolean(json);
    case 'f':
    case 'd':
        return read_real(out, type->letter, json);
    case 'D':
        return read_decimal(out, bytes_of_json(json));
    default:
        return type->letter == 'V' && json_is_null(json);
    }
}

static bool read_name(struct reading reading, const char *key) {
    struct buffer *out = reading.out;
    struct amqp_bytes name = bytes_of(key);
    put_u8(out, 0);
    size_t start = out->size;
    if (reading.exact && bytes_start_with(name, bytes_of(EXACT_BYTES))) {
        name.size = strcspn(key, "#");
        if (!put_from_exact_text(out, name))
            return amqp_fail(reading.error, AMQP_PRECONDITION_FAILED,
                             "the name '%.64s' is not valid base64", key);
    } else {
        put_bytes(out, name);
    }
    out->data[start - 1] = (uint8_t)(out->size - start);
    return out->size - start <= UINT8_MAX ||
           amqp_fail(reading.error, AMQP_PRECONDITION_FAILED, "a field's name is over 255 bytes");
}

static bool read_fields(struct reading reading, const json_t *object, const json_t *types) {
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value)
        if (!read_name(reading, key) ||
            !read_value(reading, key, value, json_object_get(types, key)))
            return false;
    return true;
}

static char evident_letter(const json_t *json, bool narrow) {
    static const char letters[] = {
        [JSON_OBJECT] = 'F', [JSON_ARRAY] = 'A', [JSON_STRING] = 'S', [JSON_INTEGER] = 'l',
        [JSON_REAL] = 'd',   [JSON_TRUE] = 't',  [JSON_FALSE] = 't',  [JSON_NULL] = 'V',
    };
    if (narrow && json_is_integer(json))
        return field_letter_for_integer(json_integer_value(json));
    return letters[json_typeof(json)];
}

static bool read_content(struct reading reading, const char *name, const struct field_type *type,
                         const json_t *json, const json_t *types) {
    if (type->letter == 'F' && json_is_object(json))
        return read_fields(reading, json, types);
    if (type->letter == 'A' && json_is_array(json)) {
        for (size_t i = 0; i < json_array_size(json); i++)
            if (!read_value(reading, name, json_array_get(json, i), json_array_get(types, i)))
                return false;
        return true;
    }
    return read_scalar(reading, type, json) ||
           amqp_fail(reading.error, AMQP_PRECONDITION_FAILED,
                     "the value of '%s' does not fit its type, %s", name, type->name);
}

static bool read_value(struct reading reading, const char *name, const json_t *json,
                       const json_t *types) {
    if (++reading.depth > JSON_DEPTH_MAX)
        return amqp_fail(reading.error, AMQP_PRECONDITION_FAILED,
                         "'%s' is nested over %d levels deep", name, JSON_DEPTH_MAX);
    const struct field_type *type =
        json_is_string(types)
            ? field_type_by_name(json_string_value(types))
            : field_type_by_letter(evident_letter(json, reading.exact || reading.narrow));
    if (type == NULL)
        return amqp_fail(reading.error, AMQP_PRECONDITION_FAILED, "'%s' has the unknown type '%s'",
                         name, json_string_value(types));
    struct buffer *out = reading.out;
    bool has_length = type->size == 0 && type->letter != 'V';
    put_u8(out, (uint8_t)type->letter);
    if (has_length)
        put_u32(out, 0);
    size_t start = out->size;
    if (!read_content(reading, name, type, json, types))
        return false;
    if (has_length)
        set_number(out->data + start - 4, out->size - start, 4);
    return true;
}

static bool read_table(struct reading reading, const json_t *object, const json_t *types) {
    if (object != NULL && !json_is_null(object) && !json_is_object(object))
        return amqp_fail(reading.error, AMQP_PRECONDITION_FAILED, "a table must be a JSON object");
    return read_fields(reading, object, types);
}

bool table_from_json(struct buffer *out, const json_t *object, struct amqp_error *error) {
    return read_table((struct reading){.out = out, .error = error}, object, NULL);
}

bool headers_from_json(struct buffer *out, const json_t *object, struct amqp_error *error) {
    return read_table((struct reading){.out = out, .error = error, .narrow = true}, object, NULL);
}

bool table_from_exact_json(struct buffer *out, const json_t *object, const json_t *types,
                           struct amqp_error *error) {
    size_t start = out->size;
    if (!read_table((struct reading){.out = out, .error = error, .exact = true}, object, types))
        return false;
    /* A table or an array given as bytes could hold anything. */
    return out->size == start ||
           table_check((struct amqp_bytes){out->data + start, out->size - start},
                       2 * JSON_DEPTH_MAX, error);
}
