/* What wqctl reads from a file or from standard input. */
#pragma once

#include "base/bytes.h"

/* Appends the whole of `path`, or of standard input for NULL or "-". Complains if it cannot. */
bool input_read(const char *path, struct buffer *out);
/* Drops the byte-order mark that Windows puts before UTF-8, and complains of that of UTF-16. */
bool input_start_text(struct amqp_bytes *text);
