#include "server/net/origin.h"

#include <stdio.h>

static void put_endpoint(struct buffer *out, const struct endpoint *endpoint) {
    put_short_string(out, bytes_of(endpoint->host));
    put_u16(out, endpoint->port);
}

static void take_endpoint(struct cursor *cursor, struct endpoint *endpoint) {
    struct amqp_bytes host = take_short_string(cursor);
    snprintf(endpoint->host, sizeof endpoint->host, "%.*s", BYTES_ARGS(host));
    endpoint->port = take_u16(cursor);
}

void origin_encode(struct buffer *out, const struct session_origin *origin,
                   const struct session_security *security) {
    put_endpoint(out, &origin->peer);
    put_endpoint(out, &origin->local);
    put_u8(out, origin->loopback);
    put_u8(out, security != NULL);
    if (security == NULL)
        return;
    put_short_string(out, bytes_of(security->protocol));
    put_short_string(out, bytes_of(security->cipher));
    put_long_string(out, security->subject);
    put_long_string(out, security->common_name);
}

/* A session keeps these names without copying them. OpenSSL has some dozens in all. */
static const char *lasting(struct amqp_bytes name) {
    static char known[128][64];
    for (size_t i = 0; i < sizeof known / sizeof *known && name.size < sizeof *known; i++) {
        if (known[i][0] == '\0')
            snprintf(known[i], sizeof known[i], "%.*s", BYTES_ARGS(name));
        if (bytes_are(name, known[i]))
            return known[i];
    }
    return "unknown";
}

bool origin_decode(struct amqp_bytes bytes, struct session_origin *origin,
                   struct session_security *security) {
    struct cursor cursor = cursor_over(bytes);
    *security = (struct session_security){0};
    take_endpoint(&cursor, &origin->peer);
    take_endpoint(&cursor, &origin->local);
    origin->loopback = take_u8(&cursor) == 1;
    if (take_u8(&cursor) != 0) {
        security->protocol = lasting(take_short_string(&cursor));
        security->cipher = lasting(take_short_string(&cursor));
        security->subject = take_long_string(&cursor);
        security->common_name = take_long_string(&cursor);
    }
    return !cursor.overrun;
}
