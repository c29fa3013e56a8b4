/* An error carries the reply that a client gets for it. */
#pragma once

#include <stdbool.h>

enum amqp_code {
    AMQP_REPLY_SUCCESS = 200,
    AMQP_CONTENT_TOO_LARGE = 311,
    AMQP_NO_ROUTE = 312,
    AMQP_NO_CONSUMERS = 313,
    AMQP_CONNECTION_FORCED = 320,
    AMQP_INVALID_PATH = 402,
    AMQP_ACCESS_REFUSED = 403,
    AMQP_NOT_FOUND = 404,
    AMQP_RESOURCE_LOCKED = 405,
    AMQP_PRECONDITION_FAILED = 406,
    AMQP_FRAME_ERROR = 501,
    AMQP_SYNTAX_ERROR = 502,
    AMQP_COMMAND_INVALID = 503,
    AMQP_CHANNEL_ERROR = 504,
    AMQP_UNEXPECTED_FRAME = 505,
    AMQP_RESOURCE_ERROR = 506,
    AMQP_NOT_ALLOWED = 530,
    AMQP_NOT_IMPLEMENTED = 540,
    AMQP_INTERNAL_ERROR = 541,
};

struct amqp_error {
    enum amqp_code code;
    /* Without the code's name: a session sends "NOT_FOUND - " and this, cut to a short string. */
    char text[768];
};

/* Records the reply and returns false. */
bool amqp_fail(struct amqp_error *error, enum amqp_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Such as "NOT_FOUND". */
const char *amqp_code_name(enum amqp_code code);
/* Whether the code closes the connection and not only the channel. */
bool amqp_code_closes_connection(enum amqp_code code);
