/* A broker with all that serves it: its users, its sessions, its AMQP ports and its API. A process
 * that runs alone has one for its whole life, and a cluster's node one for each time it leads. */
#pragma once

#include "server/net/connection.h"
#include "server/server.h"

#define SHUTDOWN_REASON "broker forced connection closure with reason 'shutdown'"

struct cluster;
struct service;

struct broker_options broker_options_of(const struct settings *settings, struct auth *auth);

/* `cluster` is NULL for a broker that runs alone. Logs a failure, and returns NULL. */
struct service *service_start(struct server *server, struct cluster *cluster);
/* Sleeps until there is work, or at most until `until_us`, and does it. */
void service_turn(struct service *service, uint64_t until_us);
struct connections *service_connections(const struct service *service);

/* Takes no new clients, confirms what those it has have sent, and tells them to go. */
void service_dismiss(struct service *service, const char *reason);
/* Each goes on turning until then at most. A leader that is deposed meanwhile ends at once. */
void service_await_commit(struct service *service, uint64_t until_us);
void service_await_clients(struct service *service, uint64_t until_us);
/* Drops every client, sending nothing more. Only service_finish may follow. */
void service_drop_clients(struct service *service);
/* Takes it apart. A broker that runs alone commits what is left, and this returns whether it could.
 */
bool service_finish(struct service *service);
