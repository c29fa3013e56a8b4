/* Prints the API's objects as a table, whose columns are data. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

enum { LISTING_COLUMNS_MAX = 16 };

enum cell_kind {
    CELL_TEXT,     /* any value; a list has commas, and an object is NAME=VALUE pairs */
    CELL_EXCHANGE, /* a name, which for the default exchange is empty */
    CELL_COUNT,
    CELL_SIZE,
    CELL_RATE,
    CELL_AGE,   /* milliseconds */
    CELL_SINCE, /* milliseconds since 1970, shown as an age */
};

struct column {
    const char *heading;
    const char *path; /* as field() takes it */
    enum cell_kind kind;
    bool optional; /* left out if it is empty, zero or false in every row */
};

struct listing {
    struct column columns[LISTING_COLUMNS_MAX + 1]; /* ends with one that has no heading */
};

void listing_print(const struct listing *listing, const json_t *objects);
void listing_print_json(const json_t *objects);
/* Only the fields that `paths` names, with commas: between tabs, or as JSON. */
void listing_print_columns(const json_t *objects, const char *paths, bool as_json);
