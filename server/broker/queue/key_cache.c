#include "server/broker/queue/key_cache.h"

#include "server/broker/queue/dedup_key.h"
#include "server/broker/queue/internal.h"

struct queue *key_cache_new(struct queues *queues, const struct queue_identity *identity,
                            struct exchange *exchange, uint64_t size, uint64_t ttl_ms) {
    struct queue *cache = delay_queue_new(queues, identity, exchange);
    struct queue_settings settings = cache->settings;
    settings.max_length = size;
    settings.overflow = OVERFLOW_DROP_HEAD;
    settings.deduplicate = true;
    settings.deduplication_window_ms = ttl_ms;
    queue_configure(cache, &settings);
    return cache;
}

bool key_cache_has(struct queue *cache, struct key_hash key) {
    return !queue_is_deleted(cache) && backlog_has_key(cache->backlog, key);
}

static void count_duplicate(struct queue *cache, struct enqueue_result *result) {
    result->duplicates++;
    result->filtered++;
    if (!queue_is_deleted(cache))
        queue_count_drops(cache, DROP_DUPLICATE, 1);
}

bool key_caches_admit(const struct targets *targets, struct arrival *arrival,
                      struct enqueue_result *result) {
    const struct target *caches = targets->items + targets->count;
    struct key_hash key;
    if (targets->first_cache_leads && dedup_key_of(arrival->message, &key) &&
        key_cache_has(caches->queue, key)) {
        count_duplicate(caches->queue, result);
        return false;
    }
    for (size_t i = 0; i < targets->cache_count; i++) {
        struct queue *cache = caches[i].queue;
        if (caches[i].is_duplicate)
            count_duplicate(cache, result);
        else if (!queue_is_deleted(cache) && cache->identity->stored)
            arrival->durable = true; /* A key that outlived its message would drop the resend. */
    }
    return true;
}

static void keep_until_evicted(struct queue *cache, struct key_hash key) {
    static const uint8_t no_properties[2];
    struct message *holder =
        message_new(&(struct message_parts){.properties = {no_properties, sizeof no_properties}});
    holder->id = holder->body_id = commit_new_id(cache->all->committer);
    holder->enqueued_at = cache->all->clock->now;
    queue_append(cache, &(struct arrival){.message = holder,
                                          .durable = cache->identity->stored,
                                          .has_key = true,
                                          .key = key});
    message_release(holder);
    queues_credit_work(cache->all, 1);
    queue_wake(cache);
}

void key_caches_remember(const struct targets *targets, const struct message *message,
                         const struct enqueue_result *result) {
    struct key_hash key;
    if (result->accepted == 0 || result->refused > 0 || !dedup_key_of(message, &key))
        return;
    for (size_t i = 0; i < targets->cache_count; i++) {
        const struct target *target = &targets->items[targets->count + i];
        struct queue *cache = target->queue;
        bool was_just_asked = i == 0 && targets->first_cache_leads;
        if (target->is_duplicate || queue_is_deleted(cache) ||
            (!was_just_asked && key_cache_has(cache, key)))
            continue;
        uint64_t ttl_ms =
            target->key_ttl_ms > 0 ? target->key_ttl_ms : cache->settings.deduplication_window_ms;
        if (ttl_ms > 0)
            backlog_keep_key(cache->backlog, key, ttl_ms);
        else
            keep_until_evicted(cache, key);
    }
}
