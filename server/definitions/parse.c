/* Jansson either refuses a repeated key or keeps the last. So each repeat is given a mark that
 * makes it another key, the text is parsed anew, and the marked keys are dropped. */
#include "server/definitions/parse.h"

#include "server/definitions/fields.h"

enum { MARK = 0x7F, REPEATS_MAX = 100, REPARSED_BYTES_MAX = 16 * 1024 * 1024 };

// NOLINTNEXTLINE(misc-no-recursion): Jansson bounds the depth
static void drop_marked(json_t *json) {
    const char *key;
    void *next;
    json_t *value;
    json_object_foreach_safe (json, next, key, value) {
        if (*key != '\0' && key[strlen(key) - 1] == MARK)
            json_object_del(json, key);
        else
            drop_marked(value);
    }
    for (size_t i = 0; i < json_array_size(json); i++)
        drop_marked(json_array_get(json, i));
}

json_t *definitions_parse(struct amqp_bytes text, struct report *report, struct amqp_error *error) {
    json_t *file = parse_object(text, error);
    if (file != NULL)
        return file;
    struct buffer marked = {0};
    put_bytes(&marked, without_byte_order_mark(text));
    for (size_t repeats = 0; repeats <= REPEATS_MAX && repeats * text.size < REPARSED_BYTES_MAX;
         repeats++) {
        json_error_t fault;
        file = json_loadb((const char *)marked.data, marked.size,
                          JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &fault);
        if (file != NULL || json_error_code(&fault) != json_error_duplicate_key) {
            if (!json_is_object(file) && repeats > 0)
                parse_object(buffer_bytes(&marked), error);
            break;
        }
        report_warning(report, NULL, "line %d: %s; the first one counts", fault.line, fault.text);
        size_t quote = (size_t)fault.position - 1;
        put_u8(&marked, 0);
        memmove(marked.data + quote + 1, marked.data + quote, marked.size - quote - 1);
        marked.data[quote] = MARK;
    }
    buffer_free(&marked);
    drop_marked(file);
    if (json_is_object(file))
        return file;
    json_decref(file);
    return NULL;
}
