#include "server/settings/nodes.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/settings/setting_values.h"

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789.-_"

static bool is_ipv6(const char *host) {
    return inet_pton(AF_INET6, host, &(struct in6_addr){0}) == 1;
}

bool node_host_is_numeric(const char *host) {
    return is_ipv6(host) || inet_pton(AF_INET, host, &(struct in_addr){0}) == 1;
}

/* Cuts "HOST:PORT" or "[HOST]:PORT" after its host, and returns the port's text or NULL. */
static char *split_port(char **host) {
    char *bracket = **host == '[' ? strchr(*host, ']') : NULL;
    if (bracket != NULL && (bracket[1] == '\0' || bracket[1] == ':')) {
        ++*host;
        *bracket = '\0';
        return bracket[1] == ':' ? bracket + 2 : NULL;
    }
    char *colon = is_ipv6(*host) ? NULL : strchr(*host, ':');
    if (colon != NULL)
        *colon++ = '\0';
    return colon;
}

static bool parse_address(struct node_address *address, const char *text, size_t size,
                          struct setting_error *error) {
    for (; size > 0 && isspace((unsigned char)*text); size--)
        text++;
    while (size > 0 && isspace((unsigned char)text[size - 1]))
        size--;
    char copy[HOST_SIZE] = "";
    for (size_t i = 0; i < size && size < sizeof copy; i++)
        copy[i] = (char)tolower((unsigned char)text[i]);
    char *host = copy;
    char *port_text = split_port(&host);
    char *end = NULL;
    unsigned long port = port_text != NULL ? strtoul(port_text, &end, 10) : NODE_PORT_DEFAULT;
    if (*host == '\0' || (!is_ipv6(host) && host[strspn(host, HOST_CHARACTERS)] != '\0') ||
        (end != NULL && *end != '\0') || port == 0 || port >= UINT16_MAX)
        return setting_fail(error, "'%.*s' is not a node: expected HOST or HOST:PORT", (int)size,
                            text);
    *address = (struct node_address){.port = (uint16_t)port};
    snprintf(address->host, sizeof address->host, "%s", host);
    if (port == NODE_PORT_DEFAULT)
        snprintf(address->name, sizeof address->name, "%s", host);
    else
        snprintf(address->name, sizeof address->name, is_ipv6(host) ? "[%s]:%u" : "%s:%u", host,
                 address->port);
    return true;
}

static int by_name(const void *left, const void *right) {
    return strcmp(((const struct node_address *)left)->name,
                  ((const struct node_address *)right)->name);
}

static bool check_apart(const struct node_address *a, const struct node_address *b,
                        struct setting_error *error) {
    return strcmp(a->host, b->host) != 0 || abs(a->port - b->port) > 1 ||
           setting_fail(error,
                        "--cluster has %s and %s: nodes on one host need ports at least 2 apart, "
                        "as etcd takes the next one",
                        a->name, b->name);
}

size_t node_list_find(const struct node_list *list, const char *name) {
    struct node_address address;
    struct setting_error ignored;
    if (strncmp(name, "wqd@", 4) == 0)
        name += 4;
    if (!parse_address(&address, name, strlen(name), &ignored))
        return NODE_COUNT;
    size_t index = 0;
    while (index < NODE_COUNT && by_name(&list->addresses[index], &address) != 0)
        index++;
    return index;
}

bool node_list_parse(struct node_list *list, const char *cluster, const char *node,
                     struct setting_error *error) {
    const char *next = cluster;
    for (size_t i = 0; i < NODE_COUNT; i++) {
        size_t size = strcspn(next, ",");
        if ((next[size] == ',') != (i + 1 < NODE_COUNT))
            return setting_fail(error, "--cluster needs three nodes, separated by commas");
        if (!parse_address(&list->addresses[i], next, size, error))
            return false;
        next += size + 1;
    }
    qsort(list->addresses, NODE_COUNT, sizeof *list->addresses, by_name);
    for (size_t i = 0; i < NODE_COUNT; i++)
        if (!check_apart(&list->addresses[i], &list->addresses[(i + 1) % NODE_COUNT], error))
            return false;
    list->self = node_list_find(list, node);
    return list->self < NODE_COUNT ||
           setting_fail(error, "--node %s is not one of --cluster %s", node, cluster);
}
