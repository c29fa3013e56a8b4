#include "tools/common/message_table.h"

#include "base/memory.h"
#include "protocol/json.h"
#include "tools/common/text.h"

enum { PREVIEW_WIDTH = 80 };

struct grid *message_table_new(FILE *stream) {
    static const struct grid_column columns[] = {
        {.heading = "VHOST", .optional = true},
        {.heading = "QUEUE", .optional = true},
        {.heading = "EXCHANGE", .optional = true},
        {.heading = "ID"},
        {.heading = "STATE"},
        {.heading = "AGE", .right_aligned = true},
        {.heading = "SIZE", .right_aligned = true},
        {.heading = "TRIES", .right_aligned = true},
        {.heading = "HOLDER", .optional = true},
        {.heading = "NOTE", .optional = true},
        {.heading = "BODY", .width_max = PREVIEW_WIDTH},
    };
    return grid_new(stream, columns, ARRAY_COUNT(columns));
}

static uint64_t number_of(const json_t *object, const char *key) {
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

/* 0 if a clock was set back. */
static uint64_t age_of(const json_t *object, const char *key, uint64_t now) {
    return now - min_u64(number_of(object, key), now);
}

/* Appends nothing unless it is a string. */
static void put_field(struct buffer *out, const json_t *object, const char *key) {
    if (json_is_string(json_object_get(object, key)))
        bytes_from_exact_json(out, json_object_get(object, key));
}

static void put_holder(struct buffer *out, const json_t *holder, uint64_t now) {
    char age[TEXT_SHORT_SIZE];
    if (!json_is_object(holder))
        return;
    put_field(out, holder, "consumer_tag");
    put_bytes(out, bytes_of(out->size > 0 ? " (" : "basic.get ("));
    put_field(out, holder, "user");
    put_u8(out, '@');
    put_field(out, holder, "peer");
    put_format(out, ") for %s", format_age(age_of(holder, "since", now), age));
}

static void put_last_death(struct buffer *out, const json_t *message) {
    const json_t *headers = json_object_get(json_object_get(message, "properties"), "headers");
    const json_t *death = json_array_get(json_object_get(headers, "x-death"), 0);
    if (!json_is_object(death))
        return;
    put_format(out, "%sdied in ", out->size > 0 ? "; " : "");
    put_field(out, death, "queue");
    put_bytes(out, bytes_of(": "));
    put_field(out, death, "reason");
    json_int_t count = json_integer_value(json_object_get(death, "count"));
    if (count > 1)
        put_format(out, ", %" JSON_INTEGER_FORMAT " times", count);
}

static void put_outcome(struct buffer *out, const json_t *message, uint64_t now) {
    char age[TEXT_SHORT_SIZE];
    const json_t *went_to = json_object_get(message, "went_to");
    put_field(out, message, "outcome");
    put_format(out, " %s ago", format_age(age_of(message, "finished_at", now), age));
    for (size_t i = 0; i < json_array_size(went_to); i++) {
        put_bytes(out, bytes_of(i == 0 ? ", went to " : ", "));
        bytes_from_exact_json(out, json_array_get(went_to, i));
    }
}

static void put_note(struct buffer *out, const json_t *message, uint64_t now) {
    char wait[TEXT_SHORT_SIZE];
    uint64_t due_at = number_of(message, "due_at");
    put_field(out, message, "reason");
    if (json_object_get(message, "outcome") != NULL)
        put_outcome(out, message, now);
    else if (due_at > now)
        put_format(out, ", due in %s", format_age(due_at - now, wait));
    else if (due_at != 0)
        put_bytes(out, bytes_of(", due now"));
    else if (out->size == 0 && json_is_true(json_object_get(message, "redelivered")))
        put_bytes(out, bytes_of("redelivered"));
    put_last_death(out, message);
}

static enum colour colour_of(const json_t *message) {
    static const struct {
        const char *state;
        enum colour colour;
    } colours[] = {{"ready", COLOUR_GREEN},
                   {"unacked", COLOUR_YELLOW},
                   {"delayed", COLOUR_CYAN},
                   {"parked", COLOUR_RED}};
    for (size_t i = 0; i < ARRAY_COUNT(colours); i++)
        if (bytes_are(bytes_of_json(json_object_get(message, "state")), colours[i].state))
            return colours[i].colour;
    return COLOUR_DIM;
}

/* Leaves `text` empty. */
static void add_cell(struct grid *grid, struct buffer *text) {
    grid_bytes(grid, buffer_bytes(text));
    text->size = 0;
}

void message_table_add(struct grid *grid, const json_t *message, uint64_t now) {
    static const char *const first_fields[] = {"vhost", "queue", "delaying_exchange", "id",
                                               "state"};
    struct buffer text = {0};
    struct amqp_error error;
    for (size_t i = 0; i < ARRAY_COUNT(first_fields); i++) {
        put_field(&text, message, first_fields[i]);
        add_cell(grid, &text);
    }
    grid_colour(grid, colour_of(message));
    grid_age(grid, age_of(message, "enqueued_at", now));
    grid_size(grid, number_of(message, "payload_bytes"));
    grid_count(grid, number_of(message, "delivery_count"));
    uint64_t finished_at = number_of(message, "finished_at");
    put_holder(&text, json_object_get(message, "holder"), finished_at != 0 ? finished_at : now);
    add_cell(grid, &text);
    put_note(&text, message, now);
    add_cell(grid, &text);
    payload_from_json(&text, message, &error);
    add_cell(grid, &text);
    buffer_free(&text);
}
