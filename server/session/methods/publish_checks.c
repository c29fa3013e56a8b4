#include "server/session/methods/publish_checks.h"

#include <inttypes.h>

bool publish_check_sizes(const struct settings *settings, uint64_t body_size,
                         size_t properties_size, struct amqp_error *error) {
    if (body_size > settings->max_message_size)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                         "message size %" PRIu64 " is larger than configured max size %" PRIu64,
                         body_size, settings->max_message_size);
    if (properties_size > settings->max_header_size)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                         "properties of %zu bytes are larger than max-header-size (%u)",
                         properties_size, settings->max_header_size);
    return true;
}

bool publish_check_user_id(const struct amqp_properties *properties, struct amqp_bytes user,
                           struct amqp_error *error) {
    return (properties->present & AMQP_USER_ID) == 0 || bytes_equal(properties->user_id, user) ||
           amqp_fail(error, AMQP_PRECONDITION_FAILED,
                     "user_id property set to '%.*s' but authenticated user was '%.*s'",
                     BYTES_ARGS(properties->user_id), BYTES_ARGS(user));
}
