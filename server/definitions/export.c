#include "server/definitions/export.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/version.h"
#include "server/definitions/for_rabbitmq.h"
#include "server/definitions/specs.h"

struct exporter {
    struct topology *topology;
    struct vhost *only;  /* NULL for the whole broker */
    struct vhost *vhost; /* the one being visited */
    struct buffer table;
    /* Each is a list's number and a long string: an entry's table, or nothing to begin the list. */
    struct buffer pieces;
    enum list list; /* the one being noted */
    struct cursor unsent;
    const char *separator; /* NULL before the first list */
    bool for_rabbitmq;
    struct fitting fitting;
};

void export_free(struct exporter *job) {
    buffer_free(&job->table);
    buffer_free(&job->pieces);
    json_decref(fitting_finish(&job->fitting));
    free(job);
}

static void add_entry(struct exporter *job) {
    put_u8(&job->pieces, (uint8_t)job->list);
    put_long_string(&job->pieces, buffer_bytes(&job->table));
    job->table.size = 0;
}

/* The file of one vhost names none, so that it can be loaded into another. */
static void add_entry_of_vhost(struct exporter *job) {
    if (job->only == NULL)
        table_put_text(&job->table, "vhost", vhost_name(job->vhost));
    add_entry(job);
}

static void add_user(void *context, const struct user *user) {
    struct exporter *job = context;
    write_user(&job->table, user);
    add_entry(job);
}

static void add_permission(void *context, const struct permission_spec *permission) {
    struct exporter *job = context;
    write_permission(&job->table, permission);
    table_put_text(&job->table, "vhost", permission->vhost);
    add_entry(job);
}

static void add_topic_permission(void *context, const struct topic_permission_spec *permission) {
    struct exporter *job = context;
    write_topic_permission(&job->table, permission);
    table_put_text(&job->table, "vhost", permission->vhost);
    add_entry(job);
}

static void add_global_parameter(void *context, struct amqp_bytes parameter) {
    struct exporter *job = context;
    put_bytes(&job->table, parameter);
    add_entry(job);
}

static void add_parameter(void *context, struct amqp_bytes parameter) {
    struct exporter *job = context;
    put_bytes(&job->table, parameter);
    add_entry_of_vhost(job);
}

static void add_vhost(void *context, struct vhost *vhost) {
    struct exporter *job = context;
    write_vhost(&job->table, vhost_spec(vhost));
    add_entry(job);
}

static void add_policy(void *context, const struct policy_spec *policy) {
    struct exporter *job = context;
    write_policy(&job->table, policy);
    add_entry_of_vhost(job);
}

static void add_queue(void *context, struct queue *queue) {
    struct exporter *job = context;
    struct queue_description description = queue_describe(queue);
    if (description.owner != NULL)
        return;
    write_queue(&job->table, &description);
    add_entry_of_vhost(job);
}

static void add_exchange(void *context, struct exchange *exchange) {
    struct exporter *job = context;
    struct exchange_description description = exchange_describe(exchange);
    if (description.built_in)
        return;
    write_exchange(&job->table, &description.spec);
    add_entry_of_vhost(job);
}

static void add_binding(void *context, const struct binding_spec *binding, bool stored) {
    (void)stored;
    struct exporter *job = context;
    if (!binding->to_exchange &&
        queue_describe(vhost_queue_named(job->vhost, binding->destination)).owner != NULL)
        return;
    write_binding(&job->table, binding);
    add_entry_of_vhost(job);
}

static struct exporter *enter(void *context, struct vhost *vhost) {
    struct exporter *job = context;
    job->vhost = vhost;
    return job;
}

static void add_policies(void *context, struct vhost *vhost) {
    vhost_each_policy(vhost, POLICY_ORDINARY, add_policy, enter(context, vhost));
}

static void add_parameters(void *context, struct vhost *vhost) {
    write_each_parameter(vhost, add_parameter, enter(context, vhost));
}

static void add_queues(void *context, struct vhost *vhost) {
    vhost_each_queue(vhost, add_queue, enter(context, vhost));
}

