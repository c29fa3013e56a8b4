/* Uploads from a form, as multipart/form-data. */
#pragma once

#include "base/bytes.h"

/* `content_type` may be NULL. */
bool http_is_form(const char *content_type);
/* Finds the content of the part with that name, which lies in `body`. */
bool http_form_part(const char *content_type, struct amqp_bytes body, const char *name,
                    struct amqp_bytes *content);
