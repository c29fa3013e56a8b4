/* What the keys of RabbitMQ's configuration files mean as settings. */
#pragma once

#include "base/bytes.h"
#include "server/settings/setting_values.h"

/* Lays the files over `settings`; of two lines with one key the later holds. The keys that have no
 * effect are appended to `ignored`, with commas. */
bool rabbitmq_conf_apply(struct settings *settings, char *const *paths, size_t path_count,
                         struct buffer *ignored, struct setting_error *error);
