/* The stored definitions, as a file that wqd and RabbitMQ load. */
#include "storage/message_json.h"
#include "tools/common/terminal.h"
#include "tools/wqdump/commands.h"
#include "tools/wqdump/reading.h"

static bool add_definition(void *file, const struct definition *definition) {
    definitions_json_add(file, definition);
    return true;
}

bool print_definitions(const struct options *options) {
    struct view *view = reading_begin(options->directory);
    if (view == NULL)
        return false;
    json_t *file = definitions_json_new();
    view_definitions(view, 0, add_definition, file);
    bool whole = reading_end(view, options->directory);
    if (whole)
        print_json(stdout, file, options->json ? JSON_COMPACT : JSON_INDENT(2));
    json_decref(file);
    return whole;
}
