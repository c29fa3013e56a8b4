#include "server/standby/logins.h"

#include <stdlib.h>

#include "base/memory.h"
#include "server/auth/stored_user.h"

enum { REMEMBERED = 8 };

/* A password that has matched a hash, so that a monitor's next call need not wait for the hashing.
 */
struct match {
    struct password_hash hash;
    struct fingerprint password;
};

struct standby_logins {
    struct cluster *cluster;
    TAILQ_HEAD(, standby_login) waiting;
    struct standby_login *current; /* NULL if it was cancelled */
    bool is_running, is_freed;

    /* The job's while it runs. */
    struct background_job job;
    struct amqp_bytes user, password;
    struct stored_user stored;
    bool is_accepted;
    struct fingerprint key;
    struct match matches[REMEMBERED];
    size_t match_count;
};

static void find_user(void *context, struct view *view) {
    struct standby_logins *logins = context;
    logins->is_accepted = stored_user_find(view, logins->user, &logins->stored);
}

static bool matches(struct standby_logins *logins) {
    struct match match = {logins->stored.hash,
                          password_fingerprint(&logins->key, logins->password)};
    for (size_t i = 0; i < min_u64(logins->match_count, REMEMBERED); i++)
        if (password_hash_equal(&logins->matches[i].hash, &match.hash) &&
            fingerprint_equal(&logins->matches[i].password, &match.password))
            return true;
    if (!password_hash_matches(&match.hash, logins->password))
        return false;
    logins->matches[logins->match_count++ % REMEMBERED] = match;
    return true;
}

/* An unknown user takes as long as a wrong password, so that names cannot be guessed by the time.
 */
static void check(struct background_job *job) {
    struct standby_logins *logins = CONTAINER_OF(job, struct standby_logins, job);
    replica_read(cluster_replica(logins->cluster), find_user, logins);
    if (logins->is_accepted)
        logins->is_accepted = matches(logins);
    else
        password_hash_make(logins->password, ROUNDS_SLOW);
}

static void finish(struct standby_logins *logins) {
    struct standby_login *login = logins->current;
    logins->current = NULL;
    logins->is_running = false;
    bytes_free(logins->user);
    bytes_free(logins->password);
    if (login != NULL) {
        login->all = NULL;
        login->done(login, logins->is_accepted ? logins->stored.roles : 0);
    }
}

static void start_next(struct standby_logins *logins) {
    while (!logins->is_running && (logins->current = TAILQ_FIRST(&logins->waiting)) != NULL) {
        TAILQ_REMOVE(&logins->waiting, logins->current, link);
        logins->user = bytes_copy(logins->current->user);
        logins->password = bytes_copy(logins->current->password);
        logins->is_accepted = false;
        logins->is_running =
            background_start(cluster_network(logins->cluster)->background, &logins->job);
        if (!logins->is_running)
            finish(logins);
    }
}

static void checked(struct background_job *job) {
    struct standby_logins *logins = CONTAINER_OF(job, struct standby_logins, job);
    finish(logins);
    if (logins->is_freed)
        free(logins);
    else
        start_next(logins);
}

void standby_login_start(struct standby_logins *logins, struct standby_login *login) {
    login->all = logins;
    TAILQ_INSERT_TAIL(&logins->waiting, login, link);
    start_next(logins);
}

void standby_login_cancel(struct standby_login *login) {
    if (login->all == NULL)
        return;
    if (login->all->current == login)
        login->all->current = NULL;
    else
        TAILQ_REMOVE(&login->all->waiting, login, link);
    login->all = NULL;
}

struct standby_logins *standby_logins_new(struct cluster *cluster) {
    struct standby_logins *logins = must_malloc(sizeof *logins);
    *logins = (struct standby_logins){.cluster = cluster, .job = {.run = check, .done = checked}};
    TAILQ_INIT(&logins->waiting);
    arc4random_buf(&logins->key, sizeof logins->key);
    return logins;
}

/* A node that has won an election does not wait for a hash. */
void standby_logins_free(struct standby_logins *logins) {
    logins->is_freed = true;
    if (!logins->is_running)
        free(logins);
}
