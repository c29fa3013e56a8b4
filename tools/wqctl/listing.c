#include "tools/wqctl/listing.h"

#include <stdlib.h>

#include "base/clock.h"
#include "protocol/json.h"
#include "tools/common/grid.h"
#include "tools/common/text.h"
#include "tools/wqctl/field.h"

static void put_plain(struct buffer *out, const json_t *value) {
    if (json_is_string(value)) {
        put_bytes(out, bytes_of_json(value));
    } else if (value != NULL && !json_is_null(value)) {
        char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
        put_bytes(out, bytes_of(text));
        free(text);
    }
}

static void put_text(struct buffer *out, json_t *value) {
    size_t index;
    const char *name;
    json_t *item;
    if (json_is_boolean(value)) {
        put_bytes(out, bytes_of(json_is_true(value) ? "yes" : "no"));
    } else if (json_is_array(value)) {
        json_array_foreach (value, index, item) {
            put_bytes(out, bytes_of(index > 0 ? "," : ""));
            put_plain(out, item);
        }
    } else if (json_is_object(value)) {
        json_object_foreach (value, name, item) {
            put_format(out, "%s%s=", out->size > 0 ? " " : "", name);
            put_plain(out, item);
        }
    } else {
        put_plain(out, value);
    }
}

static void add_cell(struct grid *grid, const struct column *column, const json_t *object) {
    json_t *value = field(object, column->path);
    uint64_t number = field_count(object, column->path);
    uint64_t now = clock_wall_ms();
    struct buffer text = {0};
    bool is_time = column->kind == CELL_AGE || column->kind == CELL_SINCE;
    switch (is_time && !json_is_number(value) ? CELL_TEXT : column->kind) {
    case CELL_EXCHANGE:
        grid_bytes(grid,
                   json_string_length(value) > 0 ? bytes_of_json(value) : bytes_of("(default)"));
        break;
    case CELL_TEXT:
        put_text(&text, value);
        grid_bytes(grid, buffer_bytes(&text));
        buffer_free(&text);
        break;
    case CELL_COUNT:
        grid_count(grid, number);
        break;
    case CELL_SIZE:
        grid_size(grid, number);
        break;
    case CELL_RATE:
        grid_format(grid, "%.1f", json_number_value(value));
        break;
    case CELL_AGE:
        grid_age(grid, number);
        break;
    case CELL_SINCE:
        grid_age(grid, now > number ? now - number : 0);
        break;
    }
}

static bool column_has_news(const struct column *column, const json_t *objects) {
    size_t index;
    json_t *object;
    json_array_foreach (objects, index, object) {
        json_t *value = field(object, column->path);
        if (json_is_true(value) || json_number_value(value) != 0 || json_string_length(value) > 0 ||
            json_array_size(value) > 0 || json_object_size(value) > 0)
            return true;
    }
    return false;
}

void listing_print(const struct listing *listing, const json_t *objects) {
    const struct column *shown[LISTING_COLUMNS_MAX];
    struct grid_column headings[LISTING_COLUMNS_MAX];
    size_t count = 0;
    for (const struct column *column = listing->columns; column->heading != NULL; column++) {
        if (column->optional && !column_has_news(column, objects))
            continue;
        bool is_text = column->kind == CELL_TEXT || column->kind == CELL_EXCHANGE;
        headings[count] =
            (struct grid_column){.heading = column->heading, .right_aligned = !is_text};
        shown[count++] = column;
    }

    struct grid *grid = grid_new(stdout, headings, count);
    size_t index;
    json_t *object;
    json_array_foreach (objects, index, object) {
        for (size_t i = 0; i < count; i++)
            add_cell(grid, shown[i], object);
    }
    grid_finish(grid);
}

void listing_print_json(const json_t *objects) {
    size_t index;
    json_t *object;
    json_array_foreach (objects, index, object)
        print_json(stdout, object, JSON_COMPACT);
}

static void pick_field(const json_t *objects, const char *path, json_t *rows) {
    bool known = json_array_size(objects) == 0;
    for (size_t i = 0; i < json_array_size(objects); i++) {
        json_t *value = field(json_array_get(objects, i), path);
        known = known || value != NULL;
        if (i == json_array_size(rows))
            json_array_append_new(rows, json_object());
        json_object_set(json_array_get(rows, i), path, value != NULL ? value : json_null());
    }
    if (!known)
        complain("warning: nothing has the field '%s'; --json shows the fields", path);
}

static void print_tabbed(json_t *row) {
    const char *path, *separator = "";
    json_t *value;
    json_object_foreach (row, path, value) {
        struct buffer text = {0};
        if (json_is_array(value))
            put_text(&text, value);
        else
            put_plain(&text, value);
        fputs(separator, stdout);
        print_escaped(stdout, buffer_bytes(&text));
        buffer_free(&text);
        separator = "\t";
    }
    putchar('\n');
}

void listing_print_columns(const json_t *objects, const char *paths, bool as_json) {
    json_t *rows = json_array();
    struct amqp_bytes copy = bytes_copy(bytes_of(paths));
    for (char *rest = (char *)copy.data, *path; (path = strsep(&rest, ",")) != NULL;)
        pick_field(objects, path, rows);
    if (as_json)
        listing_print_json(rows);
    for (size_t i = 0; !as_json && i < json_array_size(rows); i++)
        print_tabbed(json_array_get(rows, i));
    bytes_free(copy);
    json_decref(rows);
}
