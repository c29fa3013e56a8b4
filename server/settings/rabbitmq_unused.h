/* The keys of rabbitmq.conf that give wqd no setting. */
#pragma once

#include "base/bytes.h"
#include "server/settings/rabbitmq_file.h"

/* Goes through the lines that are not `used`. Fails at one that is unknown or unsafe to ignore, and
 * appends the keys of the others to `ignored`, with commas. */
bool rabbitmq_check_unused(const struct rabbitmq_lines *lines, struct buffer *ignored,
                           struct setting_error *error);
