/* Errors in the form that RabbitMQ gives them. */
#include "server/api/request.h"

json_t *error_body(const char *kind, const char *reason) {
    return json_pack("{ss so}", "error", kind, "reason", bytes_to_json(bytes_of(reason)));
}

struct error_form {
    enum amqp_code code;
    enum http_status status;
    const char *kind;
};

static struct error_form form_of(const struct amqp_error *error) {
    static const struct error_form forms[] = {
        {AMQP_ACCESS_REFUSED, STATUS_UNAUTHORIZED, "not_authorised"},
        {AMQP_NOT_FOUND, STATUS_NOT_FOUND, "not_found"},
        {AMQP_RESOURCE_ERROR, STATUS_UNAVAILABLE, "unavailable"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(forms); i++) {
        if (forms[i].code == error->code)
            return forms[i];
    }
    return (struct error_form){error->code, STATUS_BAD_REQUEST, "bad_request"};
}

enum http_status error_status(const struct amqp_error *error) {
    return form_of(error).status;
}

json_t *error_to_json(const struct amqp_error *error) {
    return error_body(form_of(error).kind, error->text);
}
