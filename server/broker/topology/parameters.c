#include "server/broker/topology/parameters.h"

#include <stdlib.h>

#include "base/memory.h"
#include "server/broker/topology/arguments.h"

struct parameter {
    struct name_entry entry;
    uint64_t id;
    struct amqp_bytes fields;
};

static void parameter_remove(struct topology *topology, struct parameter *parameter) {
    name_index_remove(&topology->parameters, &parameter->entry);
    topology->counts.parameters--;
    bytes_free(parameter->fields);
    free(parameter);
}

void parameter_add(struct topology *topology, uint64_t id, struct amqp_bytes fields) {
    struct parameter *parameter = must_malloc(sizeof *parameter);
    *parameter = (struct parameter){.id = id, .fields = bytes_copy(fields)};
    struct amqp_bytes name = table_text(parameter->fields, "name");
    struct parameter *old = name_index_find(&topology->parameters, name);
    if (old != NULL)
        parameter_remove(topology, old);
    name_index_add(&topology->parameters, &parameter->entry, name);
    topology->counts.parameters++;
}

void parameters_free(struct topology *topology) {
    for (struct parameter *first; (first = name_index_first(&topology->parameters)) != NULL;)
        parameter_remove(topology, first);
}

bool parameter_check(struct amqp_bytes parameter, struct amqp_error *error) {
    if (parameter.size > ARGUMENTS_SIZE_MAX)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED, "a parameter has at most %d bytes",
                         ARGUMENTS_SIZE_MAX);
    struct amqp_bytes name = table_text(parameter, "name");
    return name_check("parameter", name, error) &&
           (!bytes_are(name, CLUSTER_NAME_PARAMETER) ||
            name_check("cluster", table_text(parameter, "value"), error));
}

bool topology_put_parameter(struct topology *topology, struct amqp_bytes parameter,
                            struct amqp_error *error) {
    const struct parameter *old =
        name_index_find(&topology->parameters, table_text(parameter, "name"));
    struct topology_counts more = {.parameters = old == NULL};
    if (!parameter_check(parameter, error) || !topology_has_room(topology, more, error))
        return false;
    uint64_t id = old != NULL ? old->id : commit_new_id(topology->committer);
    record_parameter(topology, id, parameter);
    parameter_add(topology, id, parameter);
    return true;
}

bool topology_delete_parameter(struct topology *topology, struct amqp_bytes name) {
    struct parameter *parameter = name_index_find(&topology->parameters, name);
    if (parameter == NULL)
        return false;
    record_delete(topology, parameter->id);
    parameter_remove(topology, parameter);
    return true;
}

struct amqp_bytes topology_parameter_named(struct topology *topology, struct amqp_bytes name) {
    const struct parameter *parameter = name_index_find(&topology->parameters, name);
    return parameter != NULL ? parameter->fields : (struct amqp_bytes){0};
}

struct amqp_bytes topology_cluster_name(struct topology *topology) {
    return table_text(topology_parameter_named(topology, bytes_of(CLUSTER_NAME_PARAMETER)),
                      "value");
}

void topology_each_parameter(struct topology *topology, parameter_visitor *visit, void *context) {
    struct parameter *parameter;
    NAME_INDEX_FOREACH (parameter, &topology->parameters)
        visit(context, parameter->fields);
}