static void add_exchanges(void *context, struct vhost *vhost) {
    vhost_each_exchange(vhost, add_exchange, enter(context, vhost));
}

static void add_bindings(void *context, struct vhost *vhost) {
    vhost_each_binding(vhost, add_binding, enter(context, vhost));
}

static struct exporter *begin_list(struct exporter *job, enum list list) {
    job->list = list;
    add_entry(job);
    return job;
}

static void each_vhost(vhost_visitor *visit, struct exporter *job) {
    if (job->only != NULL)
        visit(job, job->only);
    else
        topology_each_vhost(job->topology, visit, job);
}

/* Takes over `json`. */
static void write_json(struct buffer *out, json_t *json) {
    char *text = json_dumps(json, JSON_COMPACT);
    put_bytes(out, bytes_of(text));
    free(text);
    json_decref(json);
}

static void write_list_start(struct exporter *job, struct buffer *out, enum list list) {
    static const char heading[] =
        "{\"product_name\":\"wqd\",\"product_version\":\"" WQD_VERSION "\","
        "\"rabbit_version\":\"" RABBITMQ_VERSION "\","
        "\"rabbitmq_version\":\"" RABBITMQ_VERSION "\"";
    put_bytes(out, bytes_of(job->separator == NULL ? heading : "]"));
    put_bytes(out, bytes_of(",\n\""));
    put_bytes(out, bytes_of(list_forms[list].key));
    put_bytes(out, bytes_of("\":["));
    job->separator = "\n";
}

static void write_entry(struct exporter *job, struct buffer *out, enum list list, json_t *entry) {
    if (job->for_rabbitmq && !fitting_take(&job->fitting, list, entry)) {
        json_decref(entry);
        return;
    }
    put_bytes(out, bytes_of(job->separator));
    write_json(out, entry);
    job->separator = ",\n";
}

bool export_write(struct exporter *job, struct buffer *out, size_t count) {
    for (size_t done = 0; done < count && job->unsent.left > 0; done++) {
        enum list list = take_u8(&job->unsent);
        struct amqp_bytes table = take_long_string(&job->unsent);
        if (table.size == 0)
            write_list_start(job, out, list);
        else
            write_entry(job, out, list, table_to_json(table));
    }
    if (job->unsent.left > 0)
        return false;
    put_u8(out, ']');
    if (job->for_rabbitmq) {
        put_bytes(out, bytes_of(",\n\"left_out\":"));
        write_json(out, fitting_finish(&job->fitting));
    }
    put_bytes(out, bytes_of("}\n"));
    return true;
}

struct exporter *export_new(struct topology *topology, struct auth *auth, struct vhost *vhost,
                            bool for_rabbitmq) {
    struct exporter *job = must_malloc(sizeof *job);
    *job = (struct exporter){.topology = topology, .only = vhost, .for_rabbitmq = for_rabbitmq};
    if (vhost == NULL) {
        auth_each_user(auth, add_user, begin_list(job, LIST_USERS));
        each_vhost(add_vhost, begin_list(job, LIST_VHOSTS));
        auth_each_permission(auth, add_permission, begin_list(job, LIST_PERMISSIONS));
        auth_each_topic_permission(auth, &(struct topic_permission_spec){0}, add_topic_permission,
                                   begin_list(job, LIST_TOPIC_PERMISSIONS));
        topology_each_parameter(topology, add_global_parameter,
                                begin_list(job, LIST_GLOBAL_PARAMETERS));
    }
    each_vhost(add_parameters, begin_list(job, LIST_PARAMETERS));
    each_vhost(add_policies, begin_list(job, LIST_POLICIES));
    each_vhost(add_queues, begin_list(job, LIST_QUEUES));
    each_vhost(add_exchanges, begin_list(job, LIST_EXCHANGES));
    each_vhost(add_bindings, begin_list(job, LIST_BINDINGS));
    job->unsent = cursor_over(buffer_bytes(&job->pieces));
    return job;
}
