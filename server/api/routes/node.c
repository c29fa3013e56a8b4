/* The nodes: the overview, their stats and their health. */
#include <openssl/ssl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "server/api/census.h"
#include "server/api/listing.h"
#include "server/api/principal.h"
#include "server/api/routes/cluster.h"
#include "server/api/routes/node.h"
#include "server/api/routes/table.h"
#include "server/api/samples.h"
#include "server/api/stats.h"
#include "server/broker/queue/queues.h"
#include "server/broker/topology/declare.h"
#include "server/broker/topology/parameters.h"
#include "server/session/sessions.h"

static const char *const protocols[LISTENER_COUNT] = {
    [LISTENER_AMQP] = "amqp",   [LISTENER_AMQPS] = "amqp/ssl",          [LISTENER_HTTP] = "http",
    [LISTENER_HTTPS] = "https", [LISTENER_METRICS] = "http/prometheus",
};

static json_t *exchange_types(void) {
    json_t *types = json_array();
    for (size_t i = 0; exchange_type_name(i) != NULL; i++)
        json_array_append_new(types, json_pack("{ss ss sb}", "name", exchange_type_name(i),
                                               "description", "", "enabled", true));
    return types;
}

static json_t *listeners(const struct request *request) {
    json_t *list = json_array();
    for (enum listener_kind kind = 0; kind < LISTENER_COUNT; kind++) {
        const struct listener *listener = &request->node->listeners[kind];
        if (listener->fd < 0)
            continue;
        json_t *entry =
            json_pack("{ss si sb s{}}", "protocol", protocols[kind], "port", listener->port, "tls",
                      kind == LISTENER_AMQPS || kind == LISTENER_HTTPS, "socket_opts");
        set_text(entry, "node", request->node->name);
        set_text(entry, "ip_address", request->node->listeners[kind].address);
        json_array_append_new(list, entry);
    }
    return list;
}

static struct amqp_bytes cluster_name(const struct request *request) {
    struct amqp_bytes given = topology_cluster_name(request_topology(request));
    return given.size > 0 ? given : bytes_of(request->node->cluster_name);
}

json_t *alarm_names(unsigned alarms) {
    static const struct {
        enum broker_alarm alarm;
        const char *name;
    } names[] = {{ALARM_DISK, "disk"}, {ALARM_MEMORY, "memory"}, {ALARM_TEST, "test"}};
    json_t *list = json_array();
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        if (alarms & names[i].alarm)
            json_array_append_new(list, json_string(names[i].name));
    }
    return list;
}

static json_t *own_status(const struct request *request) {
    json_t *status = json_pack("{so}", "alarms", alarm_names(broker_alarms(request->broker)));
    set_count(status, "pid", (uint64_t)getpid());
    set_text(status, "data_dir", request->settings->data_dir);
    set_count(status, "uptime_ms", node_uptime_ms(request->node));
    set_count(status, "now", broker_now(request->broker));
    set_flag(status, "test_controls", request->settings->test_controls);
    const struct broker_stats *stats = broker_stats(request->broker);
    const struct histogram *commits = &stats->commit_us;
    set_count(status, "boot", stats->boot);
    set_count(status, "memory_used", stats->memory_used);
    set_count(status, "memory_limit", stats->memory_limit);
    set_count(status, "disk_file_bytes", stats->disk_file_bytes);
    set_count(status, "disk_live_bytes", stats->disk_live_bytes);
    set_count(status, "disk_free_bytes", stats->disk_free_bytes);
    set_count(status, "disk_reserve", stats->disk_reserve);
    set_count(status, "commits", commits->count);
    set_count(status, "commit_mean_us", commits->count > 0 ? commits->sum / commits->count : 0);
    set_count(status, "damaged_messages", stats->damaged);
    return status;
}

/* Of what the principal may see. */
struct overview_job {
    json_t *overview, *depths;
    struct totals totals;
};

static void end_overview(void *context) {
    struct overview_job *job = context;
    json_decref(job->overview);
}

/* Who may see the whole node gets its message counters, which outlast the queues. */
static void add_totals(struct request *request, struct amqp_bytes vhost,
                       const struct totals *totals) {
    struct overview_job *job = request->job;
    job->totals.queues += totals->queues;
    job->totals.exchanges += totals->exchanges;
    counts_add(&job->totals.counts, &totals->counts);
    stats_add_vhost_depths(request->stats, vhost, &totals->counts, job->depths);
    if (!principal_has_role(request, ROLE_MONITORING))
        stats_add_vhost_messages(request->stats, vhost, &totals->counters, job->overview);
}

