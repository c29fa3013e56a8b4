/* A row per queue, from the stored counts alone. */
#include <stdlib.h>

#include "base/memory.h"
#include "protocol/json.h"
#include "tools/common/grid.h"
#include "tools/wqdump/commands.h"
#include "tools/wqdump/reading.h"

struct row {
    struct amqp_bytes vhost, name; /* owned */
    bool is_exchange, paused;
    uint64_t ready, unacked, delayed, parked, bytes, finished;
    uint64_t oldest_at; /* UINT64_MAX if nothing is ready */
};

struct listing {
    const char *vhost;
    bool vhost_exists;
    struct view *view;
    uint64_t now;
    struct row *rows;
    size_t count, capacity;
};

static void add_subqueue(void *context, uint16_t number, const struct subqueue_record *record) {
    struct row *row = context;
    row->bytes += record->bytes;
    if (subqueue_state(number) == MESSAGE_DELAYED) {
        row->delayed += record->count;
    } else if (number == SUBQUEUE_PARKED) {
        row->parked += record->count;
    } else {
        row->ready += record->count - record->unacked;
        row->unacked += record->unacked;
        if (record->count > record->unacked && record->oldest_at != 0 &&
            record->oldest_at < row->oldest_at)
            row->oldest_at = record->oldest_at;
    }
}

static bool add_row(void *context, const struct definition *definition) {
    struct listing *listing = context;
    struct amqp_bytes vhost =
        table_text(definition->fields, definition->kind == DEFINITION_VHOST ? "name" : "vhost");
    if (listing->vhost != NULL && !bytes_are(vhost, listing->vhost))
        return true;
    listing->vhost_exists = true;
    if (!holds_messages(definition))
        return true;
    struct row row = {.is_exchange = definition->kind == DEFINITION_EXCHANGE,
                      .paused = table_flag(definition->fields, "paused"),
                      .oldest_at = UINT64_MAX};
    view_subqueues(listing->view, definition->id, add_subqueue, &row);
    row.finished = view_history(listing->view, definition->id, false).count;
    if (row.is_exchange && row.delayed == 0)
        return true;
    row.vhost = bytes_copy(vhost);
    row.name = bytes_copy(table_text(definition->fields, "name"));
    listing->rows = array_grow(listing->rows, listing->count, &listing->capacity, sizeof row);
    listing->rows[listing->count++] = row;
    return true;
}

static int by_vhost_and_name(const void *left, const void *right) {
    const struct row *a = left;
    const struct row *b = right;
    int order = bytes_compare(a->vhost, b->vhost);
    return order != 0 ? order : bytes_compare(a->name, b->name);
}

static void print_object(const struct row *row, uint64_t now) {
    json_t *age = row->oldest_at == UINT64_MAX
                      ? NULL
                      : json_integer((json_int_t)time_between(row->oldest_at, now));
    // clang-format off
    json_t *object = json_pack("{so so sI sI sI sI sI so? so* so*}",
        "vhost", bytes_to_exact_json(row->vhost),
        "name", bytes_to_exact_json(row->name),
        "ready", (json_int_t)row->ready,
        "unacked", (json_int_t)row->unacked,
        "delayed", (json_int_t)row->delayed,
        "parked", (json_int_t)row->parked,
        "bytes", (json_int_t)row->bytes,
        "oldest_age_ms", age,
        "finished", row->finished > 0 ? json_integer((json_int_t)row->finished) : NULL,
        "exchange", row->is_exchange ? json_true() : NULL);
    // clang-format on
    print_json(stdout, object, JSON_COMPACT);
    json_decref(object);
}

static void add_count(struct grid *grid, uint64_t count, enum colour colour) {
    grid_count(grid, count);
    grid_colour(grid, count > 0 ? colour : COLOUR_DIM);
}

static void print_table(const struct row *rows, size_t count, uint64_t now) {
    static const struct grid_column columns[] = {
        {.heading = "VHOST"},
        {.heading = "QUEUE"},
        {.heading = "READY", .right_aligned = true},
        {.heading = "UNACKED", .right_aligned = true},
        {.heading = "DELAYED", .right_aligned = true},
        {.heading = "PARKED", .right_aligned = true},
        {.heading = "FINISHED", .right_aligned = true, .optional = true},
        {.heading = "SIZE", .right_aligned = true},
        {.heading = "OLDEST", .right_aligned = true},
        {.heading = "NOTE", .optional = true},
    };
    struct grid *grid = grid_new(stdout, columns, ARRAY_COUNT(columns));
    for (size_t i = 0; i < count; i++) {
        const struct row *row = &rows[i];
        grid_bytes(grid, row->vhost);
        grid_bytes(grid, row->name);
        add_count(grid, row->ready, COLOUR_NONE);
        add_count(grid, row->unacked, COLOUR_YELLOW);
        add_count(grid, row->delayed, COLOUR_CYAN);
        add_count(grid, row->parked, COLOUR_RED);
        if (row->finished > 0)
            grid_count(grid, row->finished);
        else
            grid_text(grid, "");
        grid_size(grid, row->bytes);
        if (row->oldest_at == UINT64_MAX)
            grid_text(grid, "-");
        else
            grid_age(grid, time_between(row->oldest_at, now));
        grid_text(grid, row->is_exchange ? "exchange" : row->paused ? "paused" : "");
    }
    grid_finish(grid);
}

static void print_rows(struct listing *listing, const struct options *options) {
    if (listing->count > 0)
        qsort(listing->rows, listing->count, sizeof *listing->rows, by_vhost_and_name);
    size_t count = listing->count < options->limit ? listing->count : options->limit;
    for (size_t i = 0; options->json && i < count; i++)
        print_object(&listing->rows[i], listing->now);
    if (!options->json)
        print_table(listing->rows, count, listing->now);
}

bool list_queues(const struct options *options) {
    struct listing listing = {.vhost = options->vhost, .view = reading_begin(options->directory)};
    if (listing.view == NULL)
        return false;
    listing.now = reading_now(listing.view);
    view_definitions(listing.view, 0, add_row, &listing);
    bool listed = reading_end(listing.view, options->directory);
    if (listed && options->vhost != NULL && !listing.vhost_exists) {
        complain("there is no vhost '%s' in %s", options->vhost, options->directory);
        listed = false;
    }
    if (listed)
        print_rows(&listing, options);
    for (size_t i = 0; i < listing.count; i++) {
        bytes_free(listing.rows[i].vhost);
        bytes_free(listing.rows[i].name);
    }
    free(listing.rows);
    return listed;
}
