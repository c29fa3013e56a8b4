/* Any bytes as a field table. Readers must be safe on all of them; a table that passes the check
 * must be copied exactly, and equivalence must not depend on which value comes first. */
#include <assert.h>

#include "protocol/table.h"

enum { DEPTH_MAX = 64 };

static void read_as_every_type(struct amqp_value value) {
    int64_t integer;
    double real;
    bool flag;
    struct amqp_bytes text;
    bool is_integer = value_to_integer(value, &integer), is_number = value_to_double(value, &real);
    int kinds = is_number + value_to_bool(value, &flag) + value_to_text(value, &text);
    assert(kinds <= 1 && (is_number || !is_integer));
    assert(strcmp(value_type_name(value), "unknown") != 0);
}

static void compare_neighbours(struct amqp_bytes table) {
    struct amqp_value previous = {'F', table};
    struct amqp_field field;
    for (struct cursor cursor = cursor_over(table); table_next(&cursor, &field);) {
        assert(value_equivalent(field.value, field.value));
        assert(value_equivalent(previous, field.value) == value_equivalent(field.value, previous));
        previous = field.value;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct amqp_bytes table = {data, size};
    struct buffer copy = {0};
    struct amqp_field field;
    struct amqp_value found;
    for (struct cursor cursor = cursor_over(table); table_next(&cursor, &field);) {
        read_as_every_type(field.value);
        table_put_field(&copy, field);
    }
    assert(bytes_start_with(table, buffer_bytes(&copy)));

    struct amqp_error error;
    if (table_check(table, DEPTH_MAX, &error)) {
        assert(copy.size == size);
        compare_neighbours(table);
    } else {
        assert(error.code == AMQP_FRAME_ERROR || error.code == AMQP_SYNTAX_ERROR);
    }
    copy.size = 0;
    table_put_without(&copy, table, "a");
    assert(!table_find(buffer_bytes(&copy), "a", &found));
    assert(table_find(table, "b", &found) == table_find(buffer_bytes(&copy), "b", &found));
    buffer_free(&copy);
    return 0;
}
