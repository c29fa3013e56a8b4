/* The cluster's status, and handing over. */
#include "server/api/routes/cluster.h"

#include <stdlib.h>

#include "server/api/routes/table.h"
#include "server/cluster/cluster.h"

enum { SKEW_MAX_MS = 1000 };

struct cluster_report request_cluster_report(const struct request *request) {
    return replicator_report(cluster_replicator(request->node->cluster));
}

static json_t *name_to_json(const struct node_report *member) {
    return json_sprintf("wqd@%s", member->name);
}

struct amqp_bytes member_name(struct request *request, const struct node_report *member) {
    struct buffer name = {0};
    put_bytes(&name, bytes_of("wqd@"));
    put_bytes(&name, bytes_of(member->name));
    return pool_keep_buffer(&request->pool, name);
}

void put_queue_members(const struct request *request, json_t *queue) {
    struct cluster_report report = request_cluster_report(request);
    json_t *members = json_array(), *online = json_array();
    for (size_t i = 0; i < CLUSTER_SIZE; i++) {
        json_array_append_new(members, name_to_json(&report.nodes[i]));
        if (report.nodes[i].is_in_sync)
            json_array_append_new(online, name_to_json(&report.nodes[i]));
    }
    set_text(queue, "leader", request->node->name);
    json_object_set_new(queue, "members", members);
    json_object_set_new(queue, "online", online);
}

static json_t *alarms_of(const struct node_report *member) {
    json_t *alarms = json_array();
    if (member->is_full)
        json_array_append_new(alarms, json_string("disk"));
    if (member->is_damaged)
        json_array_append_new(alarms, json_string("damage"));
    if (llabs(member->clock_skew_ms) > SKEW_MAX_MS)
        json_array_append_new(alarms, json_string("clock"));
    return alarms;
}

static json_t *render_member(const struct node_report *member) {
    static const char *const roles[] = {
        [NODE_UNREACHABLE] = "unreachable", [NODE_STANDBY] = "standby", [NODE_LEADER] = "leader"};
    bool is_running = member->role != NODE_UNREACHABLE;
    json_t *object =
        json_pack("{so ss sb sb sn sn sn so}", "name", name_to_json(member), "role",
                  roles[member->role], "running", is_running, "in_sync", member->is_in_sync,
                  "behind", "position", "version", "alarms", alarms_of(member));
    if (is_running) {
        set_count(object, "behind", member->behind);
        json_object_set_new(object, "position",
                            json_pack("{sI sI}", "epoch", (json_int_t)member->position.epoch,
                                      "batch", (json_int_t)member->position.number));
        set_text(object, "version", member->version);
    }
    return object;
}

static bool check_clustered(struct request *request) {
    return request->node->cluster != NULL ||
           amqp_fail(&request->error, AMQP_NOT_FOUND, "this broker runs alone, without --cluster");
}

static bool get_cluster(struct request *request) {
    if (!check_clustered(request))
        return false;
    struct cluster_report report = request_cluster_report(request);
    json_t *nodes = json_array();
    for (size_t i = 0; i < CLUSTER_SIZE; i++)
        json_array_append_new(nodes, render_member(&report.nodes[i]));
    json_t *leader = report.leader != NO_NODE ? name_to_json(&report.nodes[report.leader]) : NULL;
    return reply_json(request, STATUS_OK,
                      json_pack("{ss so? sI sb ss? sb so}", "node", request->node->name, "leader",
                                leader, "epoch", (json_int_t)report.epoch, "serving",
                                report.problem == NULL, "problem", report.problem, "etcd",
                                report.etcd_answers, "nodes", nodes));
}

/* The reply says who was asked to take over. The leader closes its connections just after it. */
static bool hand_over(struct request *request) {
    if (!check_clustered(request))
        return false;
    struct cluster_report report = request_cluster_report(request);
    size_t wanted = NO_NODE;
    if (field_is_set(&request->body, "node")) {
        struct amqp_bytes name = bytes_copy(field_name(&request->body, "node"));
        wanted = node_list_find(&request->settings->members, (const char *)name.data);
        bytes_free(name);
        if (wanted == NO_NODE && !request->body.failed)
            return request_refuse(request, "that is not one of the cluster's nodes");
    }
    if (request->body.failed)
        return false;
    size_t successor = wanted;
    if (wanted != report.self) {
        successor = replicator_choose_successor(cluster_replicator(request->node->cluster), wanted);
        if (successor == NO_NODE)
            return request_refuse(request, wanted == NO_NODE ? "no other node is in sync"
                                                             : "that node is not in sync");
        if (!report.etcd_answers)
            return request_refuse(request, "etcd does not answer, so no node could take over");
        log_info("user '%.*s' asks for a hand-over to %s", BYTES_ARGS(request->user),
                 report.nodes[successor].name);
        cluster_request_handover(request->node->cluster, successor);
    }
    return reply_json(request, STATUS_OK,
                      json_pack("{ss so sI}", "from", request->node->name, "to",
                                name_to_json(&report.nodes[successor]), "epoch",
                                (json_int_t)report.epoch));
}

const struct api_route cluster_routes[] = {
    {GET, API("cluster", get_cluster), MONITORING, ON_STANDBY},
    {POST, API("cluster/handover", hand_over), ADMINISTRATOR, .json = true},
    {.pattern = NULL},
};
