/* Tables with aligned columns. Cells are escaped, so users' bytes can go straight in.
 *
 * Rows are held until grid_flush, which prints them. A long listing flushes now and then to keep
 * its memory constant: the headings come again only when an optional column appears, and columns
 * widen but never narrow. On a terminal the last column is cut to fit the window. */
#pragma once

#include "base/bytes.h"
#include "tools/common/terminal.h"

struct grid_column {
    const char *heading;
    bool right_aligned;
    bool optional;    /* left out for as long as all its cells are empty */
    size_t width_max; /* longer cells are cut; 0 for no limit */
};

struct grid;

/* Borrows `columns`. */
struct grid *grid_new(FILE *stream, const struct grid_column *columns, size_t column_count);
/* Each adds the next cell. A row ends with its last column. */
void grid_bytes(struct grid *grid, struct amqp_bytes bytes);
void grid_text(struct grid *grid, const char *text);
void grid_format(struct grid *grid, const char *format, ...) __attribute__((format(printf, 2, 3)));
void grid_count(struct grid *grid, uint64_t count);
void grid_size(struct grid *grid, uint64_t bytes);
void grid_age(struct grid *grid, uint64_t milliseconds);
/* Colours the cell just added. */
void grid_colour(struct grid *grid, enum colour colour);
void grid_flush(struct grid *grid);
/* Accepts NULL. */
void grid_free(struct grid *grid);
/* Flushes and frees it. */
void grid_finish(struct grid *grid);
