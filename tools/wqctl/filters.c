#include "tools/wqctl/filters.h"

#include <stdio.h>
#include <time.h>

#include "base/time_text.h"
#include "tools/wqctl/field.h"

#define TIME_OPTIONS (OPTION(SINCE) | OPTION(UNTIL))

struct date_text date_for_broker(const char *typed) {
    struct date_text date = {0};
    uint64_t milliseconds;
    struct tm time;
    if (date_parse(typed, &milliseconds) &&
        gmtime_r(&(time_t){(time_t)(milliseconds / 1000)}, &time) != NULL) {
        size_t size = strftime(date.text, sizeof date.text, "%Y-%m-%dT%H:%M:%S", &time);
        snprintf(date.text + size, sizeof date.text - size, ".%03dZ", (int)(milliseconds % 1000));
    }
    return date;
}

bool call_has_filter(const struct call *call) {
    for (size_t i = 0; i < call->option_count; i++)
        if (options_have(FILTER_OPTIONS, call->options[i].id))
            return true;
    return false;
}

bool call_names_only_a_delaying_exchange(const struct call *call) {
    struct request queue = request_new(call, "GET", "queues/$V/$1");
    struct request exchange = request_new(call, "GET", "exchanges/$V/$1");
    queue.exchange.is_quiet = exchange.exchange.is_quiet = true;
    bool delays = !request_send(&queue) && queue.exchange.status == HTTP_NOT_FOUND &&
                  request_send(&exchange) &&
                  strcmp(field_text(exchange.reply, "type"), "x-delayed-message") == 0;
    request_free(&queue);
    request_free(&exchange);
    return delays;
}

const char *call_message_name(const struct call *call) {
    for (size_t i = 0; i < call->option_count; i++) {
        const struct given_option *given = &call->options[i];
        if (given->id == OPT_ID ||
            (given->id == OPT_PROPERTY &&
             bytes_start_with(bytes_of(given->text), bytes_of("message_id="))))
            return given->text;
    }
    return NULL;
}

void request_add_filters(struct request *request) {
    request_add_options(request, FILTER_OPTIONS & ~TIME_OPTIONS);
    for (size_t i = 0; i < request->call->option_count; i++) {
        const struct given_option *given = &request->call->options[i];
        if (!options_have(TIME_OPTIONS, given->id))
            continue;
        struct date_text date = date_for_broker(given->text);
        request_add_parameter(request, option_specs[given->id].name,
                              *date.text != '\0' ? date.text : given->text);
    }
}
