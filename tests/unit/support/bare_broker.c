#include "tests/unit/support/bare_broker.h"

#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "protocol/json.h"
#include "storage/store.h"

enum { TARGETS_MAX = 64 };

struct broker_options bare_options;
struct broker *bare_broker;
struct amqp_error refusal;

static const struct store_hooks hooks = {.unsynced = true, .threadless = true};
static char directory[PATH_MAX];
static struct buffer *tables;
static size_t table_count, table_capacity;

static void ignore_access(void *context, const struct definition *definition) {
    (void)context;
    (void)definition;
}

int bare_prepare(void **state) {
    (void)state;
    const char *parent = getenv("TMPDIR");
    snprintf(directory, sizeof directory, "%s/wqd-test-XXXXXX", parent != NULL ? parent : "/tmp");
    bare_options = (struct broker_options){
        .data_directory = directory,
        .memory_limit = 64 << 20,
        .wall_ms = UINT64_C(1700000000000),
        .monotonic_us = 1,
        .restore_access = ignore_access,
        .hooks = &hooks,
    };
    return mkdtemp(directory) == NULL;
}

int bare_start(void **state) {
    if (bare_prepare(state) != 0)
        return 1;
    bare_open();
    struct vhost_spec spec = {.name = bytes_of("/")};
    return topology_put_vhost(bare_topology(), &spec, &refusal) == NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

int bare_finish(void **state) {
    (void)state;
    if (bare_broker != NULL)
        bare_close();
    while (table_count > 0)
        buffer_free(&tables[--table_count]);
    return nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void bare_open(void) {
    struct store_error error;
    bare_broker = broker_open(&bare_options, &error);
    if (bare_broker == NULL)
        fail_msg("%s", error.text);
}

void bare_close(void) {
    broker_stop(bare_broker);
    bool committed = broker_close(bare_broker);
    bare_broker = NULL;
    assert_true(committed);
}

void bare_reopen(void) {
    bare_close();
    bare_open();
}

struct topology *bare_topology(void) {
    return broker_topology(bare_broker);
}

struct vhost *bare_vhost(void) {
    return topology_vhost_named(bare_topology(), bytes_of("/"));
}

struct amqp_bytes table_of(const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *quote = text; (quote = strchr(quote, '\'')) != NULL;)
        *quote = '"';
    json_t *object = json_loads(text, 0, NULL);
    if (object == NULL)
        fail_msg("not JSON: %s", text);
    struct buffer table = {0};
    assert_true(table_from_json(&table, object, &refusal));
    json_decref(object);
    tables = array_grow(tables, table_count, &table_capacity, sizeof *tables);
    tables[table_count++] = table;
    return buffer_bytes(&table);
}

struct amqp_bytes array_of(const char *json) {
    struct amqp_value list;
    assert_true(table_find(table_of("{'list': %s}", json), "list", &list));
    return list.bytes;
}

struct queue *given_queue(const char *name, const char *arguments) {
    struct queue_spec spec = {bytes_of(name), table_of("%s", arguments), .durable = true};
    struct queue *queue = vhost_declare_queue(bare_vhost(), &spec, NULL, &refusal);
    if (queue == NULL)
        fail_msg("%s", refusal.text);
    return queue;
}

struct exchange *given_exchange(const char *name, const char *type, const char *arguments) {
    struct exchange_spec spec = {bytes_of(name), bytes_of(type), table_of("%s", arguments),
                                 .durable = true};
    if (!vhost_declare_exchange(bare_vhost(), &spec, &refusal))
        fail_msg("%s", refusal.text);
    return vhost_exchange_named(bare_vhost(), spec.name);
}

struct binding_spec given_binding(const char *source, const char *destination, const char *key,
                                  const char *arguments) {
    struct binding_spec spec = {
        .source = bytes_of(source),
        .destination = bytes_of(destination),
        .routing_key = bytes_of(key),
        .arguments = table_of("%s", arguments),
        .to_exchange = vhost_exchange_named(bare_vhost(), bytes_of(destination)) != NULL,
    };
    if (!vhost_bind(bare_vhost(), &spec, NULL, &refusal))
        fail_msg("%s", refusal.text);
    return spec;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(a, b);
}

const char *targets_of(const char *exchange, const struct route *route) {
    static char names[TARGETS_MAX][NAME_SIZE_MAX + 1], text[sizeof names];
    struct targets targets = {0};
    assert_true(vhost_route(bare_vhost(), bytes_of(exchange), route, &targets));
    assert_in_range(targets.count, 0, TARGETS_MAX);
    for (size_t i = 0; i < targets.count; i++) {
        const struct target *target = &targets.items[i];
        if (target->delay_ms == 0)
            snprintf(names[i], sizeof names[i], "%.*s",
                     BYTES_ARGS(queue_identity(target->queue)->name));
        else
            snprintf(names[i], sizeof names[i], "+%" PRIu64, target->delay_ms);
    }
    qsort(names, targets.count, sizeof names[0], compare_names);
    text[0] = '\0';
    char *end = text;
    for (size_t i = 0; i < targets.count; i++)
        end += sprintf(end, "%s%s", i > 0 ? " " : "", names[i]);
    free(targets.items);
    return text;
}

const char *routed(const char *exchange, const char *key, const char *headers) {
    return targets_of(exchange, &(struct route){.routing_key = bytes_of(key),
                                                .headers = table_of("%s", headers)});
}
