/* The web page, as files to be served. */
#pragma once

#include "base/bytes.h"

/* The content is static. False if there is no such file. */
bool web_find_file(struct amqp_bytes name, struct amqp_bytes *content, const char **content_type);
