#include "protocol/table.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

enum { LENGTH_PREFIXED = UINT8_MAX };

enum integer_kind { NOT_INTEGER, SIGNED, UNSIGNED };

static const struct value_type {
    const char *name; /* NULL for a letter that is no type */
    uint8_t size;
    enum integer_kind integer;
} types[UCHAR_MAX + 1] = {
    ['t'] = {"bool", 1, NOT_INTEGER},
    ['b'] = {"byte", 1, SIGNED},
    ['B'] = {"unsignedbyte", 1, UNSIGNED},
    ['s'] = {"short", 2, SIGNED},
    ['u'] = {"unsignedshort", 2, UNSIGNED},
    ['I'] = {"signedint", 4, SIGNED},
    ['i'] = {"unsignedint", 4, UNSIGNED},
    ['l'] = {"long", 8, SIGNED},
    ['L'] = {"long", 8, SIGNED},
    ['f'] = {"float", 4, NOT_INTEGER},
    ['d'] = {"double", 8, NOT_INTEGER},
    ['D'] = {"decimal", 5, NOT_INTEGER},
    ['T'] = {"timestamp", 8, NOT_INTEGER},
    ['V'] = {"void", 0, NOT_INTEGER},
    ['S'] = {"longstr", LENGTH_PREFIXED, NOT_INTEGER},
    ['x'] = {"binary", LENGTH_PREFIXED, NOT_INTEGER},
    ['A'] = {"array", LENGTH_PREFIXED, NOT_INTEGER},
    ['F'] = {"table", LENGTH_PREFIXED, NOT_INTEGER},
};

static const struct value_type *type_of(struct amqp_value value) {
    return &types[(unsigned char)value.type];
}

static bool take_value(struct cursor *cursor, struct amqp_value *value) {
    value->type = (char)take_u8(cursor);
    const struct value_type *type = type_of(*value);
    if (type->name == NULL)
        cursor->overrun = true;
    value->bytes =
        take_bytes(cursor, type->size == LENGTH_PREFIXED ? take_u32(cursor) : type->size);
    return !cursor->overrun;
}

bool array_next(struct cursor *array, struct amqp_value *value) {
    return array->left > 0 && take_value(array, value);
}

bool table_next(struct cursor *table, struct amqp_field *field) {
    if (table->left == 0)
        return false;
    field->name = take_short_string(table);
    return take_value(table, &field->value);
}

static bool check_nested(struct amqp_value outer, unsigned depth, unsigned depth_max,
                         struct amqp_error *error) {
    if (depth > depth_max)
        return amqp_fail(error, AMQP_SYNTAX_ERROR,
                         "tables and arrays are nested deeper than max-table-depth (%u)",
                         depth_max);
    struct cursor cursor = cursor_over(outer.bytes);
    struct amqp_field field = {0};
    while (outer.type == 'F' ? table_next(&cursor, &field) : array_next(&cursor, &field.value)) {
        bool nests = field.value.type == 'F' || field.value.type == 'A';
        if (nests && !check_nested(field.value, depth + 1, depth_max, error))
            return false;
    }
    if (!cursor.overrun)
        return true;
    if (field.value.type != 0 && type_of(field.value)->name == NULL)
        return amqp_fail(error, AMQP_FRAME_ERROR, "a field table has the unknown type 0x%02x",
                         (unsigned char)field.value.type);
    return amqp_fail(error, AMQP_FRAME_ERROR, "a field table is malformed or cut short");
}

bool table_check(struct amqp_bytes table, unsigned depth_max, struct amqp_error *error) {
    return check_nested((struct amqp_value){'F', table}, 1, depth_max, error);
}

bool table_find_bytes(struct amqp_bytes table, struct amqp_bytes name, struct amqp_value *value) {
    struct cursor cursor = cursor_over(table);
    struct amqp_field field;
    while (table_next(&cursor, &field)) {
        if (bytes_equal(field.name, name)) {
            *value = field.value;
            return true;
        }
    }
    return false;
}