static void count_vhost(struct request *request, struct vhost *vhost, const struct totals *totals) {
    add_totals(request, vhost_name(vhost), totals);
    if (!principal_has_role(request, ROLE_MONITORING))
        samples_add_vhost(request, vhost, totals);
}

static void put_object_totals(struct request *request, const struct totals *totals,
                              json_t *objects) {
    uint64_t connections = 0, channels = 0;
    struct session *session = sessions_first(request->node->sessions);
    for (; session != NULL; session = session_next(session)) {
        const struct session_info *info = session_info(session);
        if (principal_may_watch(request, info->user)) {
            connections++;
            channels += info->channel_count;
        }
    }
    set_count(objects, "queues", totals->queues);
    set_count(objects, "exchanges", totals->exchanges);
    set_count(objects, "connections", connections);
    set_count(objects, "channels", channels);
    set_count(objects, "consumers", totals->counts.consumers);
}

static bool finish_overview(struct request *request) {
    if (!walk_step(request->walk, WALK_STEP_SIZE))
        return request_continue(request, finish_overview);
    struct overview_job *job = request->job;
    json_t *overview = job->overview;
    put_object_totals(request, &job->totals, json_object_get(overview, "object_totals"));
    if (principal_has_role(request, ROLE_MONITORING)) {
        stats_put_node_messages(request->stats, overview);
        stats_put_churn(request->stats, json_object_get(overview, "churn_rates"));
        samples_add_node(request, &job->totals.counts);
        json_object_set_new(overview, "listeners", listeners(request));
        json_object_set_new(overview, "status", own_status(request));
    }
    samples_put(request, job->depths, overview);
    return reply_object(request, json_incref(overview));
}

static bool get_overview(struct request *request) {
    json_t *objects = json_object(), *depths = json_object(), *churn = json_object();

    // clang-format off
    json_t *overview = json_pack("{ss ss ss ss ss ss sb so so so so}",
        "product_name", "wqd",
        "product_version", WQD_VERSION,
        "rabbitmq_version", RABBITMQ_VERSION,
        "management_version", RABBITMQ_VERSION,
        "rates_mode", "basic",
        "default_queue_type", request->settings->default_queue_type == DEFAULT_QUORUM ? "quorum" : "classic",
        "disable_stats", false,
        "exchange_types", exchange_types(),
        "object_totals", objects,
        "queue_totals", depths,
        "churn_rates", churn);
    // clang-format on
    set_bytes(overview, "cluster_name", cluster_name(request));
    set_text(overview, "node", request->node->name);
    set_flag(overview, "draining", queues_are_draining(broker_queues(request->broker)));

    struct overview_job *job = request_new_job(request, sizeof *job, end_overview);
    *job = (struct overview_job){overview, .depths = depths};
    /* The fields are there even if no vhost is. */
    add_totals(request, bytes_of(""), &(struct totals){0});
    census_start(request, count_vhost);
    return samples_prepare(request) && finish_overview(request);
}

static bool get_cluster_name(struct request *request) {
    json_t *reply = json_object();
    set_bytes(reply, "name", cluster_name(request));
    return reply_object(request, reply);
}

static json_t *render_own_node(struct request *request, const struct row *row) {
    json_t *node =
        json_pack("{ss sb sb s[] s[] ss ss so}", "type", "disc", "running", true, "being_drained",
                  false, "partitions", "cluster_links", "rates_mode", "basic", "rabbitmq_version",
                  RABBITMQ_VERSION, "exchange_types", exchange_types());
    set_bytes(node, "name", row->name);
    json_object_set_new(node, "os_pid", json_sprintf("%d", getpid()));
    set_text(node, "db_dir", request->settings->data_dir);
    set_count(node, "uptime", node_uptime_ms(request->node));
    set_count(node, "processors", (uint64_t)sysconf(_SC_NPROCESSORS_ONLN));
    set_flag(node, "mem_alarm", broker_alarms(request->broker) & ALARM_MEMORY);
    set_flag(node, "disk_free_alarm", broker_alarms(request->broker) & ALARM_DISK);
    const struct broker_stats *stats = broker_stats(request->broker);
    set_count(node, "mem_used", stats->memory_used);
    set_count(node, "mem_limit", stats->memory_limit);
    set_count(node, "disk_free", stats->disk_free_bytes);
    set_count(node, "disk_free_limit", stats->disk_reserve);
    struct process_stats process = process_stats();
    set_count(node, "fd_used", process.open_files);
    set_count(node, "fd_total", process.open_files_max);
    set_count(node, "sockets_used", sessions_totals(request->node->sessions)->connections);
    set_count(node, "sockets_total", request->settings->max_connections);
    stats_put_churn(request->stats, node);
    return node;
}

