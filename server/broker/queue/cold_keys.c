#include "server/broker/queue/cold_keys.h"

#include <stdlib.h>

#include "server/broker/commit/read.h"
#include "server/broker/queue/dedup_key.h"
#include "server/broker/queue/internal.h"
#include "server/broker/queue/rewrite.h"

static bool has_key(const struct message *message) {
    return dedup_key_of(message, &(struct key_hash){0});
}

void queue_list_cold_key(const struct queue *queue, const struct message *message,
                         struct key_list *keys) {
    struct key_hash key;
    if (queue->settings.deduplicate && queue->identity != NULL &&
        backlog_keys_may_be_cold(queue->backlog) && dedup_key_of(message, &key))
        backlog_list_key(queue->backlog, key, keys);
}

/* It is routed without the headers that its death will add. At worst a lookup goes unprobed. */
static void list_letter_keys(const struct queue *queue, const struct message *message,
                             struct key_list *keys) {
    const struct queue_settings *settings = &queue->settings;
    if (!settings->has_dead_letter_exchange || queue->identity == NULL || !has_key(message))
        return;
    struct route route = route_of(message);
    struct targets targets = {0};
    route.ignore_cc = settings->has_dead_letter_key;
    if (settings->has_dead_letter_key)
        route.routing_key = settings->dead_letter_key;
    queue->all->router->route(queue->identity->vhost, settings->dead_letter_exchange, &route,
                              &targets);
    for (size_t i = 0; i < targets.count + targets.cache_count; i++)
        queue_list_cold_key(targets.items[i].queue, message, keys);
    free(targets.items);
}

static void list_keys(const struct targets *targets, const struct message *message,
                      struct key_list *keys) {
    for (size_t i = 0; i < targets->count + targets->cache_count; i++) {
        const struct queue *queue = targets->items[i].queue;
        queue_list_cold_key(queue, message, keys);
        if (queue->settings.overflow == OVERFLOW_REJECT_PUBLISH_DLX && queue->identity != NULL &&
            queue_is_full(queue, message->body.size))
            list_letter_keys(queue, message, keys);
    }
}

bool targets_probe_key(const struct targets *targets, const struct message *message,
                       struct key_probe **running) {
    struct key_list keys = {0};
    list_keys(targets, message, &keys);
    return keys.count > 0 && key_probe_start(targets->items[0].queue->all->backlogs, keys, running);
}

bool entry_letter_is_probed(struct entry *entry) {
    const struct queue *queue = entry_queue(entry);
    if (!queue->settings.has_dead_letter_exchange || entry_message(entry) == NULL)
        return true;
    if (entry_is(entry, ENTRY_PROBED | ENTRY_FETCHING))
        return !entry_is(entry, ENTRY_FETCHING);
    struct key_list keys = {0};
    list_letter_keys(queue, entry_message(entry), &keys);
    return !key_probe_start_for(entry, keys);
}

bool entry_return_is_probed(struct entry *entry) {
    const struct queue *queue = entry_queue(entry);
    return entry_returns(entry) < queue->settings.delivery_limit || entry_letter_is_probed(entry);
}

void queue_list_due_keys(void *context, struct message *message, struct key_list *keys) {
    struct queue *queue = context;
    if (queue->exchange == NULL || !has_key(message))
        return;
    struct message *due = rewrite_due(message);
    struct route route = route_of(due);
    queue->all->router->route_due(queue->exchange, &route, &queue->all->due_targets);
    list_keys(&queue->all->due_targets, due, keys);
    message_release(due);
}
