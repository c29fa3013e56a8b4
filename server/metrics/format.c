#include "server/metrics/format.h"

#include "protocol/json.h"

void write_family(struct evbuffer *out, const struct family *family) {
    size_t length = strlen(family->name);
    bool counts_up = length > 6 && strcmp(family->name + length - 6, "_total") == 0;
    evbuffer_add_printf(out, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help,
                        family->name, counts_up ? "counter" : "gauge");
}

void write_sample(struct evbuffer *out, const char *name, const char *labels, double value) {
    evbuffer_add_printf(out, "%s%s %.15g\n", name, labels, value);
}

void put_label(struct buffer *labels, const char *name, struct amqp_bytes value) {
    put_u8(labels, labels->size == 0 ? '{' : ',');
    put_bytes(labels, bytes_of(name));
    put_bytes(labels, bytes_of("=\""));
    /* A label must be UTF-8, and here it cannot hold a NUL. */
    json_t *valid = value.size > 0 && memchr(value.data, '\0', value.size) != NULL
                        ? bytes_to_base64_json(EXACT_BYTES, value)
                        : bytes_to_json(value);
    for (const char *next = json_string_value(valid); *next != '\0'; next++) {
        if (*next == '\\' || *next == '"' || *next == '\n')
            put_u8(labels, '\\');
        put_u8(labels, *next == '\n' ? 'n' : (uint8_t)*next);
    }
    json_decref(valid);
    put_u8(labels, '"');
}

const char *finish_labels(struct pool *pool, struct buffer labels) {
    put_u8(&labels, '}');
    put_u8(&labels, '\0');
    return pool_keep(pool, labels.data);
}
