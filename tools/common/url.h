/* amqp[s]://[USER[:PASSWORD]@]HOST[:PORT][/VHOST][?QUERY], percent-encoded. */
#pragma once

#include "protocol/error.h"

/* Owns its strings. Those of the query, which has RabbitMQ's names, are NULL when not given. */
struct amqp_url {
    bool tls;
    char *user, *password, *host, *port, *vhost;
    char *cacertfile, *certfile, *keyfile, *verify, *server_name_indication, *auth_mechanism;
};

/* The error never repeats the text, which may hold a password. Free `url` even after one. */
bool url_parse(const char *text, struct amqp_url *url, struct amqp_error *error);
void url_free(struct amqp_url *url);
