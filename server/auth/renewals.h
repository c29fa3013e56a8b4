/* Renewal keys, which let a web page log in again without the password after a restart or a
 * failover. A user's record holds their hashes, and a change of the password ends them all. */
#pragma once

#include "server/auth/auth.h"

struct renewal_key {
    char text[65];
};

/* Makes a key, and ends the user's least recently used one if there are too many. False if there is
 * no such user, or no room in the store. */
bool auth_grant_renewal(struct auth *auth, struct amqp_bytes user, struct renewal_key *key);
/* Whether the key is good. Using one extends its life. */
bool auth_use_renewal(struct auth *auth, struct amqp_bytes user, struct amqp_bytes key);
/* Harmless if the key is unknown. */
void auth_end_renewal(struct auth *auth, struct amqp_bytes user, struct amqp_bytes key);
