#include "server/definitions/export.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/version.h"
#include "server/definitions/specs.h"

struct exporter {
    struct topology *topology;
    struct vhost *only;  /* NULL for the whole broker */
    struct vhost *vhost; /* the one being visited */
    struct buffer table;
    /* Pairs of long strings: JSON text, and then a table that may be empty. */
    struct buffer pieces;
    const char *separator;
    struct cursor unsent;
};

void export_free(struct exporter *job) {
    buffer_free(&job->table);
    buffer_free(&job->pieces);
    free(job);
}

static void add_piece(struct exporter *job, const char *text) {
    put_long_string(&job->pieces, bytes_of(text));
    put_long_string(&job->pieces, buffer_bytes(&job->table));
    job->table.size = 0;
}

static void add_entry(struct exporter *job) {
    add_piece(job, job->separator);
    job->separator = ",\n";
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
    vhost_each_policy(vhost, add_policy, enter(context, vhost));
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

/* Ends the list before it. */
static struct exporter *begin_list(struct exporter *job, const char *name) {
    add_piece(job, "],\n\"");
    add_piece(job, name);
    add_piece(job, "\":[");
    job->separator = "\n";
    return job;
}

static void each_vhost(vhost_visitor *visit, struct exporter *job) {
    if (job->only != NULL)
        visit(job, job->only);
    else
        topology_each_vhost(job->topology, visit, job);
}

bool export_write(struct exporter *job, struct buffer *out, size_t count) {
    for (size_t done = 0; done < count && job->unsent.left > 0; done++) {
        put_bytes(out, take_long_string(&job->unsent));
        struct amqp_bytes table = take_long_string(&job->unsent);
        if (table.size == 0)
            continue;
        json_t *entry = table_to_json(table);
        char *text = json_dumps(entry, JSON_COMPACT);
        put_bytes(out, bytes_of(text));
        free(text);
        json_decref(entry);
    }
    return job->unsent.left == 0;
}

struct exporter *export_new(struct topology *topology, struct auth *auth, struct vhost *vhost) {
    struct exporter *job = must_malloc(sizeof *job);
    *job = (struct exporter){.topology = topology, .only = vhost};
    add_piece(job, "{\"product_name\":\"wqd\",\"product_version\":\"" WQD_VERSION "\","
                   "\"rabbit_version\":\"" RABBITMQ_VERSION "\","
                   "\"rabbitmq_version\":\"" RABBITMQ_VERSION "\",\n\"parameters\":[");
    if (vhost == NULL) {
        begin_list(job, "global_parameters");
        begin_list(job, "topic_permissions");
        auth_each_user(auth, add_user, begin_list(job, "users"));
        each_vhost(add_vhost, begin_list(job, "vhosts"));
        auth_each_permission(auth, add_permission, begin_list(job, "permissions"));
    }
    each_vhost(add_policies, begin_list(job, "policies"));
    each_vhost(add_queues, begin_list(job, "queues"));
    each_vhost(add_exchanges, begin_list(job, "exchanges"));
    each_vhost(add_bindings, begin_list(job, "bindings"));
    add_piece(job, "]}\n");
    job->unsent = cursor_over(buffer_bytes(&job->pieces));
    return job;
}
