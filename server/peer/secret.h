/* The cluster's secret, and the credentials that every node derives from it alike. */
#pragma once

#include <openssl/types.h>

#include "base/bytes.h"
#include "server/settings/nodes.h"

struct secret {
    uint8_t link_key[32], etcd_key[32], password_key[32];
};

/* Logs a failure. */
bool secret_load(struct secret *secret, const char *path);
/* TLS for both ends of a connection between nodes, with the secret as a pre-shared key. It borrows
 * the secret. Logs a failure, and returns NULL. */
SSL_CTX *secret_tls_context(const struct secret *secret);
/* etcd knows only certificates. This writes, in PEM, one certificate for all the nodes, which is
 * its own authority, and its key. */
bool secret_etcd_credentials(const struct secret *secret, const struct node_list *nodes,
                             struct buffer *certificate_pem, struct buffer *key_pem);
