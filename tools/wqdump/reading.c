#include "tools/wqdump/reading.h"

#include "base/clock.h"
#include "protocol/table.h"
#include "tools/common/terminal.h"

struct view *reading_begin(const char *directory) {
    struct store_error error;
    struct view *view = view_open(directory, &error);
    if (view == NULL)
        complain("%s", error.text);
    return view;
}

bool reading_end(struct view *view, const char *directory) {
    struct store_error error;
    bool sound = view_fault(view) == NULL ||
                 store_fail(&error, "cannot read the store in %s: %s; see --verify and --salvage",
                            directory, view_fault(view));
    view_close(view);
    if (!sound)
        complain("%s", error.text);
    return sound;
}

uint64_t reading_now(const struct view *view) {
    return clock_wall_ms() + view_clock_offset_ms(view);
}

bool holds_messages(const struct definition *definition) {
    return definition->kind == DEFINITION_QUEUE ||
           (definition->kind == DEFINITION_EXCHANGE &&
            bytes_are(table_text(definition->fields, "type"), "x-delayed-message"));
}
