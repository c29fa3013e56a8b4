/* Stopping all deliveries, so that the broker can be restarted with nothing unacked. */
#include "server/api/principal.h"
#include "server/api/routes/table.h"
#include "server/broker/queue/queues.h"

/* The reply waits for the acks that it has counted, so that a crash cannot undo them either. */
static bool get_drain(struct request *request) {
    json_t *reply = json_object();
    set_flag(reply, "draining", queues_are_draining(broker_queues(request->broker)));
    set_count(reply, "messages_unacknowledged", broker_stats(request->broker)->unacked);
    return reply_when_stored(request, STATUS_OK, reply);
}

static bool set_draining(struct request *request, bool is_draining) {
    if (queues_are_draining(broker_queues(request->broker)) != is_draining)
        log_info("deliveries %s by '%.*s' from %s", is_draining ? "stopped for a drain" : "resumed",
                 BYTES_ARGS(request->user), request_peer(request));
    broker_set_draining(request->broker, is_draining);
    return get_drain(request);
}

static bool begin_drain(struct request *request) {
    return set_draining(request, true);
}

static bool cancel_drain(struct request *request) {
    return set_draining(request, false);
}

const struct api_route drain_routes[] = {
    {GET, API("drain", get_drain), MONITORING},
    {PUT, API("drain", begin_drain), ADMINISTRATOR},
    {DELETE, API("drain", cancel_drain), ADMINISTRATOR},
    {.pattern = NULL},
};
