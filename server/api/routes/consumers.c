/* Consumers. A principal sees all those of its vhosts. */
#include "server/api/routes/consumers.h"

#include "server/api/routes/client_fields.h"
#include "server/api/routes/table.h"

static void write_consumer(struct buffer *table, const struct request *request,
                           const struct consumer_info *consumer) {
    const struct channel_handle *handle = consumer->channel_context;
    const struct session_info *info = session_info(handle->session);
    struct buffer inner = {0};
    struct channel_name channel_name = name_of_channel(handle);
    table_put_text(&inner, "name", bytes_of(channel_name.text));
    table_put_integer(&inner, "number", handle->number);
    table_put_text(&inner, "connection_name", bytes_of(info->name));
    write_peer(&inner, info);
    write_owner(&inner, request, info);
    table_put_table(table, "channel_details", buffer_bytes(&inner));
    inner.size = 0;
    table_put_text(&inner, "name", queue_identity(consumer->queue)->name);
    table_put_text(&inner, "vhost", info->vhost);
    table_put_table(table, "queue", buffer_bytes(&inner));
    buffer_free(&inner);

    const char *activity = !consumer->active ? "waiting"
                           : queue_settings(consumer->queue)->single_active_consumer
                               ? "single_active"
                               : "up";
    write_client_name(table, info);
    table_put_text(table, "consumer_tag", consumer->options.tag);
    table_put_table(table, "arguments", consumer->options.arguments);
    table_put_flag(table, "ack_required", !consumer->options.no_ack);
    table_put_flag(table, "exclusive", consumer->options.exclusive);
    table_put_flag(table, "active", consumer->active);
    table_put_text(table, "activity_status", bytes_of(activity));
    table_put_integer(table, "prefetch_count", consumer->prefetch);
    table_put_integer(table, "messages_unacknowledged", (int64_t)consumer->unacked);
    if (consumer->timeout_ms != QUEUE_UNSET)
        table_put_integer(table, "consumer_timeout", (int64_t)consumer->timeout_ms);
}

static json_t *render_consumer(struct request *request, const struct row *row) {
    struct cursor key = cursor_over(row->table);
    struct amqp_bytes connection = take_short_string(&key);
    const struct channel_handle *handle =
        sessions_find_channel(request->node->sessions, connection, take_u16(&key));
    struct consumer_info consumer;
    if (handle == NULL ||
        !channel_find_consumer(handle->channel, take_short_string(&key), &consumer) ||
        !bytes_equal(queue_identity(consumer.queue)->vhost_name, row->vhost) ||
        !bytes_equal(queue_identity(consumer.queue)->name, row->name))
        return NULL;
    struct buffer table = {0};
    write_consumer(&table, request, &consumer);
    return finish_table(&table);
}

struct listing *new_consumer_listing(struct request *request) {
    return listing_new(request, render_consumer);
}

/* One queue can have very many, so a row holds only what finds the consumer again. */
void add_consumer(void *context, const struct consumer_info *consumer) {
    struct listing *listing = context;
    const struct channel_handle *handle = consumer->channel_context;
    const struct session_info *info = session_info(handle->session);
    put_short_string(&listing->table, bytes_of(info->name));
    put_u16(&listing->table, handle->number);
    put_short_string(&listing->table, consumer->options.tag);
    if (listing->is_searched) {
        add_aliases(listing, info);
        listing_add_alias(listing, bytes_of(info->name));
        listing_add_alias(listing, consumer->options.tag);
    }
    listing_add(listing, info->vhost, queue_identity(consumer->queue)->name);
}

static void add_consumers_of_queue(void *context, struct queue *queue) {
    queue_each_consumer(queue, add_consumer, context);
}

static bool list_consumers(struct request *request) {
    struct listing *listing = new_consumer_listing(request);
    if (request->queue != NULL)
        add_consumers_of_queue(listing, request->queue);
    else
        listing_walk(listing, (struct walk_plan){.queue = add_consumers_of_queue});
    return listing_reply(listing);
}

const struct api_route consumers_routes[] = {
    {GET, API("consumers", list_consumers)},
    {GET, API("consumers/:vhost", list_consumers), .monitored = true},
    {GET, QUEUE("/consumers", list_consumers)},
    {.pattern = NULL},
};
