/* Shrinking the store's file. In a cluster each node answers for its own. */
#include "server/api/routes/table.h"
#include "server/broker/commit/commit.h"
#include "server/cluster/cluster.h"

static struct store *store_of(const struct request *request) {
    struct cluster *cluster = request->node->cluster;
    return cluster != NULL ? replica_store(cluster_replica(cluster))
                           : commit_store(broker_committer(request->broker));
}

static bool get_compaction(struct request *request) {
    struct compaction_report report = store_compaction(store_of(request));
    bool has_failed = !report.is_running && report.error.text[0] != '\0';
    json_t *object = json_pack("{ss sb sn}", "node", request->node->name, "running",
                               report.is_running, "failure");
    if (has_failed)
        set_text(object, "failure", report.error.text);
    set_count(object, "compactions", report.count);
    set_count(object, "copied_bytes", report.copied);
    set_count(object, "live_bytes", report.live);
    set_count(object, "bytes_before", report.file_before);
    set_count(object, "bytes_after", report.file_after);
    return reply_json(request, STATUS_OK, object);
}

static bool start_compaction(struct request *request) {
    struct store *store = store_of(request);
    uint64_t count = store_compaction(store).count;
    log_info("user '%.*s' asks for a compaction", BYTES_ARGS(request->user));
    store_compact(store);
    return reply_json(
        request, STATUS_OK,
        json_pack("{ss sI}", "node", request->node->name, "compactions", (json_int_t)count));
}

const struct api_route compaction_routes[] = {
    {GET, API("compaction", get_compaction), MONITORING, ON_STANDBY},
    {POST, API("compaction", start_compaction), ADMINISTRATOR, ON_STANDBY, .json = true},
    {.pattern = NULL},
};
