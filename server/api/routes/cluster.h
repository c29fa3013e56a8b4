/* What the routes for nodes and queues tell of a cluster. */
#pragma once

#include "server/api/request.h"
#include "server/replication/report.h"

/* Only for a node that is in a cluster. */
struct cluster_report request_cluster_report(const struct request *request);
/* As RabbitMQ names nodes: "wqd@HOST". It lies in the request's pool. */
struct amqp_bytes member_name(struct request *request, const struct node_report *member);
/* Adds `leader`, `members` and `online`, as a quorum queue has them. */
void put_queue_members(const struct request *request, json_t *queue);
