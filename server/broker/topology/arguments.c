/* What queue and exchange arguments have in common: showing them, and comparing them. */
#include "server/broker/topology/arguments.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define INEQUIVALENT "inequivalent arg '%s' for " RESOURCE_FORMAT ": received "

bool text_to_integer(struct amqp_bytes text, int64_t *number) {
    struct value_text copy = value_show((struct amqp_value){'S', text});
    char *end = NULL;
    *number = strtoll(copy.text, &end, 10);
    return text.size > 0 && (size_t)(end - copy.text) == text.size;
}

uint64_t positive_number(struct amqp_bytes table, const char *name) {
    struct amqp_value value;
    struct amqp_bytes text;
    int64_t number = 0;
    bool is_number = table_find(table, name, &value) &&
                     (value_to_integer(value, &number) ||
                      (value_to_text(value, &text) && text_to_integer(text, &number)));
    return is_number && number > 0 ? (uint64_t)number : 0;
}

bool text_to_double(struct amqp_bytes text, double *number) {
    struct value_text copy = value_show((struct amqp_value){'S', text});
    char *end = NULL;
    *number = strtod(copy.text, &end);
    return text.size > 0 && (size_t)(end - copy.text) == text.size;
}

struct value_text value_show(struct amqp_value value) {
    struct value_text shown;
    struct amqp_bytes text;
    int64_t integer;
    double real;
    bool flag;
    if (value_to_text(value, &text))
        snprintf(shown.text, sizeof shown.text, "%.*s", BYTES_ARGS(text));
    else if (value_to_integer(value, &integer))
        snprintf(shown.text, sizeof shown.text, "%" PRId64, integer);
    else if (value_to_double(value, &real)) {
        size_t size = (size_t)snprintf(shown.text, sizeof shown.text, "%.15g", real);
        if (strspn(shown.text, "-0123456789") == size)
            memcpy(shown.text + size, ".0", sizeof ".0");
    } else if (value_to_bool(value, &flag))
        snprintf(shown.text, sizeof shown.text, "%s", flag ? "true" : "false");
    else
        snprintf(shown.text, sizeof shown.text, "%s",
                 value.type == 'V' ? "undefined" : value_type_name(value));
    return shown;
}

bool arguments_check_size(struct resource resource, struct amqp_bytes arguments,
                          struct amqp_error *error) {
    if (arguments.size <= ARGUMENTS_SIZE_MAX)
        return true;
    return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                     "the arguments for " RESOURCE_FORMAT " exceed the limit of %d bytes",
                     RESOURCE_ARGS(resource), ARGUMENTS_SIZE_MAX);
}

bool argument_check_exchange_name(struct resource resource, struct amqp_bytes arguments,
                                  const char *name, struct amqp_error *error) {
    struct amqp_value value;
    if (!table_find(arguments, name, &value) || value.type == 'S')
        return true;
    return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                     "invalid type '%s' for arg '%s' in " RESOURCE_FORMAT, value_type_name(value),
                     name, RESOURCE_ARGS(resource));
}

bool fail_invalid_argument(struct resource resource, const char *name, const char *reason,
                           struct amqp_error *error) {
    return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                     "invalid arg '%s' for " RESOURCE_FORMAT ": %s", name, RESOURCE_ARGS(resource),
                     reason);
}

static bool fail_different(struct resource resource, const char *name, struct amqp_bytes received,
                           struct amqp_bytes current, struct amqp_error *error) {
    return amqp_fail(error, AMQP_PRECONDITION_FAILED, INEQUIVALENT "'%.*s' but current is '%.*s'",
                     name, RESOURCE_ARGS(resource), BYTES_ARGS(received), BYTES_ARGS(current));
}

bool equivalent_text(struct resource resource, const char *name, struct amqp_bytes received,
                     struct amqp_bytes current, struct amqp_error *error) {
    return bytes_equal(received, current) ||
           fail_different(resource, name, received, current, error);
}

bool equivalent_flag(struct resource resource, const char *name, bool received, bool current,
                     struct amqp_error *error) {
    return equivalent_text(resource, name, bytes_of(received ? "true" : "false"),
                           bytes_of(current ? "true" : "false"), error);
}

bool equivalent_argument(struct resource resource, const char *name, struct amqp_bytes received,
                         struct amqp_bytes current, struct amqp_error *error) {
    struct amqp_value theirs, ours;
    bool is_received = table_find(received, name, &theirs);
    bool is_current = table_find(current, name, &ours);
    if (is_received && is_current) {
        if (value_equivalent(theirs, ours))
            return true;
        struct value_text their_text = value_show(theirs), our_text = value_show(ours);
        return fail_different(resource, name, bytes_of(their_text.text), bytes_of(our_text.text),
                              error);
    }
    if (!is_received && !is_current)
        return true;
    struct amqp_value only = is_received ? theirs : ours;
    struct value_text shown = value_show(only);
    return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                     INEQUIVALENT "%sthe value '%s' of type '%s'%s", name, RESOURCE_ARGS(resource),
                     is_received ? "" : "none but current is ", shown.text, value_type_name(only),
                     is_received ? " but current is none" : "");
}