/* Of a standby only what the leader knows is told. NULL if there is no such node. */
static json_t *render_node(struct request *request, const struct row *row) {
    if (bytes_are(row->name, request->node->name))
        return render_own_node(request, row);
    if (request->node->cluster == NULL)
        return NULL;
    struct cluster_report report = request_cluster_report(request);
    for (const struct node_report *each = report.nodes; each < report.nodes + CLUSTER_SIZE; each++)
        if (bytes_equal(member_name(request, each), row->name))
            return json_pack("{so ss sb sb s[] s[] sb sb}", "name", bytes_to_json(row->name),
                             "type", "disc", "running", each->role != NODE_UNREACHABLE,
                             "being_drained", false, "partitions", "cluster_links", "mem_alarm",
                             false, "disk_free_alarm", each->is_full);
    return NULL;
}

static bool list_nodes(struct request *request) {
    struct listing *listing = listing_new(request, render_node);
    if (request->node->cluster == NULL) {
        listing_add(listing, (struct amqp_bytes){0}, bytes_of(request->node->name));
        return listing_reply(listing);
    }
    struct cluster_report report = request_cluster_report(request);
    for (size_t i = 0; i < CLUSTER_SIZE; i++)
        listing_add(listing, (struct amqp_bytes){0}, member_name(request, &report.nodes[i]));
    return listing_reply(listing);
}

static bool get_node(struct request *request) {
    json_t *node = render_node(request, &(struct row){.name = request_variable(request, "node")});
    return node != NULL ? reply_object(request, node) : reply_not_found(request);
}

static bool list_nothing(struct request *request) {
    return listing_reply(listing_new(request, NULL));
}

/* Of RabbitMQ's parts, `binary` stands for the messages and buffers. A standby's memory is not
 * known here, and "not_available" is RabbitMQ's word for that. */
static bool get_memory(struct request *request) {
    struct row row = {.name = request_variable(request, "node")};
    if (!bytes_are(row.name, request->node->name)) {
        json_t *other = render_node(request, &row);
        bool exists = other != NULL;
        json_decref(other);
        return exists ? reply_object(request, json_pack("{ss}", "memory", "not_available"))
                      : reply_not_found(request);
    }
    uint64_t resident = process_stats().resident_bytes;
    uint64_t messages = min_u64(broker_stats(request->broker)->memory_used, resident);
    return reply_object(request,
                        json_pack("{s{sI sI ss s{sI}}}", "memory", "binary", (json_int_t)messages,
                                  "other_system", (json_int_t)(resident - messages), "strategy",
                                  "rss", "total", "rss", (json_int_t)resident));
}

static bool get_version(struct request *request) {
    return reply_json(request, STATUS_OK, json_string(RABBITMQ_VERSION));
}

static bool get_auth(struct request *request) {
    return reply_json(request, STATUS_OK, json_pack("{sb}", "oauth_enabled", false));
}

/* Health */

static json_t *healthy(void) {
    return json_pack("{ss}", "status", "ok");
}

/* Takes over `details`, which may be NULL. */
static bool reply_unhealthy(struct request *request, const char *reason, const char *key,
                            json_t *details) {
    return reply_json(request, STATUS_UNAVAILABLE,
                      json_pack("{ss ss so*}", "status", "failed", "reason", reason, key, details));
}

static bool reply_healthy(struct request *request) {
    return reply_json(request, STATUS_OK, healthy());
}

static bool check_serving(struct request *request) {
    const char *problem =
        request->node->cluster != NULL ? request_cluster_report(request).problem : NULL;
    return problem != NULL ? reply_unhealthy(request, problem, "details", NULL)
                           : reply_healthy(request);
}

static bool check_quorum_critical(struct request *request) {
    if (request->node->cluster != NULL && request_cluster_report(request).is_quorum_critical)
        return reply_unhealthy(request, "the cluster cannot do without this node", "details", NULL);
    return reply_healthy(request);
}

