/* What a message must pass before it is published, over AMQP or HTTP. Each fails with 406. */
#pragma once

#include "protocol/error.h"
#include "protocol/properties.h"
#include "server/settings/settings.h"

bool publish_check_sizes(const struct settings *settings, uint64_t body_size,
                         size_t properties_size, struct amqp_error *error);
/* Whether the message has no `user_id`, or that of `user`. Skip it for one who may impersonate. */
bool publish_check_user_id(const struct amqp_properties *properties, struct amqp_bytes user,
                           struct amqp_error *error);
