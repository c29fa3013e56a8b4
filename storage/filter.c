#include "storage/filter.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "protocol/properties.h"
#include "protocol/table.h"

enum { NUMBER_TEXT_SIZE = 64 };

static bool add_state(struct filter *filter, const char *value, struct store_error *error) {
    for (const char *rest = value;; rest++) {
        struct amqp_bytes word = {(const uint8_t *)rest, strcspn(rest, ",")};
        enum message_state state = MESSAGE_READY;
        while (state <= MESSAGE_PARKED && !bytes_are(word, message_state_name(state)))
            state++;
        if (state > MESSAGE_PARKED)
            return store_fail(error, "the state '%.*s' is not ready, unacked, delayed or parked",
                              BYTES_ARGS(word));
        filter->states |= 1U << state;
        rest += word.size;
        if (*rest == '\0')
            return true;
    }
}

static bool add_id(struct filter *filter, const char *value, struct store_error *error) {
    if (filter->id_count > 0)
        return store_fail(error, "only one id can be given, or one list of them with commas");
    for (const char *rest = value; filter->id_count < FILTER_IDS_MAX; rest++) {
        char word[MESSAGE_ID_TEXT_SIZE];
        int size = (int)strcspn(rest, ",");
        uint64_t *id = &filter->ids[filter->id_count++];
        if (snprintf(word, sizeof word, "%.*s", size, rest) >= (int)sizeof word ||
            !message_id_parse(word, id) || *id == 0)
            return store_fail(error, "'%.*s' is not a message's id, such as 3-1042", size, rest);
        rest += size;
        if (*rest == '\0')
            return true;
    }
    return store_fail(error, "at most %d ids can be given", FILTER_IDS_MAX);
}

/* An empty text is most often an unset shell variable, and would pick every message. */
static bool add_text(struct filter *filter, const char *value, struct store_error *error) {
    if (filter->text.size > 0)
        return store_fail(error, "only one text can be searched for");
    filter->text = bytes_of(value);
    return filter->text.size > 0 || store_fail(error, "the text to search for is empty");
}

static bool add_header(struct filter *filter, const char *value, struct store_error *error) {
    const char *equals = strchr(value, '=');
    if (equals == NULL)
        return store_fail(error, "the header '%s' is not of the form NAME=VALUE", value);
    if (filter->header_count == FILTER_HEADERS_MAX)
        return store_fail(error, "at most %d headers can be given", FILTER_HEADERS_MAX);
    filter->headers[filter->header_count].name =
        (struct amqp_bytes){(const uint8_t *)value, (size_t)(equals - value)};
    filter->headers[filter->header_count++].value = bytes_of(equals + 1);
    return true;
}

bool filter_add(struct filter *filter, const char *part, const char *value,
                struct store_error *error) {
    static const struct {
        const char *name;
        bool (*add)(struct filter *filter, const char *value, struct store_error *error);
    } parts[] = {{"state", add_state}, {"id", add_id}, {"grep", add_text}, {"header", add_header}};
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++)
        if (strcmp(parts[i].name, part) == 0)
            return parts[i].add(filter, value, error);
    return store_fail(error, "there is no filter '%s'", part);
}

bool filter_is_empty(const struct filter *filter) {
    return filter->states == 0 && filter->id_count == 0 && filter->text.size == 0 &&
           filter->header_count == 0;
}

static bool number_matches(struct amqp_value value, struct amqp_bytes typed) {
    char text[NUMBER_TEXT_SIZE];
    if (value.type == 'T') {
        struct cursor cursor = cursor_over(value.bytes);
        snprintf(text, sizeof text, "%" PRIu64, take_u64(&cursor));
        return bytes_are(typed, text);
    }
    if (typed.size == 0 || typed.size >= sizeof text)
        return false;
    snprintf(text, sizeof text, "%.*s", BYTES_ARGS(typed));
    char *end;
    int64_t integer;
    double real;
    errno = 0;
    if (value_to_integer(value, &integer))
        return strtoll(text, &end, 10) == integer && *end == '\0' && errno == 0;
    if (!value_to_double(value, &real))
        return false;
    return (value.type == 'f' ? strtof(text, &end) : strtod(text, &end)) == real && *end == '\0';
}

static bool value_matches(struct amqp_value value, struct amqp_bytes typed) {
    struct amqp_bytes text;
    bool flag;
    if (value_to_text(value, &text))
        return bytes_equal(text, typed);
    if (value.type == 't' && value_to_bool(value, &flag))
        return bytes_are(typed, flag ? "true" : "false");
    if (value.type == 'V')
        return bytes_are(typed, "null");
    return number_matches(value, typed);
}

static bool headers_match(const struct filter *filter, struct amqp_bytes headers) {
    for (size_t i = 0; i < filter->header_count; i++) {
        struct amqp_value value;
        if (!table_find_bytes(headers, filter->headers[i].name, &value) ||
            !value_matches(value, filter->headers[i].value))
            return false;
    }
    return true;
}

static bool contains(struct amqp_bytes body, struct amqp_bytes text) {
    return body.size >= text.size && memmem(body.data, body.size, text.data, text.size) != NULL;
}

static bool id_matches(const struct filter *filter, uint64_t id) {
    for (size_t i = 0; i < filter->id_count; i++)
        if (filter->ids[i] == id)
            return true;
    return filter->id_count == 0;
}

bool filter_matches(const struct filter *filter, const struct stored_message *found) {
    const struct message *message = found->message;
    return message != NULL && (filter->states == 0 || (filter->states & 1U << found->state)) &&
           id_matches(filter, message->id) &&
           (filter->header_count == 0 ||
            headers_match(filter, properties_headers(message->properties))) &&
           (filter->text.size == 0 || contains(message->body, filter->text));
}
