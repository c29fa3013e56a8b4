#include "storage/check/audit.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "protocol/table.h"

struct known_name {
    struct key_hash hash;
    uint64_t id;
};

void audit_define(struct audit *audit, const struct definition *definition) {
    audit->definitions =
        array_grow(audit->definitions, audit->count, &audit->capacity, sizeof *definition);
    audit->definitions[audit->count++] =
        (struct definition){definition->id, definition->kind, bytes_copy(definition->fields)};
}

void audit_note_definition(struct audit *audit, struct item item) {
    struct definition definition;
    if (item.key.data[0] == AREA_DEFINITION && definition_read(item, &definition) &&
        (audit->count == 0 || audit->definitions[audit->count - 1].id < definition.id))
        audit_define(audit, &definition);
}

static int compare_numbers(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

static int by_id(const void *id, const void *definition) {
    return compare_numbers(*(const uint64_t *)id, ((const struct definition *)definition)->id);
}

const struct definition *audit_definition(const struct audit *audit, uint64_t id) {
    if (audit->count == 0)
        return NULL;
    return bsearch(&id, audit->definitions, audit->count, sizeof *audit->definitions, by_id);
}

static struct key_hash name_hash(enum definition_kind kind, struct amqp_bytes vhost,
                                 struct amqp_bytes name) {
    struct buffer text = {0};
    put_u8(&text, (uint8_t)kind);
    put_long_string(&text, vhost);
    put_bytes(&text, name);
    struct key_hash hash = key_hash_of(buffer_bytes(&text));
    buffer_free(&text);
    return hash;
}

/* A permission goes by its user, a topic permission by its exchange too, and a binding by all that
 * it has. */
static struct key_hash name_hash_of(const struct definition *definition) {
    struct amqp_bytes fields = definition->fields;
    if (definition->kind == DEFINITION_TOPIC_PERMISSION) {
        struct buffer names = {0};
        put_long_string(&names, table_text(fields, "user"));
        put_bytes(&names, table_text(fields, "exchange"));
        struct key_hash hash =
            name_hash(definition->kind, table_text(fields, "vhost"), buffer_bytes(&names));
        buffer_free(&names);
        return hash;
    }
    const char *name = definition->kind == DEFINITION_PERMISSION ? "user" : "name";
    return name_hash(definition->kind, table_text(fields, "vhost"),
                     definition->kind == DEFINITION_BINDING ? fields : table_text(fields, name));
}

static int by_hash(const void *left, const void *right) {
    const struct key_hash *a = left;
    const struct key_hash *b = right;
    return a->high != b->high ? compare_numbers(a->high, b->high) : compare_numbers(a->low, b->low);
}

/* Each entry ends up with the highest id that has its name. */
void audit_index_names(struct audit *audit) {
    struct known_name *names = must_calloc(audit->count + 1, sizeof *names);
    for (size_t i = 0; i < audit->count; i++)
        names[i] =
            (struct known_name){name_hash_of(&audit->definitions[i]), audit->definitions[i].id};
    qsort(names, audit->count, sizeof *names, by_hash);
    for (size_t start = 0, end = 0; start < audit->count;) {
        uint64_t highest = 0;
        for (; end < audit->count && by_hash(&names[start], &names[end]) == 0; end++)
            highest = names[end].id > highest ? names[end].id : highest;
        for (; start < end; start++)
            names[start].id = highest;
    }
    audit->names = names;
}

static const struct known_name *find_name(const struct audit *audit, struct key_hash hash) {
    return bsearch(&hash, audit->names, audit->count, sizeof *audit->names, by_hash);
}

bool audit_is_superseded(const struct audit *audit, const struct definition *definition) {
    const struct known_name *latest = find_name(audit, name_hash_of(definition));
    return latest != NULL && latest->id != definition->id;
}

/* Every vhost has the exchanges named amq.*, which are not stored. */
static bool is_defined(const struct audit *audit, enum definition_kind kind,
                       struct amqp_bytes vhost, struct amqp_bytes name) {
    return (kind == DEFINITION_EXCHANGE && bytes_start_with(name, bytes_of("amq."))) ||
           find_name(audit, name_hash(kind, vhost, name)) != NULL;
}

const char *audit_missing_referent(const struct audit *audit, const struct definition *definition) {
    struct amqp_bytes fields = definition->fields;
    struct amqp_bytes vhost = table_text(fields, "vhost");
    struct amqp_bytes none = {0};
    if ((definition->kind == DEFINITION_PERMISSION ||
         definition->kind == DEFINITION_TOPIC_PERMISSION) &&
        !is_defined(audit, DEFINITION_USER, none, table_text(fields, "user")))
        return "user";
    if (definition->kind == DEFINITION_BINDING) {
        bool to_queue = bytes_are(table_text(fields, "destination_type"), "queue");
        if (!is_defined(audit, DEFINITION_EXCHANGE, vhost, table_text(fields, "source")))
            return "source";
        if (!is_defined(audit, to_queue ? DEFINITION_QUEUE : DEFINITION_EXCHANGE, vhost,
                        table_text(fields, "destination")))
            return "destination";
    }
    bool needs_vhost = definition->kind != DEFINITION_VHOST &&
                       definition->kind != DEFINITION_USER &&
                       definition->kind != DEFINITION_GLOBAL_PARAMETER;
    return needs_vhost && !is_defined(audit, DEFINITION_VHOST, none, vhost) ? "vhost" : NULL;
}

void audit_free(struct audit *audit) {
    for (size_t i = 0; i < audit->count; i++)
        bytes_free(audit->definitions[i].fields);
    free(audit->definitions);
    free(audit->names);
}

__attribute__((format(printf, 2, 3))) static void append(struct label *label, const char *format,
                                                         ...) {
    size_t size = strlen(label->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(label->text + size, sizeof label->text - size, format, arguments);
    va_end(arguments);
}

struct label audit_label(const struct audit *audit, uint64_t id) {
    static const struct {
        const char *noun, *field;
    } kinds[] = {
        [DEFINITION_VHOST] = {"vhost", "name"},
        [DEFINITION_USER] = {"user", "name"},
        [DEFINITION_PERMISSION] = {"the permission of user", "user"},
        [DEFINITION_POLICY] = {"policy", "name"},
        [DEFINITION_EXCHANGE] = {"exchange", "name"},
        [DEFINITION_QUEUE] = {"queue", "name"},
        [DEFINITION_BINDING] = {"a binding to", "destination"},
        [DEFINITION_OPERATOR_POLICY] = {"operator policy", "name"},
        [DEFINITION_TOPIC_PERMISSION] = {"a topic permission of user", "user"},
        [DEFINITION_GLOBAL_PARAMETER] = {"global parameter", "name"},
    };
    struct label label = {""};
    char text[MESSAGE_ID_TEXT_SIZE];
    const struct definition *definition = audit_definition(audit, id);
    if (definition == NULL) {
        append(&label, "the queue with id %s", message_id_format(id, text));
        return label;
    }
    struct amqp_bytes name = table_text(definition->fields, kinds[definition->kind].field);
    struct amqp_bytes vhost = table_text(definition->fields, "vhost");
    append(&label, "%s '%.*s'", kinds[definition->kind].noun, BYTES_ARGS(name));
    if (vhost.size > 0)
        append(&label, " in vhost '%.*s'", BYTES_ARGS(vhost));
    return label;
}

static struct label owner_key_label(const struct audit *audit, const struct owner_key *at) {
    struct label label = audit_label(audit, at->subqueue.owner);
    if (at->section == SECTION_KEY)
        append(&label, ", a deduplication key");
    else if (at->section == SECTION_GROUPS)
        append(&label, ", the index of its groups");
    else if (at->section == SECTION_SUBQUEUE)
        append(&label, ", the counts of lane %u", at->subqueue.number);
    else if (at->section == SECTION_DELAY_INDEX)
        append(&label, ", the index entry of delayed message %" PRIu64, at->sequence);
    else if (at->section == SECTION_DELAYED)
        append(&label, ", delayed message %" PRIu64, at->sequence);
    else
        append(&label, ", %s %" PRIu64 " to %" PRIu64 " of lane %u",
               at->part == PART_STATE ? "the state of positions" : "positions", owner_key_first(at),
               at->sequence, at->subqueue.number);
    return label;
}

struct label audit_key_label(const struct audit *audit, struct amqp_bytes key) {
    struct owner_key at;
    if (owner_key_parse(key, &at))
        return owner_key_label(audit, &at);
    struct label label = {""};
    char id[MESSAGE_ID_TEXT_SIZE];
    struct cursor cursor = cursor_over(key);
    uint8_t area = take_u8(&cursor);
    message_id_format(take_u64(&cursor), id);
    if (area == AREA_META && key.size == 1) {
        append(&label, "the boot record");
    } else if (area == AREA_JOURNAL) {
        append(&label, "an entry of the cluster's journal");
    } else if (area == AREA_DEFINITION || area == AREA_BODY) {
        append(&label, "%s %s", area == AREA_BODY ? "the large body" : "definition", id);
    } else {
        append(&label, "the record with key ");
        for (size_t i = 0; i < key.size; i++)
            append(&label, "%02x", key.data[i]);
    }
    return label;
}

void audit_problem(struct audit *audit, const char *format, ...) {
    char text[3 * sizeof(struct label)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    audit->findings->problems++;
    audit->findings->problem(audit->findings->context, text);
}

void audit_page_fault(struct audit *audit, const struct page_fault *fault) {
    if (fault->keys == NULL) {
        audit_problem(audit, "%s", fault->text);
        return;
    }
    struct amqp_bytes low = key_bytes(&fault->keys->low);
    struct amqp_bytes high = key_bytes(&fault->keys->high);
    struct label from = low.size > 0 ? audit_key_label(audit, low) : (struct label){"the start"};
    struct label to = high.size > 0 ? audit_key_label(audit, high) : (struct label){"the end"};
    if (low.size == 0 && high.size == 0)
        audit_problem(audit, "%s; it leads to the whole store", fault->text);
    else if (high.size == low.size + 1 && bytes_start_with(high, low))
        audit_problem(audit, "%s; it holds %s", fault->text, from.text);
    else
        audit_problem(audit, "%s; it holds what lies from [%s] to [%s]", fault->text, from.text,
                      to.text);
}

void audit_damaged_message(struct audit *audit, struct subqueue_id subqueue, uint64_t sequence,
                           uint64_t id, const char *what) {
    char text[MESSAGE_ID_TEXT_SIZE];
    struct label name = {"a message"};
    if (id != 0)
        snprintf(name.text, sizeof name.text, "message %s", message_id_format(id, text));
    audit_problem(audit, "%s: %s %s (position %" PRIu64 " of lane %u)",
                  audit_label(audit, subqueue.owner).text, name.text, what, sequence,
                  subqueue.number);
}

void audit_progress(const struct audit *audit, const char *step, uint64_t done, uint64_t total) {
    if (audit->findings->progress != NULL)
        audit->findings->progress(audit->findings->context, step, done, total);
}
