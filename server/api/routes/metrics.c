#include "server/metrics/metrics.h"
#include "server/api/routes/table.h"

static void end_scrape(void *context) {
    object_metrics_free(*(struct object_metrics **)context);
}

static bool send_samples(struct request *request) {
    struct object_metrics **job = request->job;
    if (object_metrics_write(*job, request->out, (size_t)16 * STEP_SIZE))
        return reply_end(request);
    return reply_part(request, send_samples);
}

static bool reply_metrics(struct request *request, bool per_object) {
    request->content_type = METRICS_CONTENT_TYPE;
    if (request->node->cluster != NULL)
        cluster_metrics_write(request->node, request->out);
    if (request->broker == NULL) {
        standby_metrics_write(request->node, per_object, request->out);
        return reply_end(request);
    }
    node_metrics_write(request->node, per_object, request->out);
    struct object_metrics **job = request_new_job(request, sizeof *job, end_scrape);
    *job = object_metrics_new(request->node, per_object);
    return send_samples(request);
}

static bool get_metrics(struct request *request) {
    return reply_metrics(request, false);
}

static bool get_metrics_per_object(struct request *request) {
    return reply_metrics(request, true);
}

const struct api_route metrics_routes[] = {
    {GET, AT("metrics", get_metrics), MONITORING, ON_STANDBY},
    {GET, AT("metrics/per-object", get_metrics_per_object), MONITORING, ON_STANDBY},
    {.pattern = NULL},
};
