/* Field values to JSON. In each function, `types` is NULL for the plain form. */
#include "protocol/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "protocol/json_types.h"

static json_t *write_value(struct amqp_value value, json_t **types, unsigned depth);

static uint64_t number_in(struct amqp_bytes bytes) {
    struct cursor cursor = cursor_over(bytes);
    return take_number(&cursor, bytes.size);
}

/* A name that JSON cannot hold, or that occurs again, is written as bytes. */
static json_t *write_name(const json_t *object, struct amqp_bytes name, bool exact) {
    json_t *key = exact ? bytes_to_exact_json(name) : bytes_to_json(name);
    bool has_nul = strlen(json_string_value(key)) != json_string_length(key);
    if (!has_nul && !(exact && json_object_get(object, json_string_value(key)) != NULL))
        return key;
    json_decref(key);
    json_t *encoded = bytes_to_base64_json(EXACT_BYTES, name);
    key = json_sprintf("%s#%zu", json_string_value(encoded), json_object_size(object));
    json_decref(encoded);
    return key;
}

static json_t *write_table(struct amqp_bytes table, json_t **types, unsigned depth) {
    json_t *object = json_object();
    struct amqp_field field;
    for (struct cursor fields = cursor_over(table); table_next(&fields, &field);) {
        json_t *key = write_name(object, field.name, types != NULL);
        const char *name = json_string_value(key);
        json_t *type = NULL;
        if (json_object_get(object, name) == NULL)
            json_object_set_new(object, name,
                                write_value(field.value, types ? &type : NULL, depth + 1));
        if (types != NULL && type != NULL) {
            *types = *types != NULL ? *types : json_object();
            json_object_set_new(*types, name, type);
        }
        json_decref(key);
    }
    return object;
}

static json_t *write_array(struct amqp_bytes values, json_t **types, unsigned depth) {
    json_t *array = json_array();
    struct amqp_value value;
    for (struct cursor rest = cursor_over(values); array_next(&rest, &value);) {
        json_t *type = NULL;
        json_array_append_new(array, write_value(value, types ? &type : NULL, depth + 1));
        if (types == NULL || type == NULL)
            continue;
        *types = *types != NULL ? *types : json_array();
        while (json_array_size(*types) + 1 < json_array_size(array))
            json_array_append_new(*types, json_null());
        json_array_append_new(*types, type);
    }
    return array;
}

static json_t *write_integer(struct amqp_value value, enum type_family family, bool exact) {
    uint64_t bits = number_in(value.bytes);
    if (family == FAMILY_UNSIGNED && bits > INT64_MAX)
        return exact ? json_sprintf("%" PRIu64, bits) : json_real((double)bits);
    uint64_t sign = family == FAMILY_SIGNED && value.bytes.size > 0
                        ? UINT64_C(1) << (value.bytes.size * 8 - 1)
                        : 0;
    int64_t number = (int64_t)((bits ^ sign) - sign);
    if (exact && (number > JSON_SAFE_INTEGER_MAX || number < -JSON_SAFE_INTEGER_MAX))
        return json_sprintf("%" PRId64, number);
    return json_integer(number);
}

/* As text, since the number of digits after the point is part of the value. */
static json_t *write_decimal(struct amqp_bytes bytes) {
    struct cursor cursor = cursor_over(bytes);
    int scale = take_u8(&cursor);
    int64_t number = (int32_t)take_u32(&cursor);
    char digits[UINT8_MAX + 16];
    int whole = snprintf(digits, sizeof digits, "%0*lld", scale + 1, llabs(number)) - scale;
    return json_sprintf("%s%.*s%s%s", number < 0 ? "-" : "", whole, digits, scale > 0 ? "." : "",
                        digits + whole);
}

static json_t *write_real(struct amqp_value value, bool exact) {
    if (exact && value.type == 'D')
        return write_decimal(value.bytes);
    double number = 0;
    value_to_double(value, &number);
    if (exact && (!isfinite(number) || (number == 0 && signbit(number))))
        return bytes_to_base64_json(EXACT_BYTES, value.bytes);
    if (!isfinite(number))
        return json_string(isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity");
    return json_real(number);
}

static json_t *write_scalar(struct amqp_value value, enum type_family family, bool exact) {
    if (family != FAMILY_OTHER)
        return write_integer(value, family, exact);
    switch (value.type) {
    case 'S':
    case 'x':
        return exact ? bytes_to_exact_json(value.bytes) : bytes_to_json(value.bytes);
    case 'f':
    case 'd':
    case 'D':
        return write_real(value, exact);
    case 'V':
        return json_null();
    case 't':
        if (!exact || number_in(value.bytes) <= 1)
            return json_boolean(number_in(value.bytes));
        break;
    default:
        break;
    }
    return bytes_to_base64_json(EXACT_BYTES, value.bytes);
}

/* Whether a reader would guess `letter`, even after jq has rewritten 1.0 as 1. */
static bool type_is_evident(char letter, const json_t *json) {
    if (json_is_integer(json))
        return letter == field_letter_for_integer(json_integer_value(json));
    if (json_is_real(json))
        return letter == 'd' && json_real_value(json) != floor(json_real_value(json));
    return letter == 'S' || !json_is_string(json);
}

static json_t *write_value(struct amqp_value value, json_t **types, unsigned depth) {
    if (value.type == 'F' && depth < JSON_DEPTH_MAX)
        return write_table(value.bytes, types, depth);
    if (value.type == 'A' && depth < JSON_DEPTH_MAX)
        return write_array(value.bytes, types, depth);
    const struct field_type *type = field_type_by_letter(value.type);
    if (type == NULL)
        return json_null();
    json_t *json = write_scalar(value, type->family, types != NULL);
    if (types != NULL && !type_is_evident(value.type, json))
        *types = json_string(type->name);
    return json;
}

json_t *value_to_json(struct amqp_value value) {
    return write_value(value, NULL, 0);
}

json_t *table_to_json(struct amqp_bytes table) {
    return write_table(table, NULL, 0);
}

json_t *value_to_exact_json(struct amqp_value value, json_t **types) {
    *types = NULL;
    return write_value(value, types, 0);
}

json_t *table_to_exact_json(struct amqp_bytes table, json_t **types) {
    return value_to_exact_json((struct amqp_value){'F', table}, types);
}
