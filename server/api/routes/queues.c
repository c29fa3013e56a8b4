#include <time.h>

#include "server/api/listing.h"
#include "server/api/principal.h"
#include "server/api/routes/cluster.h"
#include "server/api/routes/consumers.h"
#include "server/api/routes/table.h"
#include "server/api/samples.h"
#include "server/api/stats.h"
#include "server/broker/backlog/groups.h"
#include "server/broker/jobs/job.h"
#include "server/broker/queue/activity.h"
#include "server/broker/queue/drops.h"
#include "server/definitions/specs.h"

enum { IDLE_AFTER_MS = 5000 };

static struct queue *queue_of_row(const struct request *request, const struct row *row) {
    struct vhost *vhost = topology_vhost_named(request_topology(request), row->vhost);
    return vhost != NULL ? vhost_queue_named(vhost, row->name) : NULL;
}

static uint64_t total_bytes(const struct queue_counts *counts) {
    return counts->ready_bytes + counts->unacked_bytes + counts->set_aside_bytes;
}

static json_t *drops_by_reason(const struct queue *queue) {
    json_t *object = json_object();
    const struct drop_counts *drops = queue_drops(queue);
    for (enum drop_reason reason = 0; drops != NULL && reason < DROP_COUNT; reason++) {
        if (drops->dropped[reason] > 0)
            set_count(object, drop_reason_name(reason), drops->dropped[reason]);
    }
    return object;
}

static void put_counts(const struct request *request, const struct queue_counts *counts,
                       json_t *object) {
    set_count(object, "consumers", counts->consumers);
    set_count(object, "memory", counts->memory);
    set_count(object, "message_bytes", counts->ready_bytes + counts->unacked_bytes);
    set_count(object, "message_bytes_total", total_bytes(counts));
    set_count(object, "message_bytes_ready", counts->ready_bytes);
    set_count(object, "message_bytes_unacknowledged", counts->unacked_bytes);
    set_count(object, "message_bytes_persistent", counts->persistent_bytes);
    set_count(object, "messages_persistent", counts->persistent);
    if (counts->ready > 0)
        set_count(object, "oldest_age_ms", oldest_age_ms(request->broker, counts));
    else
        json_object_set_new(object, "oldest_age_ms", json_null());
}

static void put_oldest_unacked(struct queue *queue, const struct queue_counts *counts,
                               json_t *object) {
    if (counts->unacked > 0)
        set_count(object, "oldest_unacked_age_ms", queue_oldest_unacked_ms(queue));
    else
        json_object_set_new(object, "oldest_unacked_age_ms", json_null());
}

static void put_activity(const struct request *request, struct queue *queue, json_t *object) {
    json_t *capacity = json_real(queue_consumer_capacity(queue));
    json_object_set(object, "consumer_capacity", capacity);
    json_object_set_new(object, "consumer_utilisation", capacity);
    uint64_t timestamp, active_at = queue_active_at(queue);
    if (queue_head_timestamp(queue, &timestamp))
        set_count(object, "head_message_timestamp", min_u64(timestamp, INT64_MAX));
    else
        json_object_set_new(object, "head_message_timestamp", json_null());
    if (active_at + IDLE_AFTER_MS > broker_now(request->broker))
        return;
    char text[32];
    strftime(text, sizeof text, "%FT%T",
             gmtime_r(&(time_t){(time_t)(active_at / 1000)}, &(struct tm){0}));
    json_object_set_new(object, "idle_since",
                        json_sprintf("%s.%03u+00:00", text, (unsigned)(active_at % 1000)));
}

static void put_delivery_limit(const struct queue_settings *settings, json_t *object) {
    if (settings->delivery_limit != QUEUE_UNSET)
        set_count(object, "delivery_limit", settings->delivery_limit);
    else if (settings->quorum)
        set_text(object, "delivery_limit", "unlimited");
}

static bool find_number(struct request *request, const struct row *row, const char *field,
                        double *number) {
    struct queue *queue = queue_of_row(request, row);
    if (queue == NULL)
        return true;
    struct queue_counts counts = queue_counts(queue);
    const struct {
        const char *field;
        uint64_t value;
    } known[] = {
        {"messages", counts.ready + counts.unacked},
        {"messages_ready", counts.ready},
        {"messages_unacknowledged", counts.unacked},
        {"messages_delayed", counts.delayed},
        {"messages_parked", counts.parked},
        {"consumers", counts.consumers},
        {"message_bytes_total", total_bytes(&counts)},
        {"oldest_age_ms", oldest_age_ms(request->broker, &counts)},
    };
    for (size_t i = 0; i < ARRAY_COUNT(known); i++) {
        if (strcmp(field, known[i].field) == 0) {
            *number = (double)known[i].value;
            return true;
        }
    }
    if (strcmp(field, "message_stats.publish_details.rate") == 0)
        *number = stats_queue_rate(request->stats, queue, "publish");
    else if (strcmp(field, "message_stats.deliver_get_details.rate") == 0)
        *number = stats_queue_rate(request->stats, queue, "deliver_get");
    else
        return false;
    return true;
}

struct consumer_roles {
    json_t *object;
    bool single_active;
};

