/* The thread that does slow hashes, one at a time, so that no flood takes more than one core. The
 * event thread chooses each job when the last is done. */
#pragma once

#include "server/auth/password.h"

struct hash_job {
    struct amqp_bytes password;
    bool make; /* a slow hash into `hash`; otherwise whether `hash` matches */
    struct password_hash hash;
    bool matches;
};

struct hasher;

/* NULL, with errno set, if there is no descriptor or thread to be had. */
struct hasher *hasher_new(void);
/* Waits for a job that is running, whose result is then in it. */
void hasher_free(struct hasher *hasher);
/* Readable when the job is done. */
int hasher_wake_fd(const struct hasher *hasher);
/* Leave `job` alone, and start no other, until hasher_collect has returned true. */
void hasher_start(struct hasher *hasher, struct hash_job *job);
bool hasher_collect(struct hasher *hasher);
