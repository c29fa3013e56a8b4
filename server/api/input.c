/* What a request says. */
#include "server/api/request.h"

struct amqp_bytes request_variable(const struct request *request, const char *name) {
    return http_target_variable(request->target, request->pattern, name);
}

struct amqp_bytes request_exchange_variable(const struct request *request, const char *name) {
    struct amqp_bytes part = request_variable(request, name);
    return bytes_are(part, "amq.default") ? (struct amqp_bytes){part.data, 0} : part;
}

const char *request_header(const struct request *request, const char *name) {
    return http_request_header(request->http, name);
}

const char *request_query(const struct request *request, const char *key) {
    const struct http_parameter *given;
    for (size_t i = 0; (given = http_target_query(request->target, i)) != NULL; i++) {
        if (strcmp(given->key, key) == 0)
            return given->value;
    }
    return NULL;
}

bool request_flag(const struct request *request, const char *key) {
    const char *value = request_query(request, key);
    return value != NULL && strcasecmp(value, "true") == 0;
}

bool request_number(struct request *request, const char *key, uint64_t *number) {
    const char *value = request_query(request, key);
    int64_t parsed;
    if (value == NULL)
        return true;
    if (!parse_integer(value, &parsed) || parsed < 0)
        return request_refuse(request, "'%s' must be a whole number, 0 or more", key);
    *number = (uint64_t)parsed;
    return true;
}

struct amqp_bytes request_body_bytes(const struct request *request) {
    return http_request_body(request->http);
}

const char *request_peer(const struct request *request) {
    if (request->forwarded_peer != NULL)
        return request->forwarded_peer;
    return request->listener == VIA_LOCAL_SOCKET ? LOCAL_SOCKET_NAME
                                                 : http_request_peer(request->http);
}

struct topology *request_topology(const struct request *request) {
    return broker_topology(request->broker);
}
