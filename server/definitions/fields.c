#include "server/definitions/fields.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"

struct amqp_bytes without_byte_order_mark(struct amqp_bytes text) {
    bool has_one = bytes_start_with(text, bytes_of("\xEF\xBB\xBF"));
    return has_one ? (struct amqp_bytes){text.data + 3, text.size - 3} : text;
}

json_t *parse_object(struct amqp_bytes text, struct amqp_error *error) {
    text = without_byte_order_mark(text);
    if (text.size == 0) {
        amqp_fail(error, AMQP_PRECONDITION_FAILED, "not JSON: it is empty");
        return NULL;
    }
    if (text.size >= 2 && (text.data[0] >= 0xFE || text.data[0] == 0 || text.data[1] == 0)) {
        amqp_fail(error, AMQP_PRECONDITION_FAILED, "not UTF-8, perhaps UTF-16: save it as UTF-8");
        return NULL;
    }
    json_error_t fault;
    json_t *object = json_loadb((const char *)text.data, text.size,
                                JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault);
    if (json_is_object(object))
        return object;
    if (object != NULL)
        amqp_fail(error, AMQP_PRECONDITION_FAILED, "not a JSON object");
    else if (memchr(text.data, '\n', text.size) == NULL)
        amqp_fail(error, AMQP_PRECONDITION_FAILED, "not JSON at column %d: %s", fault.column,
                  fault.text);
    else
        amqp_fail(error, AMQP_PRECONDITION_FAILED, "not JSON at line %d, column %d: %s", fault.line,
                  fault.column, fault.text);
    json_decref(object);
    return NULL;
}

bool parse_integer(const char *text, int64_t *number) {
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return errno == 0 && end != text && *end == '\0';
}

static json_t *field(const struct fields *fields, const char *key) {
    json_t *value = fields->failed ? NULL : json_object_get(fields->object, key);
    return json_is_null(value) ? NULL : value;
}

bool field_is_set(const struct fields *fields, const char *key) {
    return field(fields, key) != NULL;
}

void field_refuse(struct fields *fields, const char *key, const char *what) {
    if (!fields->failed)
        amqp_fail(fields->error, AMQP_PRECONDITION_FAILED, "'%s' must be %s", key, what);
    fields->failed = true;
}

void field_require(struct fields *fields, const char *key) {
    if (!field_is_set(fields, key))
        field_refuse(fields, key, "given");
}

struct amqp_bytes field_text(struct fields *fields, const char *key) {
    const json_t *value = field(fields, key);
    if (value != NULL && !json_is_string(value))
        field_refuse(fields, key, "a string");
    return bytes_of_json(value);
}

struct amqp_bytes field_name(struct fields *fields, const char *key) {
    struct amqp_bytes name = field_text(fields, key);
    if (name.size <= UINT8_MAX)
        return name;
    field_refuse(fields, key, "at most 255 bytes long");
    return (struct amqp_bytes){0};
}

bool field_flag(struct fields *fields, const char *key, bool absent) {
    const json_t *value = field(fields, key);
    if (json_is_true(value) || bytes_are(bytes_of_json(value), "true"))
        return true;
    if (json_is_false(value) || bytes_are(bytes_of_json(value), "false"))
        return false;
    if (value != NULL)
        field_refuse(fields, key, "true or false");
    return absent;
}

int64_t field_integer(struct fields *fields, const char *key, int64_t absent) {
    const json_t *value = field(fields, key);
    int64_t number;
    if (json_is_integer(value))
        return json_integer_value(value);
    if (json_is_string(value) && parse_integer(json_string_value(value), &number))
        return number;
    if (value != NULL)
        field_refuse(fields, key, "a whole number");
    return absent;
}

uint64_t field_count(struct fields *fields, const char *key, uint64_t absent) {
    if (!field_is_set(fields, key))
        return absent;
    int64_t number = field_integer(fields, key, 0);
    if (number < 0)
        field_refuse(fields, key, "0 or more");
    return fields->failed ? absent : (uint64_t)number;
}

struct amqp_bytes field_table(struct fields *fields, const char *key) {
    const json_t *value = field(fields, key);
    /* Erlang writes an empty table as an empty list. */
    if (value == NULL || (json_is_array(value) && json_array_size(value) == 0))
        return (struct amqp_bytes){0};
    struct buffer table = {0};
    if (!json_is_object(value))
        field_refuse(fields, key, "an object");
    else if (!table_from_json(&table, value, fields->error) ||
             !table_check(buffer_bytes(&table), fields->depth_max, fields->error))
        fields->failed = true;
    return pool_keep_buffer(fields->pool, table);
}

static void put_tag(struct buffer *tags, const char *tag, size_t size) {
    for (; size > 0 && *tag == ' '; size--)
        tag++;
    while (size > 0 && tag[size - 1] == ' ')
        size--;
    if (size > 0)
        put_value(tags, (struct amqp_value){'S', {(const uint8_t *)tag, size}});
}

struct amqp_bytes field_tags(struct fields *fields, const char *key) {
    const json_t *value = field(fields, key);
    struct buffer tags = {0};
    bool well_formed = value == NULL || json_is_string(value) || json_is_array(value);
    for (const char *tag = json_string_value(value); tag != NULL && *tag != '\0';) {
        size_t size = strcspn(tag, ",");
        put_tag(&tags, tag, size);
        tag += size + (tag[size] == ',');
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *tag = json_array_get(value, i);
        well_formed = well_formed && json_is_string(tag);
        put_tag(&tags, json_string_value(tag), json_string_length(tag));
    }
    if (!well_formed)
        field_refuse(fields, key, "a list of strings, or one string with commas");
    return pool_keep_buffer(fields->pool, tags);
}