bool table_find(struct amqp_bytes table, const char *name, struct amqp_value *value) {
    return table.size > 0 && table_find_bytes(table, bytes_of(name), value);
}

bool value_to_integer(struct amqp_value value, int64_t *number) {
    const struct value_type *type = type_of(value);
    if (type->integer == NOT_INTEGER)
        return false;
    struct cursor cursor = cursor_over(value.bytes);
    uint64_t bits = take_u8(&cursor);
    if (type->integer == SIGNED && bits > INT8_MAX)
        bits |= UINT64_MAX << 8;
    for (unsigned i = 1; i < type->size; i++)
        bits = bits << 8 | take_u8(&cursor);
    *number = (int64_t)bits;
    return true;
}

bool value_to_double(struct amqp_value value, double *number) {
    struct cursor cursor = cursor_over(value.bytes);
    int64_t integer;
    if (value_to_integer(value, &integer)) {
        *number = (double)integer;
    } else if (value.type == 'f') {
        uint32_t bits = take_u32(&cursor);
        float single;
        memcpy(&single, &bits, sizeof single);
        *number = single;
    } else if (value.type == 'd') {
        uint64_t bits = take_u64(&cursor);
        memcpy(number, &bits, sizeof *number);
    } else if (value.type == 'D') {
        uint8_t scale = take_u8(&cursor);
        *number = (int32_t)take_u32(&cursor) / pow(10, scale);
    } else {
        return false;
    }
    return true;
}

bool value_to_text(struct amqp_value value, struct amqp_bytes *text) {
    if (value.type != 'S' && value.type != 'x')
        return false;
    *text = value.bytes;
    return true;
}

bool value_to_bool(struct amqp_value value, bool *flag) {
    if (value.type != 't')
        return false;
    struct cursor cursor = cursor_over(value.bytes);
    *flag = take_u8(&cursor) != 0;
    return true;
}

static bool arrays_equivalent(struct amqp_bytes a, struct amqp_bytes b) {
    struct cursor left = cursor_over(a), right = cursor_over(b);
    struct amqp_value x, y;
    while (array_next(&left, &x)) {
        if (!array_next(&right, &y) || !value_equivalent(x, y))
            return false;
    }
    return cursor_done(&right);
}

/* By name, and those of one name as they came. */
static int compare_fields(const void *left, const void *right) {
    struct amqp_bytes a = ((const struct amqp_field *)left)->name;
    struct amqp_bytes b = ((const struct amqp_field *)right)->name;
    int order = bytes_compare(a, b);
    return order != 0 ? order : (a.data > b.data) - (a.data < b.data);
}

size_t table_sort_fields(struct amqp_bytes table, struct amqp_field **fields) {
    size_t count = 0, capacity = 0;
    struct cursor cursor = cursor_over(table);
    struct amqp_field field;
    while (table_next(&cursor, &field)) {
        *fields = array_grow(*fields, count, &capacity, sizeof field);
        (*fields)[count++] = field;
    }
    if (count > 0)
        qsort(*fields, count, sizeof field, compare_fields);
    return count;
}

/* Sorts, as a table may have tens of thousands of fields. */
static bool tables_equivalent(struct amqp_bytes a, struct amqp_bytes b) {
    struct amqp_field *left = NULL, *right = NULL;
    size_t count = table_sort_fields(a, &left);
    bool same = table_sort_fields(b, &right) == count;
    for (size_t i = 0; same && i < count; i++)
        same = bytes_equal(left[i].name, right[i].name) &&
               value_equivalent(left[i].value, right[i].value);
    free(left);
    free(right);
    return same;
}

static bool is_floating(struct amqp_value value) {
    return value.type == 'f' || value.type == 'd';
}

