/* Global parameters: named values that operators and their tools keep in the broker. */
#pragma once

#include "server/broker/topology/vhost.h"

#define CLUSTER_NAME_PARAMETER "cluster_name"

/* A parameter is a table of its "name" and its "value", which may have any type. */
bool parameter_check(struct amqp_bytes parameter, struct amqp_error *error);
/* Creates or replaces it. */
bool topology_put_parameter(struct topology *topology, struct amqp_bytes parameter,
                            struct amqp_error *error);
/* False if there is none. */
bool topology_delete_parameter(struct topology *topology, struct amqp_bytes name);
/* Empty if there is none. */
struct amqp_bytes topology_parameter_named(struct topology *topology, struct amqp_bytes name);
/* Empty unless an operator has set one. */
struct amqp_bytes topology_cluster_name(struct topology *topology);

typedef void parameter_visitor(void *context, struct amqp_bytes parameter);

void topology_each_parameter(struct topology *topology, parameter_visitor *visit, void *context);