static unsigned own_alarms(const struct request *request) {
    if (request->broker != NULL)
        return broker_alarms(request->broker);
    struct cluster_report report = request_cluster_report(request);
    return report.nodes[report.self].is_full ? ALARM_DISK : 0;
}

static bool check_alarms(struct request *request) {
    json_t *names = alarm_names(own_alarms(request));
    json_t *alarms = json_array();
    for (size_t i = 0; i < json_array_size(names); i++) {
        json_t *alarm = json_pack("{sO}", "resource", json_array_get(names, i));
        set_text(alarm, "node", request->node->name);
        json_array_append_new(alarms, alarm);
    }
    json_decref(names);
    if (json_array_size(alarms) > 0)
        return reply_unhealthy(request, "an alarm blocks publishers", "alarms", alarms);
    json_decref(alarms);
    return reply_healthy(request);
}

static bool check_aliveness(struct request *request) {
    if (broker_alarms(request->broker) != 0)
        return check_alarms(request);
    return reply_when_stored(request, STATUS_OK, healthy());
}

static bool check_connection_limit(struct request *request) {
    uint64_t limit = request->settings->max_connections;
    if (limit > 0 && request->broker != NULL &&
        sessions_totals(request->node->sessions)->connections >= limit)
        return reply_unhealthy(request, "the limit of connections is reached", "limit",
                               json_integer((json_int_t)limit));
    return check_serving(request);
}

static bool check_port(struct request *request) {
    int64_t port;
    if (!parse_integer((const char *)request_variable(request, "port").data, &port))
        return request_refuse(request, "the port must be a number");
    for (enum listener_kind kind = 0; kind < LISTENER_COUNT; kind++) {
        const struct listener *listener = &request->node->listeners[kind];
        if (listener->fd >= 0 && listener->port == port)
            return reply_json(request, STATUS_OK,
                              json_pack("{ss si}", "status", "ok", "port", listener->port));
    }
    return reply_unhealthy(request, "No active listener", "missing", json_integer(port));
}

static bool listens_for(const struct request *request, const char *name) {
    static const char *const other_names[LISTENER_COUNT] = {
        [LISTENER_AMQP] = "amqp091",       [LISTENER_AMQPS] = "amqps",
        [LISTENER_HTTP] = "management",    [LISTENER_HTTPS] = "management/ssl",
        [LISTENER_METRICS] = "prometheus",
    };
    for (enum listener_kind kind = 0; kind < LISTENER_COUNT; kind++) {
        if (strcasecmp(name, protocols[kind]) == 0 || strcasecmp(name, other_names[kind]) == 0)
            return request->node->listeners[kind].fd >= 0;
    }
    return false;
}

static bool check_protocol(struct request *request) {
    char *names = pool_keep(&request->pool,
                            strdup((const char *)request_variable(request, "protocols").data));
    while (names != NULL) {
        const char *name = strsep(&names, ",");
        if (!listens_for(request, name))
            return reply_unhealthy(request, "No active listener", "missing",
                                   json_pack("[o]", bytes_to_json(bytes_of(name))));
    }
    return reply_healthy(request);
}

static bool check_cluster_size(struct request *request) {
    if (request->node->cluster == NULL)
        return reply_healthy(request);
    struct cluster_report report = request_cluster_report(request);
    for (size_t i = 0; i < CLUSTER_SIZE; i++) {
        if (report.nodes[i].role == NODE_UNREACHABLE)
            return reply_unhealthy(request, "a node cannot be reached", "node",
                                   bytes_to_json(member_name(request, &report.nodes[i])));
    }
    return reply_healthy(request);
}

static bool check_named_node(struct request *request) {
    struct amqp_bytes name = request_variable(request, "node");
    if (bytes_are(name, request->node->name))
        return check_serving(request);
    if (request->node->cluster == NULL)
        return reply_not_found(request);
    struct cluster_report report = request_cluster_report(request);
    for (size_t i = 0; i < CLUSTER_SIZE; i++) {
        if (bytes_equal(member_name(request, &report.nodes[i]), name))
            return report.nodes[i].role == NODE_UNREACHABLE
                       ? reply_unhealthy(request, "the node cannot be reached", "details", NULL)
                       : reply_healthy(request);
    }
    return reply_not_found(request);
}