bool value_equivalent(struct amqp_value a, struct amqp_value b) {
    if (a.type == b.type && bytes_equal(a.bytes, b.bytes))
        return true;
    int64_t integers[2];
    if (value_to_integer(a, &integers[0]) && value_to_integer(b, &integers[1]))
        return integers[0] == integers[1];
    struct amqp_bytes texts[2];
    if (value_to_text(a, &texts[0]) && value_to_text(b, &texts[1]))
        return bytes_equal(texts[0], texts[1]);
    bool flags[2];
    if (value_to_bool(a, &flags[0]) && value_to_bool(b, &flags[1]))
        return flags[0] == flags[1];
    double reals[2];
    if (is_floating(a) && is_floating(b))
        return value_to_double(a, &reals[0]) && value_to_double(b, &reals[1]) &&
               reals[0] == reals[1];
    if (a.type == 'A' && b.type == 'A')
        return arrays_equivalent(a.bytes, b.bytes);
    return a.type == 'F' && b.type == 'F' && tables_equivalent(a.bytes, b.bytes);
}

const char *value_type_name(struct amqp_value value) {
    const char *name = type_of(value)->name;
    return name != NULL ? name : "unknown";
}

/* A void value if there is no such field. */
static struct amqp_value value_named(struct amqp_bytes table, const char *name) {
    struct amqp_value value = {.type = 'V'};
    table_find(table, name, &value);
    return value;
}

struct amqp_bytes table_text(struct amqp_bytes table, const char *name) {
    struct amqp_bytes text = {0};
    value_to_text(value_named(table, name), &text);
    return text;
}

struct amqp_bytes table_table(struct amqp_bytes table, const char *name) {
    struct amqp_value value = value_named(table, name);
    return value.type == 'F' ? value.bytes : (struct amqp_bytes){0};
}

int64_t table_integer(struct amqp_bytes table, const char *name) {
    int64_t number = 0;
    value_to_integer(value_named(table, name), &number);
    return number;
}

bool table_flag(struct amqp_bytes table, const char *name) {
    bool flag = false;
    value_to_bool(value_named(table, name), &flag);
    return flag;
}

void put_value(struct buffer *array, struct amqp_value value) {
    put_u8(array, (uint8_t)value.type);
    if (type_of(value)->size == LENGTH_PREFIXED)
        put_long_string(array, value.bytes);
    else
        put_bytes(array, value.bytes);
}

void table_put_field(struct buffer *table, struct amqp_field field) {
    put_short_string(table, field.name);
    put_value(table, field.value);
}

static void put_named(struct buffer *table, const char *name, char type, struct amqp_bytes bytes) {
    table_put_field(table, (struct amqp_field){bytes_of(name), {type, bytes}});
}

void table_put_text(struct buffer *table, const char *name, struct amqp_bytes text) {
    put_named(table, name, 'S', text);
}

void table_put_integer(struct buffer *table, const char *name, int64_t number) {
    put_named(table, name, 'l', (struct amqp_bytes){0});
    put_u64(table, (uint64_t)number);
}

void table_put_timestamp(struct buffer *table, const char *name, uint64_t seconds) {
    put_named(table, name, 'T', (struct amqp_bytes){0});
    put_u64(table, seconds);
}

void table_put_flag(struct buffer *table, const char *name, bool flag) {
    put_named(table, name, 't', (struct amqp_bytes){0});
    put_u8(table, flag);
}

void table_put_table(struct buffer *table, const char *name, struct amqp_bytes fields) {
    put_named(table, name, 'F', fields);
}

void table_put_array(struct buffer *table, const char *name, struct amqp_bytes values) {
    put_named(table, name, 'A', values);
}

void table_put_without(struct buffer *table, struct amqp_bytes source, const char *name) {
    struct cursor cursor = cursor_over(source);
    struct amqp_field field;
    while (table_next(&cursor, &field)) {
        if (!bytes_are(field.name, name))
            table_put_field(table, field);
    }
}
