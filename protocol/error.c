#include "protocol/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"

static const struct {
    enum amqp_code code;
    const char *name;
} names[] = {
    {AMQP_REPLY_SUCCESS, "REPLY_SUCCESS"},
    {AMQP_CONTENT_TOO_LARGE, "CONTENT_TOO_LARGE"},
    {AMQP_NO_ROUTE, "NO_ROUTE"},
    {AMQP_NO_CONSUMERS, "NO_CONSUMERS"},
    {AMQP_CONNECTION_FORCED, "CONNECTION_FORCED"},
    {AMQP_INVALID_PATH, "INVALID_PATH"},
    {AMQP_ACCESS_REFUSED, "ACCESS_REFUSED"},
    {AMQP_NOT_FOUND, "NOT_FOUND"},
    {AMQP_RESOURCE_LOCKED, "RESOURCE_LOCKED"},
    {AMQP_PRECONDITION_FAILED, "PRECONDITION_FAILED"},
    {AMQP_FRAME_ERROR, "FRAME_ERROR"},
    {AMQP_SYNTAX_ERROR, "SYNTAX_ERROR"},
    {AMQP_COMMAND_INVALID, "COMMAND_INVALID"},
    {AMQP_CHANNEL_ERROR, "CHANNEL_ERROR"},
    {AMQP_UNEXPECTED_FRAME, "UNEXPECTED_FRAME"},
    {AMQP_RESOURCE_ERROR, "RESOURCE_ERROR"},
    {AMQP_NOT_ALLOWED, "NOT_ALLOWED"},
    {AMQP_NOT_IMPLEMENTED, "NOT_IMPLEMENTED"},
};

bool amqp_fail(struct amqp_error *error, enum amqp_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    error->code = code;
    return false;
}

const char *amqp_code_name(enum amqp_code code) {
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        if (names[i].code == code)
            return names[i].name;
    }
    return "INTERNAL_ERROR";
}

bool amqp_code_closes_connection(enum amqp_code code) {
    return code >= AMQP_FRAME_ERROR || code == AMQP_CONNECTION_FORCED || code == AMQP_INVALID_PATH;
}
