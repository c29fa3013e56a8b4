/* What the files of this folder share. */
#pragma once

#include "base/name_index.h"
#include "server/auth/auth.h"
#include "server/auth/hasher.h"

enum { WRONG_PASSWORDS_KEPT = 8, SUSPECT_SLOTS = 4096 };

struct account {
    struct name_entry entry;
    uint64_t id;
    struct user user;
    struct password_hash hash;
    struct password_text hash_text;
    struct amqp_bytes renewals; /* a table from the hash of each renewal key to its end */
    /* What this run has learnt about the password, so that it is hashed slowly only once. */
    struct password_memory {
        bool knows_right;
        struct fingerprint right, wrong[WRONG_PASSWORDS_KEPT];
        uint64_t wrong_count;
    } memory;
};

TAILQ_HEAD(attempt_list, attempt);

struct auth {
    const struct settings *settings;
    struct broker *broker;
    struct name_index accounts, permissions, topic_permissions;
    uint64_t generation;

    struct hasher *hasher;
    struct fingerprint fingerprint_key;
    struct shared_passwords shared; /* zeroed outside a cluster */
    struct attempt_list waiting;
    struct attempt *running;
    size_t attempt_count;
    bool reviewing;                   /* auth_collect will choose the next job */
    uint32_t failures[SUSPECT_SLOTS]; /* slow hashes wasted, by a hash of the peer's address */
};

/* users.c */
void account_restore(struct auth *auth, const struct definition *definition);
void account_store(struct auth *auth, const struct account *account);
/* Stores another hash of the same password. */
void account_rehash(struct auth *auth, struct account *account, const struct password_hash *hash);
void accounts_free(struct auth *auth);

/* permissions.c */
void permission_restore(struct auth *auth, const struct definition *definition);
void permissions_delete_of_user(struct auth *auth, struct amqp_bytes user);
void permissions_free(struct auth *auth);

/* topic_permissions.c */
void topic_permission_restore(struct auth *auth, const struct definition *definition);
void topic_permissions_free(struct auth *auth);

/* logins.c */
/* Remembers that `password` is right and, if its hash is a quick one, has a slow one made. */
void logins_learn_password(struct auth *auth, struct account *account, struct amqp_bytes password);
/* Checks the password ahead of the first login, which then need not wait. */
void logins_warm_up(struct auth *auth, struct amqp_bytes user, struct amqp_bytes password);
/* Ends the hashing thread. */
void logins_stop(struct auth *auth);

/* The roles that an array of tags grants. */
unsigned roles_of_tags(struct amqp_bytes tags);
