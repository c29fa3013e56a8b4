/* Shorthand for the table of routes that ends each file of this folder. */
#pragma once

#include "server/api/router.h"

#define GET .method = EVHTTP_REQ_GET
#define PUT .method = EVHTTP_REQ_PUT, .json = true
#define POST .method = EVHTTP_REQ_POST
#define DELETE .method = EVHTTP_REQ_DELETE
#define AT(path, handler) .pattern = (path), .handle = (handler)
#define API(path, handler) AT("api/" path, handler)

#define ADMINISTRATOR .role = ROLE_ADMINISTRATOR
#define MONITORING .role = ROLE_MONITORING
#define POLICYMAKER .role = ROLE_POLICYMAKER
#define ON_STANDBY .on_standby = true
#define QUEUE(path, handler) API("queues/:vhost/:queue" path, handler), .subject = SUBJECT_QUEUE
#define EXCHANGE(path, handler)                                                                    \
    API("exchanges/:vhost/:exchange" path, handler), .subject = SUBJECT_EXCHANGE
#define CHECK(path, handler) GET, API("health/checks/" path, handler)
#define TEST(path, handler)                                                                        \
    POST, API("test/" path, handler), ADMINISTRATOR, .json = true, .test = true

extern const struct api_route metrics_routes[], page_routes[], login_routes[], node_routes[],
    cluster_routes[], vhosts_routes[], users_routes[], queues_routes[], groups_routes[],
    exchanges_routes[], bindings_routes[], clients_routes[], consumers_routes[], messages_routes[],
    browse_routes[], jobs_routes[], definitions_routes[], policies_routes[], limits_routes[],
    parameters_routes[], topic_permissions_routes[], test_controls_routes[], status_routes[],
    attention_routes[], paths_routes[];
extern const struct api_route compaction_routes[];
extern const struct api_route drain_routes[];
