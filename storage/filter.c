#include "storage/filter.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/time_text.h"
#include "protocol/json.h"
#include "protocol/properties.h"
#include "storage/finish.h"
#include "storage/group_key.h"
#include "storage/json_field.h"

enum { NUMBER_TEXT_SIZE = 64 };

static bool check_outcomes(const struct filter *filter, struct store_error *error) {
    return filter->outcomes == 0 || filter->states == 1U << MESSAGE_FINISHED ||
           store_fail(error,
                      "only finished messages have an outcome, so no other state can be given");
}

static bool add_state(struct filter *filter, const char *value, struct store_error *error) {
    for (const char *rest = value;; rest++) {
        struct amqp_bytes word = {(const uint8_t *)rest, strcspn(rest, ",")};
        enum message_state state = MESSAGE_READY;
        while (state <= MESSAGE_FINISHED && !bytes_are(word, message_state_name(state)))
            state++;
        if (state > MESSAGE_FINISHED)
            return store_fail(error,
                              "the state '%.*s' is not ready, unacked, delayed, parked or finished",
                              BYTES_ARGS(word));
        filter->states |= 1U << state;
        rest += word.size;
        if (*rest == '\0')
            return check_outcomes(filter, error);
    }
}

static bool add_outcome(struct filter *filter, const char *value, struct store_error *error) {
    filter->states |= 1U << MESSAGE_FINISHED;
    for (const char *rest = value;; rest++) {
        struct amqp_bytes word = {(const uint8_t *)rest, strcspn(rest, ",")};
        enum finish_outcome outcome = FINISH_ACKED;
        while (outcome < FINISH_COUNT && !bytes_are(word, finish_outcome_name(outcome)))
            outcome++;
        if (outcome == FINISH_COUNT)
            return store_fail(error,
                              "the outcome '%.*s' is not acked, rejected, expired, dropped, "
                              "delivery_limit, purged, removed or moved",
                              BYTES_ARGS(word));
        filter->outcomes |= 1U << outcome;
        rest += word.size;
        if (*rest == '\0')
            return check_outcomes(filter, error);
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

static bool add_group(struct filter *filter, const char *value, struct store_error *error) {
    if (!group_id_is_none(filter->group))
        return store_fail(error, "only one group can be given");
    struct buffer key = {0};
    if (put_from_exact_text(&key, bytes_of(value)))
        filter->group = group_id_of(buffer_bytes(&key));
    buffer_free(&key);
    return !group_id_is_none(filter->group) || store_fail(error, "'%s' is no group's key", value);
}

static bool add_pair(struct filter_pairs *pairs, const char *what, const char *value,
                     struct store_error *error) {
    const char *equals = strchr(value, '=');
    if (equals == NULL)
        return store_fail(error, "the %s '%s' is not of the form NAME=VALUE", what, value);
    if (pairs->count == FILTER_PAIRS_MAX)
        return store_fail(error, "at most %d %s filters can be given", FILTER_PAIRS_MAX, what);
    pairs->items[pairs->count++] = (struct filter_pair){
        {(const uint8_t *)value, (size_t)(equals - value)}, bytes_of(equals + 1)};
    return true;
}

static bool add_header(struct filter *filter, const char *value, struct store_error *error) {
    return add_pair(&filter->headers, "header", value, error);
}

static bool add_property(struct filter *filter, const char *value, struct store_error *error) {
    if (!add_pair(&filter->properties, "property", value, error))
        return false;
    struct amqp_bytes name = filter->properties.items[filter->properties.count - 1].name;
    return (property_named(name) & ~(unsigned)AMQP_HEADERS) != 0 ||
           store_fail(error, "'%.*s' is no property, as message_id, correlation_id and type are",
                      BYTES_ARGS(name));
}

static bool add_field(struct filter *filter, const char *value, struct store_error *error) {
    return add_pair(&filter->fields, "field", value, error);
}

static bool add_time(struct filter_time *time, const char *value, struct store_error *error) {
    if (time->is_given)
        return store_fail(error, "since and until can each be given only once");
    time->is_given = true;
    time->is_ago = duration_parse(value, &time->milliseconds);
    return time->is_ago || date_parse(value, &time->milliseconds) ||
           store_fail(error,
                      "'%s' is neither a time ago, such as 2h, nor a date, such as "
                      "2026-03-01T14:30",
                      value);
}

static bool add_since(struct filter *filter, const char *value, struct store_error *error) {
    return add_time(&filter->since, value, error);
}

static bool add_until(struct filter *filter, const char *value, struct store_error *error) {
    return add_time(&filter->until, value, error);
}

bool filter_add(struct filter *filter, const char *part, const char *value,
                struct store_error *error) {
    static const struct {
        const char *name;
        bool (*add)(struct filter *filter, const char *value, struct store_error *error);
    } parts[] = {
        {"state", add_state},     {"id", add_id},       {"grep", add_text},
        {"header", add_header},   {"field", add_field}, {"property", add_property},
        {"since", add_since},     {"until", add_until}, {"group", add_group},
        {"outcome", add_outcome},
    };
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++)
        if (strcmp(parts[i].name, part) == 0)
            return parts[i].add(filter, value, error);
    return store_fail(error, "there is no filter '%s'", part);
}

static void fix_time(struct filter_time *time, uint64_t now) {
    if (time->is_ago)
        time->milliseconds = now - min_u64(time->milliseconds, now);
    time->is_ago = false;
}

void filter_set_now(struct filter *filter, uint64_t now) {
    fix_time(&filter->since, now);
    fix_time(&filter->until, now);
}

static void each_pair_text(struct filter_pairs *pairs, void (*visit)(struct amqp_bytes *text)) {
    for (size_t i = 0; i < pairs->count; i++) {
        visit(&pairs->items[i].name);
        visit(&pairs->items[i].value);
    }
}

void filter_each_text(struct filter *filter, void (*visit)(struct amqp_bytes *text)) {
    visit(&filter->text);
    each_pair_text(&filter->headers, visit);
    each_pair_text(&filter->properties, visit);
    each_pair_text(&filter->fields, visit);
}

bool filter_is_empty(const struct filter *filter) {
    return filter->states == 0 && filter->id_count == 0 && group_id_is_none(filter->group) &&
           filter->text.size == 0 && filter->headers.count == 0 && filter->properties.count == 0 &&
           filter->fields.count == 0 && !filter->since.is_given && !filter->until.is_given;
}

struct amqp_bytes filter_property(const struct filter *filter, const char *name) {
    for (size_t i = 0; i < filter->properties.count; i++)
        if (bytes_are(filter->properties.items[i].name, name))
            return filter->properties.items[i].value;
    return (struct amqp_bytes){0};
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

typedef bool value_finder(struct amqp_bytes encoded, struct amqp_bytes name,
                          struct amqp_value *value);

static bool pairs_match(const struct filter_pairs *pairs, value_finder *find,
                        struct amqp_bytes encoded) {
    for (size_t i = 0; i < pairs->count; i++) {
        struct amqp_value value;
        if (!find(encoded, pairs->items[i].name, &value) ||
            !value_matches(value, pairs->items[i].value))
            return false;
    }
    return true;
}

static bool fields_match(const struct filter_pairs *fields, struct amqp_bytes body) {
    json_t *json = json_body_parse(body);
    bool matches = json != NULL;
    for (size_t i = 0; matches && i < fields->count; i++)
        matches = json_field_matches(json, fields->items[i].name,
                                     (const char *)fields->items[i].value.data);
    json_decref(json);
    return matches;
}

static uint64_t time_of(const struct stored_message *found) {
    struct finish finish;
    return finish_decode(found->finish, &finish) ? finish.at : found->message->enqueued_at;
}

static bool state_matches(const struct filter *filter, const struct stored_message *found) {
    struct finish finish;
    if (filter->outcomes != 0)
        return finish_decode(found->finish, &finish) && filter->outcomes & 1U << finish.outcome;
    return filter->states != 0 ? filter->states & 1U << found->state
                               : found->state != MESSAGE_FINISHED;
}

static bool time_matches(const struct filter *filter, uint64_t time) {
    return time >= filter->since.milliseconds &&
           (!filter->until.is_given || time < filter->until.milliseconds);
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
    return message != NULL && state_matches(filter, found) &&
           (group_id_is_none(filter->group) ||
            group_id_compare(filter->group, found->terms.group) == 0) &&
           id_matches(filter, message->id) && time_matches(filter, time_of(found)) &&
           pairs_match(&filter->properties, properties_find, message->properties) &&
           pairs_match(&filter->headers, table_find_bytes,
                       properties_headers(message->properties)) &&
           (filter->text.size == 0 || contains(message->body, filter->text)) &&
           (filter->fields.count == 0 || fields_match(&filter->fields, message->body));
}
