#include <stdlib.h>

#include "tools/common/terminal.h"
#include "tools/wqctl/field.h"
#include "tools/wqctl/input.h"
#include "tools/wqctl/request.h"

static void tell_each(const json_t *entries, const char *prefix) {
    for (size_t i = 0; i < json_array_size(entries); i++)
        complain("%s%s", prefix, field_text(json_array_get(entries, i), "text"));
}

static int export_definitions(const struct call *call) {
    struct request request = request_new(call, "GET", "definitions$A");
    request_add_options(&request, OPTION(FOR_RABBITMQ));
    bool exported = request_send(&request);
    if (exported && call_has(call, OPT_FOR_RABBITMQ) && field(request.reply, "left_out") == NULL &&
        strcmp(field_text(request.reply, "product_name"), "wqd") == 0) {
        complain("this broker is too old for --for-rabbitmq");
        exported = false;
    }
    if (exported) {
        tell_each(field(request.reply, "left_out"), "");
        json_object_del(request.reply, "left_out");
        print_json(stdout, request.reply, JSON_INDENT(2));
    }
    request_free(&request);
    return exported ? EXIT_SUCCESS : EXIT_FAILURE;
}

static bool load(const struct call *call, struct amqp_bytes text) {
    struct request request = request_new(call, "POST", "definitions$A");
    request_add_options(&request, OPTION(DRY_RUN) | OPTION(SKIP_UNSUPPORTED));
    request.exchange.body = text;
    bool loaded = request_send(&request);
    request_show_warnings(&request);
    tell_each(field(request.reply, "skipped"), "skipped ");
    /* Faults are listed first, and no option helps with those. */
    if (json_is_true(field(json_array_get(field(request.reply, "refusals"), 0), "unsupported")))
        complain("nothing was loaded; --skip-unsupported loads the rest");
    request_free(&request);
    return loaded;
}

static int import_definitions(const struct call *call) {
    if (call_has(call, OPT_DRY_RUN) && !request_can_try_definitions(call)) {
        complain("this broker cannot try definitions without loading them");
        return EXIT_FAILURE;
    }
    struct buffer file = {0};
    bool complete = input_read(call->arguments[0], &file);
    struct amqp_bytes text = buffer_bytes(&file);
    bool loaded = complete && input_start_text(&text) && load(call, text);
    buffer_free(&file);
    return loaded ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command definitions_commands[] = {
    {"definitions export", "", "Print everything but the messages, in RabbitMQ's format",
     .options = OPTION(VHOST) | OPTION(FOR_RABBITMQ), .run = export_definitions},
    {"definitions import", "[FILE]",
     "Load such a file or standard input, once all of it is checked",
     .options = OPTION(VHOST) | OPTION(DRY_RUN) | OPTION(SKIP_UNSUPPORTED),
     .run = import_definitions},
    {0},
};
