/* Writes a definitions file. Every entry is noted in one step, so the file is of one moment, and
 * becomes JSON a few at a time. */
#include "server/http/api.h"
#include "server/http/caller.h"
#include "server/http/figures.h"
#include "server/http/specs.h"

struct export_job {
    struct request *request;
    struct vhost *vhost; /* the one being visited */
    struct buffer table;
    /* Pairs of long strings: JSON text, and then a table that may be empty. */
    struct buffer pieces;
    const char *separator;
    struct cursor unsent;
};

static void end_export(void *context) {
    struct export_job *job = context;
    buffer_free(&job->table);
    buffer_free(&job->pieces);
}

static void add_piece(struct export_job *job, const char *text) {
    put_long_string(&job->pieces, bytes_of(text));
    put_long_string(&job->pieces, buffer_bytes(&job->table));
    job->table.size = 0;
}

static void add_entry(struct export_job *job) {
    add_piece(job, job->separator);
    job->separator = ",\n";
}

/* The file of one vhost names none, so that it can be loaded into another. */
static void add_entry_of_vhost(struct export_job *job) {
    if (job->request->vhost == NULL)
        table_put_text(&job->table, "vhost", vhost_name(job->vhost));
    add_entry(job);
}

static void add_user(void *context, const struct user *user) {
    struct export_job *job = context;
    write_user(&job->table, user);
    add_entry(job);
}

static void add_permission(void *context, const struct permission_spec *permission) {
    struct export_job *job = context;
    write_permission(&job->table, permission);
    table_put_text(&job->table, "vhost", permission->vhost);
    add_entry(job);
}

static void add_vhost(void *context, struct vhost *vhost) {
    struct export_job *job = context;
    write_vhost(&job->table, vhost_spec(vhost));
    add_entry(job);
}

static void add_policy(void *context, const struct policy_spec *policy) {
    struct export_job *job = context;
    write_policy(&job->table, policy);
    add_entry_of_vhost(job);
}

static void add_queue(void *context, struct queue *queue) {
    struct export_job *job = context;
    struct queue_description description = queue_describe(queue);
    if (description.owner != NULL)
        return;
    write_queue(&job->table, &description);
    add_entry_of_vhost(job);
}

static void add_exchange(void *context, struct exchange *exchange) {
    struct export_job *job = context;
    struct exchange_description description = exchange_describe(exchange);
    if (description.built_in)
        return;
    write_exchange(&job->table, &description.spec);
    add_entry_of_vhost(job);
}

static void add_binding(void *context, const struct binding_spec *binding, bool stored) {
    (void)stored;
    struct export_job *job = context;
    if (!binding->to_exchange &&
        queue_describe(vhost_queue_named(job->vhost, binding->destination)).owner != NULL)
        return;
    write_binding(&job->table, binding);
    add_entry_of_vhost(job);
}

static struct export_job *enter(void *context, struct vhost *vhost) {
    struct export_job *job = context;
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
static struct export_job *begin_list(struct export_job *job, const char *name) {
    add_piece(job, "],\n\"");
    add_piece(job, name);
    add_piece(job, "\":[");
    job->separator = "\n";
    return job;
}

static bool send_pieces(struct request *request) {
    struct export_job *job = request->job;
    for (size_t done = 0; job->unsent.left > 0; done++) {
        if (done == STEP_SIZE)
            return reply_part(request, send_pieces);
        reply_append_bytes(request, take_long_string(&job->unsent));
        struct amqp_bytes table = take_long_string(&job->unsent);
        if (table.size > 0)
            reply_append_json(request, table_to_json(table));
    }
    return reply_end(request);
}

bool get_definitions(struct request *request) {
    struct export_job *job = request_new_job(request, sizeof *job, end_export);
    job->request = request;
    add_piece(job, "{\"product_name\":\"wqd\",\"product_version\":\"" WQD_VERSION "\","
                   "\"rabbit_version\":\"" RABBITMQ_VERSION "\","
                   "\"rabbitmq_version\":\"" RABBITMQ_VERSION "\",\n\"parameters\":[");
    if (request->vhost == NULL) {
        begin_list(job, "global_parameters");
        begin_list(job, "topic_permissions");
        auth_each_user(request->auth, add_user, begin_list(job, "users"));
        caller_each_vhost(request, add_vhost, begin_list(job, "vhosts"));
        auth_each_permission(request->auth, add_permission, begin_list(job, "permissions"));
    }
    caller_each_vhost(request, add_policies, begin_list(job, "policies"));
    caller_each_vhost(request, add_queues, begin_list(job, "queues"));
    caller_each_vhost(request, add_exchanges, begin_list(job, "exchanges"));
    caller_each_vhost(request, add_bindings, begin_list(job, "bindings"));
    add_piece(job, "]}\n");
    job->unsent = cursor_over(buffer_bytes(&job->pieces));
    return send_pieces(request);
}