static void note_if_expired(json_t *expired, const X509 *certificate, time_t by) {
    const ASN1_TIME *end = X509_get0_notAfter(certificate);
    struct tm date;
    char subject[256], text[32];
    if (X509_cmp_time(end, &by) > 0 || ASN1_TIME_to_tm(end, &date) != 1)
        return;
    strftime(text, sizeof text, "%F %T", &date);
    X509_NAME_oneline(X509_get_subject_name(certificate), subject, sizeof subject);
    json_array_append_new(expired, json_pack("{so ss}", "subject", bytes_to_json(bytes_of(subject)),
                                             "expires_on", text));
}

/* Looks at the certificate and the chain that are being served, whatever their file holds now. */
static bool check_certificates(struct request *request) {
    static const struct {
        const char *name;
        int64_t days;
    } units[] = {{"days", 1}, {"weeks", 7}, {"months", 30}, {"years", 365}};
    enum { DAYS_MAX = 1000000, SECONDS_A_DAY = 86400 };
    int64_t within, days = 0;
    for (size_t i = 0; i < ARRAY_COUNT(units); i++) {
        if (bytes_are(request_variable(request, "unit"), units[i].name))
            days = units[i].days;
    }
    if (days == 0 ||
        !parse_integer((const char *)request_variable(request, "within").data, &within) ||
        within < 0)
        return request_refuse(request, "give a number of days, weeks, months or years");
    SSL_CTX *tls = *request->node->tls;
    if (tls == NULL)
        return reply_healthy(request);
    time_t by = time(NULL) + (within < DAYS_MAX / days ? within * days : DAYS_MAX) * SECONDS_A_DAY;
    json_t *expired = json_array();
    STACK_OF(X509) *chain = NULL;
    SSL_CTX_get0_chain_certs(tls, &chain);
    note_if_expired(expired, SSL_CTX_get0_certificate(tls), by);
    for (int i = 0; i < sk_X509_num(chain); i++)
        note_if_expired(expired, sk_X509_value(chain, i), by);
    if (json_array_size(expired) > 0)
        return reply_unhealthy(request, "a certificate expires within that time", "expired",
                               expired);
    json_decref(expired);
    return reply_healthy(request);
}

const struct api_route node_routes[] = {
    {GET, API("overview", get_overview)},
    {GET, API("cluster-name", get_cluster_name)},
    {GET, API("nodes", list_nodes), MONITORING},
    {GET, API("nodes/:node", get_node), MONITORING},
    {GET, API("aliveness-test/:vhost", check_aliveness)},
    {CHECK("alarms", check_alarms)},
    {CHECK("local-alarms", check_alarms), ON_STANDBY},
    {CHECK("virtual-hosts", check_serving), ON_STANDBY},
    {CHECK("is-in-service", check_serving), ON_STANDBY},
    {CHECK("node-is-quorum-critical", check_quorum_critical), ON_STANDBY},
    {CHECK("ready-to-serve-clients", check_connection_limit), ON_STANDBY},
    {CHECK("below-node-connection-limit", check_connection_limit), ON_STANDBY},
    {CHECK("port-listener/:port", check_port), ON_STANDBY},
    {CHECK("protocol-listener/:protocols", check_protocol), ON_STANDBY},
    {CHECK("metadata-store/initialized", check_serving), ON_STANDBY},
    {CHECK("metadata-store/initialized/with-data", check_serving), ON_STANDBY},
    {CHECK("quorum-queues-without-elected-leaders/all-vhosts", check_serving), ON_STANDBY},
    {CHECK("quorum-queues-without-elected-leaders/all-vhosts/pattern/:pattern", check_serving),
     ON_STANDBY},
    {CHECK("quorum-queues-without-elected-leaders/vhost/:name", check_serving), ON_STANDBY},
    {CHECK("quorum-queues-without-elected-leaders/vhost/:name/pattern/:pattern", check_serving),
     ON_STANDBY},
    {CHECK("reached-target-cluster-size", check_cluster_size), ON_STANDBY},
    {CHECK("certificate-expiration/:within/:unit", check_certificates), ON_STANDBY},
    {GET, API("healthchecks/node", check_serving), MONITORING, ON_STANDBY},
    {GET, API("healthchecks/node/:node", check_named_node), MONITORING},
    {GET, API("nodes/:node/memory", get_memory), MONITORING},
    {GET, API("version", get_version), ON_STANDBY},
    {GET, API("auth", get_auth), ON_STANDBY},
    {GET, API("deprecated-features", list_nothing)},
    {GET, API("deprecated-features/used", list_nothing)},
    {GET, API("extensions", list_nothing)},
    {GET, API("feature-flags", list_nothing)},
    {.pattern = NULL},
};
