/* Calls to etcd's JSON gateway. They block, so they are made in the background. */
#pragma once

#include <jansson.h>
#include <openssl/types.h>

#include "server/settings/settings.h"

struct etcd_endpoint {
    char host[HOST_SIZE]; /* or the path of a Unix socket, if `port` is empty */
    char port[8];
    SSL_CTX *tls; /* NULL for plain HTTP */
    uint64_t timeout_us;
};

struct etcd_error {
    char text[256];
};

enum { ETCD_ENDPOINTS_MAX = 9 };

struct etcd_endpoints {
    struct etcd_endpoint items[ETCD_ENDPOINTS_MAX];
    size_t count;
    SSL_CTX *tls;
};

/* Those of --etcd. Logs a failure. Free them either way. */
bool etcd_endpoints_load(struct etcd_endpoints *endpoints, const struct settings *settings);
void etcd_endpoints_free(struct etcd_endpoints *endpoints);

/* Takes over `request`. The caller owns the reply, which is NULL after a failure. Any thread. */
json_t *etcd_call(const struct etcd_endpoint *endpoint, const char *path, json_t *request,
                  struct etcd_error *error);
