/* Which group a message joins, and when the groups decide what goes next. */
#include "protocol/properties.h"
#include "server/broker/backlog/groups.h"
#include "server/broker/queue/internal.h"

void queue_configure_groups(struct queue *queue, const struct queue_settings *settings) {
    backlog_configure_groups(queue->backlog,
                             &(struct group_settings){.is_on = settings->group_header.size > 0,
                                                      .concurrency = settings->group_concurrency,
                                                      .rate = settings->group_rate,
                                                      .paused = settings->paused_groups});
}

/* False if the header is no scalar. The key is empty if the message has none. */
static bool key_of(const struct queue *queue, const struct message *message, struct group_key *room,
                   struct amqp_bytes *key) {
    struct amqp_field header;
    *key = (struct amqp_bytes){0};
    for (struct cursor headers = cursor_over(properties_headers(message->properties));
         table_next(&headers, &header);)
        if (bytes_equal(header.name, queue->settings.group_header))
            return group_key_of(header.value, room, key);
    return true;
}

struct group_id queue_group_of(const struct queue *queue, const struct message *message) {
    struct group_key room;
    struct amqp_bytes key;
    return queue->settings.group_header.size > 0 && key_of(queue, message, &room, &key)
               ? group_id_of(key)
               : (struct group_id){0};
}

bool queue_check_group(const struct queue *queue, const struct message *message,
                       struct amqp_error *error) {
    struct group_key room;
    struct amqp_bytes key;
    if (queue->settings.group_header.size == 0 || queue->identity == NULL)
        return true;
    if (!key_of(queue, message, &room, &key))
        return amqp_fail(
            error, AMQP_PRECONDITION_FAILED,
            "a group key cannot be a table or an array: header '%.*s' for " QUEUE_FORMAT,
            BYTES_ARGS(queue->settings.group_header), QUEUE_ARGS(queue->identity));
    return key.size <= GROUP_KEY_MAX ||
           amqp_fail(error, AMQP_PRECONDITION_FAILED,
                     "a group key has at most %d bytes, not %zu: header '%.*s' for " QUEUE_FORMAT,
                     GROUP_KEY_MAX, key.size, BYTES_ARGS(queue->settings.group_header),
                     QUEUE_ARGS(queue->identity));
}

bool targets_check_groups(const struct targets *targets, const struct message *message,
                          struct amqp_error *error) {
    for (size_t i = 0; i < targets->count; i++)
        if (!queue_check_group(targets->items[i].queue, message, error))
            return false;
    return true;
}

enum outcome queue_next(struct queue *queue, struct entry **entry) {
    return backlog_is_grouped(queue->backlog)
               ? groups_next(queue->backlog, entry)
               : queue->order->next(&queue->order_state, queue->backlog, entry);
}

enum outcome queue_next_to_drop(struct queue *queue, struct entry **entry) {
    if (backlog_is_grouped(queue->backlog)) {
        enum outcome outcome = groups_next_to_drop(queue->backlog, queue->settings.quorum, entry);
        if (outcome != OUTCOME_DONE || *entry != NULL)
            return outcome;
    }
    return queue->order->next_to_drop(&queue->order_state, queue->backlog, entry);
}
