/* The handlers that route_table.c names, by the file that has them. */
#pragma once

#include "server/http/request.h"

/* page.c, metrics.c and caller.c */
request_step get_page_file, get_metrics, get_metrics_per_object, post_login, get_whoami;
/* api_node.c */
request_step get_overview, get_cluster_name, list_nodes, get_node, list_nothing, check_aliveness,
    check_alarms, check_serving, check_connection_limit, check_port, check_protocol;
/* api_vhosts.c */
request_step list_vhosts, get_vhost, put_vhost, delete_vhost, list_policies, get_policy, put_policy,
    delete_policy;
/* api_users.c */
request_step list_users, list_users_without_permissions, get_user, put_user, delete_user,
    delete_users, list_permissions, get_permission, put_permission, delete_permission;
/* api_queues.c */
request_step list_queues, get_queue, put_queue, delete_queue, purge_queue, pause_queue,
    resume_queue;
/* api_exchanges.c */
request_step list_exchanges, get_exchange, put_exchange, delete_exchange;
/* api_bindings.c */
request_step list_bindings, list_queue_bindings, list_bindings_from, list_bindings_to,
    list_bindings_between, get_binding, post_binding, delete_binding;
/* api_clients.c */
request_step list_connections, get_connection, delete_connections, list_channels, get_channel,
    list_consumers;
/* api_messages.c */
request_step publish_message, take_messages, import_messages;
/* api_repair.c */
request_step browse_messages, browse_message, browse_body, remove_messages, move_messages,
    redrive_messages;
/* definitions_export.c and definitions_import.c */
request_step get_definitions, post_definitions;
/* api_test.c */
request_step test_crash, test_restart, test_reset, test_advance_clock, test_drop_connections,
    test_block, test_unblock, test_nack_next, test_wait;
