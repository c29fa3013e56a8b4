/* Checks passwords against the standby's own copy of the users, so that it can tell of itself when
 * there is no leader. One is checked at a time, in the background. */
#pragma once

#include <sys/queue.h>

#include "server/cluster/cluster.h"

struct standby_logins;

/* Embed one, zeroed but for the first three fields, which are lent until `done` or a cancel. */
struct standby_login {
    struct amqp_bytes user, password;
    /* With no roles if the login is refused. */
    void (*done)(struct standby_login *login, unsigned roles);

    /* The rest is logins.c's. */
    struct standby_logins *all;
    TAILQ_ENTRY(standby_login) link;
};

struct standby_logins *standby_logins_new(struct cluster *cluster);
/* Cancel every login first. */
void standby_logins_free(struct standby_logins *logins);
void standby_login_start(struct standby_logins *logins, struct standby_login *login);
/* Harmless if it is not under way. */
void standby_login_cancel(struct standby_login *login);
