#include "tools/wqctl/filters.h"

#include <stdio.h>
#include <time.h>

#include "base/time_text.h"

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
