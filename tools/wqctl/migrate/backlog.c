#include "tools/wqctl/migrate/backlog.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "tools/wqctl/field.h"

static json_t *argument(const json_t *queue, const char *key) {
    char path[64];
    snprintf(path, sizeof path, "arguments.x-%s", key);
    return field(queue, path);
}

static json_t *policy_value(const json_t *queue, const char *key) {
    return json_object_get(field(queue, "effective_policy_definition"), key);
}

static uint64_t as_limit(const json_t *value) {
    return json_is_integer(value) && json_integer_value(value) >= 0
               ? (uint64_t)json_integer_value(value)
               : NO_LIMIT;
}

uint64_t queue_limit(const json_t *queue, const char *key) {
    return min_u64(as_limit(argument(queue, key)), as_limit(policy_value(queue, key)));
}

bool queue_has_setting(const json_t *queue, const char *key) {
    return argument(queue, key) != NULL || policy_value(queue, key) != NULL;
}

bool backlog_is_fragile(const struct backlog *backlog) {
    return queue_limit(backlog->queue, "delivery-limit") <= 1 &&
           !queue_has_setting(backlog->queue, "dead-letter-exchange");
}

static int compare(const void *one, const void *other) {
    const struct backlog *a = one, *b = other;
    int order = strcmp(a->vhost, b->vhost);
    return order != 0 ? order : strcmp(a->name, b->name);
}

static struct backlog backlog_of(json_t *queue) {
    return (struct backlog){queue, field_text(queue, "vhost"), .name = field_text(queue, "name")};
}

static struct backlog *find(struct backlog *items, size_t count, json_t *queue) {
    struct backlog key = backlog_of(queue);
    return count > 0 ? bsearch(&key, items, count, sizeof key, compare) : NULL;
}

static void note_obstacles(struct backlogs *backlogs, const json_t *copied) {
    size_t index;
    json_t *entry;
    json_array_foreach (field(copied, "queues"), index, entry) {
        struct backlog *backlog = find(backlogs->items, backlogs->count, entry);
        if (backlog != NULL)
            backlog->obstacle = NULL;
    }
    json_array_foreach (field(copied, "skipped"), index, entry) {
        struct backlog *backlog = find(backlogs->items, backlogs->count, entry);
        if (backlog != NULL && strcmp(field_text(entry, "list"), "queues") == 0)
            backlog->obstacle = "unsupported";
    }
    for (struct backlog *each = backlogs->items; each < backlogs->items + backlogs->count; each++) {
        if (json_is_true(field(each->queue, "exclusive")))
            each->obstacle = "exclusive to its connection";
        else if (strcmp(field_text(each->queue, "type"), "stream") == 0)
            each->obstacle = "a stream";
    }
}

void backlogs_update(struct backlogs *backlogs, const json_t *queues, const json_t *copied) {
    size_t index, known = backlogs->count;
    json_t *queue;
    json_array_foreach (queues, index, queue) {
        struct backlog *old = find(backlogs->items, known, queue);
        if (old != NULL) {
            struct backlog renewed = backlog_of(json_incref(queue));
            json_decref(old->queue);
            old->queue = renewed.queue, old->vhost = renewed.vhost, old->name = renewed.name;
            continue;
        }
        backlogs->items =
            array_grow(backlogs->items, backlogs->count, &backlogs->capacity, sizeof *old);
        struct backlog *added = &backlogs->items[backlogs->count++];
        *added = backlog_of(json_incref(queue));
        added->ready = (uint32_t)field_count(queue, "messages_ready");
        added->obstacle = "not in the definitions that were copied";
    }
    if (backlogs->count > known)
        qsort(backlogs->items, backlogs->count, sizeof *backlogs->items, compare);
    if (known == 0 && backlogs->count > 0)
        note_obstacles(backlogs, copied);
}

void backlogs_free(struct backlogs *backlogs) {
    for (size_t i = 0; i < backlogs->count; i++)
        json_decref(backlogs->items[i].queue);
    free(backlogs->items);
}
