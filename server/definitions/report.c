#include "server/definitions/report.h"

#include <stdarg.h>
#include <stdio.h>

const struct list_form list_forms[LIST_COUNT] = {
    [LIST_USERS] = {"users", "user", "name", .whole_only = true},
    [LIST_VHOSTS] = {"vhosts", "vhost", "name", .whole_only = true},
    [LIST_PERMISSIONS] = {"permissions", "permission of", "user", true, true},
    [LIST_TOPIC_PERMISSIONS] = {"topic_permissions", "topic permission of", "user", true, true},
    [LIST_GLOBAL_PARAMETERS] = {"global_parameters", "global parameter", "name",
                                .whole_only = true},
    [LIST_POLICIES] = {"policies", "policy", "name", .in_vhost = true},
    [LIST_QUEUES] = {"queues", "queue", "name", .in_vhost = true},
    [LIST_EXCHANGES] = {"exchanges", "exchange", "name", .in_vhost = true},
    [LIST_BINDINGS] = {"bindings", "binding from", "source", .in_vhost = true},
    [LIST_PARAMETERS] = {"parameters", "parameter", "name", .in_vhost = true},
};

struct report report_new(void) {
    return (struct report){json_array(), json_array(), json_array()};
}

void report_free(struct report *report) {
    json_decref(report->warnings);
    json_decref(report->unsupported);
    json_decref(report->faults);
}

static struct amqp_bytes name_at(const struct place_in_file *place) {
    return text_in(place->entry, list_forms[place->list].name_key);
}

__attribute__((format(printf, 2, 0))) static json_t *
sentence(const struct place_in_file *place, const char *format, va_list arguments) {
    char cause[1024], vhost[300] = "", text[2048];
    vsnprintf(cause, sizeof cause, format, arguments);
    if (place == NULL)
        return bytes_to_json(bytes_of(cause));
    if (place->vhost.size > 0)
        snprintf(vhost, sizeof vhost, " in vhost '%.*s'", BYTES_ARGS(place->vhost));
    const struct list_form *form = &list_forms[place->list];
    struct amqp_bytes name = name_at(place);
    name.size = name.size < UINT8_MAX ? name.size : UINT8_MAX;
    snprintf(text, sizeof text, "%s[%zu], %s '%.*s'%s: %s", form->key, place->index, form->noun,
             BYTES_ARGS(name), vhost, cause);
    return bytes_to_json(bytes_of(text));
}

/* Takes over `text`, and returns it, what says that the list is cut, or NULL. */
static json_t *within_bounds(const json_t *items, json_t *text) {
    if (json_array_size(items) < REPORT_ITEMS_MAX)
        return text;
    json_decref(text);
    if (json_array_size(items) > REPORT_ITEMS_MAX)
        return NULL;
    return json_sprintf("there are more than these %d", REPORT_ITEMS_MAX);
}

static void add_item(json_t *items, const struct place_in_file *place, bool unsupported,
                     json_t *text) {
    text = within_bounds(items, text);
    if (text == NULL)
        return;
    json_t *item = json_pack("{so sb}", "text", text, "unsupported", unsupported);
    if (place != NULL && json_array_size(items) < REPORT_ITEMS_MAX)
        json_object_update_new(item, json_pack("{ss sI so so}", "list", list_forms[place->list].key,
                                               "index", (json_int_t)place->index, "vhost",
                                               bytes_to_json(place->vhost), "name",
                                               bytes_to_json(name_at(place))));
    json_array_append_new(items, item);
}

void report_warning(struct report *report, const struct place_in_file *place, const char *format,
                    ...) {
    va_list arguments;
    va_start(arguments, format);
    json_t *text = within_bounds(report->warnings, sentence(place, format, arguments));
    va_end(arguments);
    if (text != NULL)
        json_array_append_new(report->warnings, text);
}

void report_unsupported(struct report *report, const struct place_in_file *place,
                        const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_item(report->unsupported, place, true, sentence(place, format, arguments));
    va_end(arguments);
}

void report_fault(struct report *report, const struct place_in_file *place, const char *format,
                  ...) {
    va_list arguments;
    va_start(arguments, format);
    add_item(report->faults, place, false, sentence(place, format, arguments));
    va_end(arguments);
}

const char *report_text(const json_t *item) {
    return json_string_value(json_object_get(item, "text"));
}

static struct buffer key_of(enum list list, struct amqp_bytes vhost, struct amqp_bytes name) {
    struct buffer key = {0};
    put_u8(&key, (uint8_t)list);
    put_long_string(&key, vhost);
    put_bytes(&key, name);
    return key;
}

void name_set_add(json_t *set, enum list list, struct amqp_bytes vhost, struct amqp_bytes name) {
    struct buffer key = key_of(list, vhost, name);
    json_object_setn_new_nocheck(set, (const char *)key.data, key.size, json_true());
    buffer_free(&key);
}

bool name_set_has(const json_t *set, enum list list, struct amqp_bytes vhost,
                  struct amqp_bytes name) {
    struct buffer key = key_of(list, vhost, name);
    bool found = json_object_getn(set, (const char *)key.data, key.size) != NULL;
    buffer_free(&key);
    return found;
}
