#include "server/http/form.h"

#include <stdio.h>

bool http_is_form(const char *content_type) {
    static const char type[] = "multipart/form-data";
    return content_type != NULL && strncasecmp(content_type, type, sizeof type - 1) == 0;
}

/* Gives what comes before the first `mark`, and leaves what follows it in `*rest`. */
static bool split_at(struct amqp_bytes *rest, const char *mark, struct amqp_bytes *before) {
    const uint8_t *at = rest->size > 0 ? memmem(rest->data, rest->size, mark, strlen(mark)) : NULL;
    if (at == NULL)
        return false;
    *before = (struct amqp_bytes){rest->data, (size_t)(at - rest->data)};
    *rest = (struct amqp_bytes){at + strlen(mark), rest->size - before->size - strlen(mark)};
    return true;
}

/* .NET writes the name without quotes. */
static bool is_named(struct amqp_bytes headers, const char *name) {
    struct amqp_bytes before;
    if (!split_at(&headers, " name=", &before))
        return false;
    size_t start = bytes_start_with(headers, bytes_of("\"")), end = start;
    while (end < headers.size && strchr("\";\r", headers.data[end]) == NULL)
        end++;
    return bytes_are((struct amqp_bytes){headers.data + start, end - start}, name);
}

bool http_form_part(const char *content_type, struct amqp_bytes body, const char *name,
                    struct amqp_bytes *content) {
    const char *boundary = strcasestr(content_type, "boundary=");
    if (boundary == NULL)
        return false;
    boundary += strlen("boundary=");
    boundary += *boundary == '"';
    char delimiter[80];
    snprintf(delimiter, sizeof delimiter, "\r\n--%.*s", (int)strcspn(boundary, "\";"), boundary);
    struct amqp_bytes headers;
    if (!split_at(&body, delimiter + strlen("\r\n"), &headers))
        return false;
    while (split_at(&body, delimiter, content))
        if (split_at(content, "\r\n\r\n", &headers) && is_named(headers, name))
            return true;
    return false;
}
