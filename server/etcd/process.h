/* The etcd program as a child of this node, with its files in the data directory. It never outlives
 * the node. */
#pragma once

#include "server/etcd/endpoint.h"
#include "server/peer/network.h"
#include "server/peer/secret.h"

struct etcd_process;

/* Finds the program, or logs what to install and returns NULL. The caller frees the path. */
char *etcd_find_program(const struct settings *settings);
/* Removes a node's etcd from its data directory. */
void etcd_remove_files(const char *data_directory);

/* Takes over `program`, and borrows the rest. Logs a failure, and returns NULL. */
struct etcd_process *etcd_process_new(char *program, const struct network *network,
                                      const struct settings *settings, const struct secret *secret);
/* Stops it, and waits. Accepts NULL. */
void etcd_process_free(struct etcd_process *process);

/* `founders` tell a new etcd from any other. Without them it joins one that runs. Neither matters
 * once it has data. */
void etcd_process_start(struct etcd_process *process, const uint64_t *founders);
bool etcd_process_is_running(const struct etcd_process *process);
/* How many times in a row it has ended soon after its start. */
unsigned etcd_process_failures(const struct etcd_process *process);
bool etcd_process_has_data(const struct etcd_process *process);
void etcd_process_remove_data(struct etcd_process *process);
struct etcd_endpoint etcd_process_endpoint(const struct etcd_process *process);

struct peer_url {
    char text[HOST_SIZE + sizeof "https://[]:65535"];
};

/* Where the other members reach that node's etcd. */
struct peer_url etcd_peer_url(const struct node_address *address);
