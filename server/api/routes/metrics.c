#include "server/metrics/metrics.h"
#include "server/api/routes/table.h"
#include "server/http/target.h"
#include "server/metrics/detailed.h"

struct scrape_job {
    struct scrape scrape;
    struct object_metrics *objects;
};

static void end_scrape(void *context) {
    struct scrape_job *job = context;
    if (job->objects != NULL)
        object_metrics_free(job->objects);
    json_decref(job->scrape.vhosts);
}

static bool send_samples(struct request *request) {
    struct scrape_job *job = request->job;
    if (object_metrics_write(job->objects, request->out, (size_t)16 * STEP_SIZE))
        return reply_end(request);
    return reply_part(request, send_samples);
}

/* Takes over the scrape's vhosts. */
static bool reply_metrics(struct request *request, struct scrape scrape) {
    struct scrape_job *job = request_new_job(request, sizeof *job, end_scrape);
    *job = (struct scrape_job){.scrape = scrape};
    request->content_type = METRICS_CONTENT_TYPE;
    if (request->node->cluster != NULL && scrape.endpoint != ENDPOINT_DETAILED)
        cluster_metrics_write(request->node, request->out);
    if (request->broker == NULL) {
        standby_metrics_write(request->node, scrape.endpoint, request->out);
        return reply_end(request);
    }
    node_metrics_write(request->node, scrape.endpoint, request->out);
    job->objects = object_metrics_new(request->node, scrape);
    return send_samples(request);
}

static bool get_metrics(struct request *request) {
    return reply_metrics(request, (struct scrape){.endpoint = ENDPOINT_AGGREGATED});
}

static bool get_metrics_per_object(struct request *request) {
    return reply_metrics(request, (struct scrape){.endpoint = ENDPOINT_PER_OBJECT});
}

static bool get_detailed_metrics(struct request *request) {
    struct scrape scrape = {.endpoint = ENDPOINT_DETAILED};
    const struct http_parameter *given;
    for (size_t i = 0; (given = http_target_query(request->target, i)) != NULL; i++) {
        if (strcmp(given->key, "family") == 0)
            scrape.families |= detailed_family(given->value);
        if (strcmp(given->key, "vhost") != 0)
            continue;
        if (scrape.vhosts == NULL)
            scrape.vhosts = json_object();
        json_object_set_new_nocheck(scrape.vhosts, given->value, json_true());
    }
    return reply_metrics(request, scrape);
}

const struct api_route metrics_routes[] = {
    {GET, AT("metrics", get_metrics), MONITORING, ON_STANDBY},
    {GET, AT("metrics/per-object", get_metrics_per_object), MONITORING, ON_STANDBY},
    {GET, AT("metrics/detailed", get_detailed_metrics), MONITORING, ON_STANDBY},
    {.pattern = NULL},
};
