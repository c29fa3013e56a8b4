#include "tools/wqctl/call.h"

#include <stdlib.h>
#include <string.h>

static const struct given_option *find_option(const struct call *call, enum option_id id) {
    for (size_t i = 0; i < call->option_count; i++) {
        if (call->options[i].id == id)
            return &call->options[i];
    }
    return NULL;
}

void call_free(struct call *call) {
    free(call->words);
    free(call->options);
}

bool call_has(const struct call *call, enum option_id id) {
    return find_option(call, id) != NULL;
}

const char *call_text(const struct call *call, enum option_id id, const char *otherwise) {
    const struct given_option *given = find_option(call, id);
    return given != NULL ? given->text : otherwise;
}

int64_t call_number(const struct call *call, enum option_id id, int64_t otherwise) {
    const struct given_option *given = find_option(call, id);
    return given != NULL ? given->number : otherwise;
}

json_t *call_pairs(const struct call *call, enum option_id id) {
    json_t *pairs = json_object();
    for (size_t i = 0; i < call->option_count; i++) {
        if (call->options[i].id != id)
            continue;
        const char *name = call->options[i].text;
        size_t name_size = strcspn(name, "=");
        const char *text = name + name_size + 1;
        json_t *value = json_loads(text, JSON_DECODE_ANY, NULL);
        /* Unchecked, so that bad UTF-8 is refused with the request and not dropped here. */
        json_object_setn_new_nocheck(pairs, name, name_size,
                                     value != NULL ? value : json_string_nocheck(text));
    }
    return pairs;
}
