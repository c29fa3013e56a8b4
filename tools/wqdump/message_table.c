#include "tools/wqdump/message_table.h"

#include <inttypes.h>

#include "base/memory.h"
#include "storage/message_json.h"
#include "tools/common/text.h"
#include "tools/wqdump/reading.h"

enum { PREVIEW_WIDTH = 80 };

struct grid *message_table_new(FILE *stream) {
    static const struct grid_column columns[] = {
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

static void put_holder(struct buffer *out, const struct stored_message *found, uint64_t now) {
    struct holder holder = holder_decode(found->held_by);
    char age[TEXT_SHORT_SIZE];
    put_bytes(out, holder.consumer_tag.size > 0 ? holder.consumer_tag : bytes_of("basic.get"));
    put_bytes(out, bytes_of(" ("));
    put_bytes(out, holder.user);
    put_format(out, "@%.*s) for %s", BYTES_ARGS(holder.peer),
               format_age(time_between(found->held_since, now), age));
}

static void put_note(struct buffer *out, const struct stored_message *found, uint64_t now) {
    char wait[TEXT_SHORT_SIZE];
    const char *reason = stored_message_reason(found);
    bool has_due_time = found->place.subqueue.number == SUBQUEUE_DELAYED;
    if (has_due_time && found->place.due_at > now)
        put_format(out, "%s, due in %s", reason, format_age(found->place.due_at - now, wait));
    else if (has_due_time)
        put_format(out, "%s, due now", reason);
    else if (reason != NULL || found->redelivered)
        put_bytes(out, bytes_of(reason != NULL ? reason : "redelivered"));
    struct death death;
    if (!message_last_death(found->message, &death))
        return;
    put_format(out, "%sdied in ", out->size > 0 ? "; " : "");
    put_bytes(out, death.queue);
    put_bytes(out, bytes_of(": "));
    put_bytes(out, death.reason);
    if (death.count > 1)
        put_format(out, ", %" PRId64 " times", death.count);
}

void message_table_add(struct grid *grid, const struct stored_message *found, uint64_t now) {
    static const enum colour colours[] = {[MESSAGE_READY] = COLOUR_GREEN,
                                          [MESSAGE_UNACKED] = COLOUR_YELLOW,
                                          [MESSAGE_DELAYED] = COLOUR_CYAN,
                                          [MESSAGE_PARKED] = COLOUR_RED};
    const struct message *message = found->message;
    char id[MESSAGE_ID_TEXT_SIZE];
    struct buffer text = {0};
    grid_text(grid, message_id_format(message->id, id));
    grid_text(grid, message_state_name(found->state));
    grid_colour(grid, colours[found->state]);
    grid_age(grid, time_between(message->enqueued_at, now));
    grid_size(grid, message->body.size);
    grid_count(grid, found->deliveries);
    if (found->state == MESSAGE_UNACKED)
        put_holder(&text, found, now);
    grid_bytes(grid, buffer_bytes(&text));
    text.size = 0;
    put_note(&text, found, now);
    grid_bytes(grid, buffer_bytes(&text));
    grid_bytes(grid, message->body);
    buffer_free(&text);
}
