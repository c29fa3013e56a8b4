/* Changes to the nodes' own etcd. They block, so they are made in the background. */
#pragma once

#include "server/etcd/endpoint.h"

/* Removes any member with that URL, and adds a new one, which has no votes to forget. */
bool etcd_replace_member(const struct etcd_endpoint *endpoint, const char *peer_url,
                         struct etcd_error *error);
/* Returns whether this member knows of a leader. If it leads itself and `successor_url` is not
 * NULL, it asks that member to take over. */
bool etcd_check_member(const struct etcd_endpoint *endpoint, const char *successor_url,
                       struct etcd_error *error);
