/* One of the two brokers of a migration: its management API, and the way to its AMQP port. */
#pragma once

#include "tools/common/client.h"
#include "tools/wqctl/call.h"

/* RabbitMQ's API shows a queue's counts some seconds late, and at most this many. */
enum { STATISTICS_WAIT_S = 15 };

struct peer {
    struct call call; /* the command's, with this broker's `api` */
    const char *role; /* "source" or "target" */
    bool is_other;    /* the one that --from or --to names */
    bool is_wqd;
    bool impersonates;
    const char *user; /* who wqctl is there; NULL through a data directory */

    json_t *overview, *whoami;
    char own_user[64], own_password[40]; /* made for AMQP if there is no `user`; or empty */
};

/* The broker at `url`, or wqctl's usual one for NULL. Complains if it fails. Close it either way.
 */
bool peer_open(struct peer *peer, const struct call *call, const char *url, const char *role);
void peer_close(struct peer *peer);

/* Whether that is a user which a migration made for itself. */
bool peer_made_user(const char *name);

/* An AMQP connection, or NULL after a complaint. */
struct client *peer_connect(struct peer *peer, const char *vhost);
/* How many AMQP connections this process has to that broker. Only wqd tells; others give 0. */
unsigned peer_count_connections(const struct peer *peer);

/* GET KIND/VHOST/NAME, as request_get. */
json_t *peer_get(const struct peer *peer, const char *kind, const char *vhost, const char *name);
