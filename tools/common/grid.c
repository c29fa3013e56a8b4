#include "tools/common/grid.h"

#include <stdlib.h>

#include "base/memory.h"
#include "tools/common/text.h"

enum { COLUMN_GAP = 2, LAST_COLUMN_WIDTH_MIN = 20, CELL_BYTES_PER_COLUMN = 16 };

struct cell {
    size_t offset, size; /* in `bytes`, not yet escaped */
    enum colour colour;
};

struct grid {
    FILE *stream;
    const struct grid_column *columns;
    size_t column_count;
    size_t *widths; /* 0 for a column that is left out */
    size_t window_width;
    bool has_colour, headings_printed;
    struct cell *cells;
    size_t cell_count, cell_capacity;
    struct buffer bytes, escaped, line;
};

struct grid *grid_new(FILE *stream, const struct grid_column *columns, size_t column_count) {
    struct grid *grid = must_malloc(sizeof *grid);
    *grid = (struct grid){.stream = stream,
                          .columns = columns,
                          .column_count = column_count,
                          .widths = must_calloc(column_count, sizeof *grid->widths),
                          .window_width = terminal_width(stream),
                          .has_colour = terminal_has_colour(stream)};
    for (size_t i = 0; i < column_count; i++)
        grid->widths[i] = columns[i].optional ? 0 : strlen(columns[i].heading);
    buffer_reserve(&grid->bytes, 1);
    return grid;
}

/* Leaves the escaped text in `grid->escaped`, and returns its width. */
static size_t escape(struct grid *grid, struct amqp_bytes bytes, size_t width_max) {
    grid->escaped.size = 0;
    put_escaped(&grid->escaped, bytes, width_max);
    return text_width(buffer_bytes(&grid->escaped));
}

void grid_bytes(struct grid *grid, struct amqp_bytes bytes) {
    size_t index = grid->cell_count % grid->column_count;
    const struct grid_column *column = &grid->columns[index];
    size_t size_max = (column->width_max + 1) * CELL_BYTES_PER_COLUMN;
    if (column->width_max > 0 && bytes.size > size_max)
        bytes.size = size_max;
    size_t width = escape(grid, bytes, column->width_max);
    if (bytes.size > 0 && width < strlen(column->heading))
        width = strlen(column->heading);
    if (width > grid->widths[index]) {
        grid->headings_printed = grid->headings_printed && grid->widths[index] > 0;
        grid->widths[index] = width;
    }
    grid->cells =
        array_grow(grid->cells, grid->cell_count, &grid->cell_capacity, sizeof *grid->cells);
    grid->cells[grid->cell_count++] = (struct cell){.offset = grid->bytes.size, .size = bytes.size};
    put_bytes(&grid->bytes, bytes);
}

void grid_text(struct grid *grid, const char *text) {
    grid_bytes(grid, bytes_of(text));
}

void grid_format(struct grid *grid, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    grid->line.size = 0;
    put_format_list(&grid->line, format, arguments);
    va_end(arguments);
    grid_bytes(grid, buffer_bytes(&grid->line));
}

void grid_count(struct grid *grid, uint64_t count) {
    grid_text(grid, format_count(count, (char[TEXT_SHORT_SIZE]){0}));
}

void grid_size(struct grid *grid, uint64_t bytes) {
    grid_text(grid, format_size(bytes, (char[TEXT_SHORT_SIZE]){0}));
}

void grid_age(struct grid *grid, uint64_t milliseconds) {
    grid_text(grid, format_age(milliseconds, (char[TEXT_SHORT_SIZE]){0}));
}

void grid_colour(struct grid *grid, enum colour colour) {
    grid->cells[grid->cell_count - 1].colour = colour;
}

static size_t width_allowed(const struct grid *grid, size_t index, size_t start) {
    size_t width = grid->widths[index];
    if (index + 1 < grid->column_count || grid->window_width == 0)
        return width;
    size_t room = grid->window_width > start + LAST_COLUMN_WIDTH_MIN ? grid->window_width - start
                                                                     : LAST_COLUMN_WIDTH_MIN;
    return width < room ? width : room;
}

/* `row` is NULL for the headings. */
static void print_row(struct grid *grid, const struct cell *row) {
    size_t start = 0;   /* where the column begins */
    size_t written = 0; /* where the text so far ends */
    grid->line.size = 0;
    for (size_t i = 0; i < grid->column_count; i++) {
        if (grid->widths[i] == 0)
            continue;
        struct amqp_bytes bytes =
            row ? (struct amqp_bytes){grid->bytes.data + row[i].offset, row[i].size}
                : bytes_of(grid->columns[i].heading);
        enum colour colour = !grid->has_colour ? COLOUR_NONE : row ? row[i].colour : COLOUR_BOLD;
        size_t allowed = width_allowed(grid, i, start);
        size_t width = escape(grid, bytes, allowed);
        size_t at = grid->columns[i].right_aligned ? start + allowed - width : start;
        if (grid->escaped.size > 0) {
            put_format(&grid->line, "%*s%s%.*s%s", (int)(at - written), "",
                       colour ? colour_code(colour) : "", BYTES_ARGS(grid->escaped),
                       colour ? colour_code(COLOUR_NONE) : "");
            written = at + width;
        }
        start += allowed + COLUMN_GAP;
    }
    fprintf(grid->stream, "%.*s\n", BYTES_ARGS(grid->line));
}

void grid_flush(struct grid *grid) {
    if (!grid->headings_printed)
        print_row(grid, NULL);
    grid->headings_printed = true;
    for (size_t i = 0; i + grid->column_count <= grid->cell_count; i += grid->column_count)
        print_row(grid, &grid->cells[i]);
    grid->cell_count = 0;
    grid->bytes.size = 0;
}

void grid_free(struct grid *grid) {
    if (grid == NULL)
        return;
    buffer_free(&grid->bytes);
    buffer_free(&grid->escaped);
    buffer_free(&grid->line);
    free(grid->cells);
    free(grid->widths);
    free(grid);
}

void grid_finish(struct grid *grid) {
    grid_flush(grid);
    grid_free(grid);
}
