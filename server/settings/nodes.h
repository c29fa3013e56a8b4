/* The addresses of a cluster's nodes, as --cluster and --node give them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A node's etcd uses the port after its own. */
enum { NODE_COUNT = 3, NODE_PORT_DEFAULT = 25672, HOST_SIZE = 256 };

struct node_address {
    char host[HOST_SIZE]; /* in lower case, without brackets */
    uint16_t port;
    char name[HOST_SIZE + sizeof "[]:65535"]; /* with the port only if it is not the default */
};

/* Sorted by name, so that every node numbers them alike. */
struct node_list {
    struct node_address addresses[NODE_COUNT];
    size_t self;
};

struct setting_error;

bool node_list_parse(struct node_list *list, const char *cluster, const char *node,
                     struct setting_error *error);
/* The index of the node with that name, with or without "wqd@", or NODE_COUNT. */
size_t node_list_find(const struct node_list *list, const char *name);
/* Whether it is an IP address, and not a name. */
bool node_host_is_numeric(const char *host);