static void note_consumer_role(void *context, const struct consumer_info *consumer) {
    const struct consumer_roles *roles = context;
    if (consumer->options.exclusive)
        set_bytes(roles->object, "exclusive_consumer_tag", consumer->options.tag);
    if (roles->single_active && consumer->active)
        set_bytes(roles->object, "single_active_consumer_tag", consumer->options.tag);
}

static json_t *render_queue(struct request *request, const struct row *row) {
    struct queue *queue = queue_of_row(request, row);
    if (queue == NULL)
        return NULL;
    struct queue_description description = queue_describe(queue);
    struct buffer table = {0};
    write_queue(&table, &description);
    write_applied_policies(&table, &description);
    table_put_text(&table, "vhost", row->vhost);
    table_put_text(&table, "type", bytes_of(description.type));
    table_put_text(&table, "node", bytes_of(request->node->name));
    table_put_text(&table, "state", bytes_of(description.paused ? "paused" : "running"));
    table_put_flag(&table, "exclusive", description.owner != NULL);
    table_put_flag(&table, "paused", description.paused);
    table_put_null(&table, "exclusive_consumer_tag");
    table_put_null(&table, "single_active_consumer_tag");
    json_t *object = finish_table(&table);
    if (request->node->cluster != NULL)
        put_queue_members(request, object);

    struct consumer_roles roles = {object, queue_settings(queue)->single_active_consumer};
    queue_each_consumer(queue, note_consumer_role, &roles);
    struct queue_counts counts = queue_counts(queue);
    put_counts(request, &counts, object);
    if (backlog_is_grouped(queue_backlog(queue)))
        set_count(object, "groups", groups_count(queue_backlog(queue)));
    put_oldest_unacked(queue, &counts, object);
    if (queue_settings(queue)->history_max_bytes != 0) {
        set_count(object, "messages_finished", counts.finished);
        set_count(object, "message_bytes_finished", counts.finished_bytes);
    }
    put_activity(request, queue, object);
    put_delivery_limit(queue_settings(queue), object);
    json_object_set_new(object, "dropped_by_reason", drops_by_reason(queue));
    stats_put_queue(request->stats, queue, &counts, object);
    samples_add_queue(request, queue, &counts);
    samples_put(request, object, object);
    return object;
}

static void add_queue(void *context, struct queue *queue) {
    listing_add_here(context, queue_identity(queue)->name);
}

static bool list_queues(struct request *request) {
    struct listing *listing = listing_new(request, render_queue);
    listing->find_number = find_number;
    listing->rows_have_names = true;
    listing_walk(listing, (struct walk_plan){.queue = add_queue});
    return samples_prepare(request) && listing_reply(listing);
}

static bool get_queue(struct request *request) {
    if (!samples_prepare(request))
        return false;
    samples_watch_queue(request, request->queue);
    struct row row = {.vhost = request->vhost_name, .name = request_variable(request, "queue")};
    json_t *object = render_queue(request, &row);
    struct buffer as_of = {0};
    jobs_put_as_of(broker_jobs(request->broker), request->queue, &as_of);
    set_bytes(object, "as_of", pool_keep_buffer(&request->pool, as_of));
    if (request_flag(request, "without_consumers"))
        return reply_object(request, object);
    struct listing *consumers = new_consumer_listing(request);
    queue_each_consumer(request->queue, add_consumer, consumers);
    return listing_reply_within(consumers, object, "consumer_details");
}

static bool put_queue(struct request *request) {
    struct queue_spec spec = {
        .name = declared_name(&request->pool, request_variable(request, "queue"))};
    bool existed = vhost_queue_named(request->vhost, spec.name) != NULL;
    return read_queue(&request->body, &spec) &&
           principal_check_declare(request, RESOURCE_QUEUE, spec.name, spec.arguments) &&
           vhost_declare_queue(request->vhost, &spec, NULL, &request->error) != NULL &&
           reply_when_stored(request, created_unless(existed), NULL);
}

static bool delete_queue(struct request *request) {
    unsigned conditions = DELETE_IF_EXCLUSIVE;
    if (request_flag(request, "if-empty"))
        conditions |= DELETE_IF_EMPTY;
    if (request_flag(request, "if-unused"))
        conditions |= DELETE_IF_UNUSED;
    uint64_t ready = 0;
    if (!vhost_delete_queue(request->vhost, request_variable(request, "queue"), conditions, NULL,
                            &ready, &request->error))
        return false;
    principal_log_change(request, "deleted", ready);
    return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

static bool set_paused(struct request *request, bool paused) {
    queue_set_paused(request->queue, paused);
    principal_log_change(request, paused ? "paused" : "resumed",
                         queue_counts(request->queue).ready);
    return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

static bool pause_queue(struct request *request) {
    return set_paused(request, true);
}

static bool resume_queue(struct request *request) {
    return set_paused(request, false);
}

const struct api_route queues_routes[] = {
    {GET, API("queues", list_queues)},
    {GET, API("queues/detailed", list_queues)},
    {GET, API("queues/:vhost", list_queues)},
    {PUT, API("queues/:vhost/:queue", put_queue)},
    {GET, QUEUE("", get_queue)},
    {DELETE, QUEUE("", delete_queue), .needs = NEEDS_CONFIGURE},
    {POST, QUEUE("/pause", pause_queue), .needs = NEEDS_CONFIGURE},
    {POST, QUEUE("/resume", resume_queue), .needs = NEEDS_CONFIGURE},
    {.pattern = NULL},
};
