/* Password hashes: wqd's own, which is PBKDF2, and RabbitMQ's. Any thread may call these. */
#pragma once

#include "base/bytes.h"

enum {
    PASSWORD_SIZE_MAX = 1024,
    /* The work of a hash that is kept, as OWASP recommends it for PBKDF2 with SHA-512. */
    ROUNDS_SLOW = 210000,
    /* The work that the event thread can afford, for a stand-in until that hash is made. */
    ROUNDS_QUICK = 128,
};

struct hash_algorithm;

/* Zeroed, it stands for having no password. */
struct password_hash {
    const struct hash_algorithm *algorithm;
    uint32_t rounds; /* 0 for RabbitMQ's hashes */
    uint8_t salt[16], digest[64];
};

struct password_text {
    char base64[128];
};

/* Salts it afresh. */
struct password_hash password_hash_make(struct amqp_bytes password, uint32_t rounds);
bool password_hash_matches(const struct password_hash *hash, struct amqp_bytes password);
bool password_hash_equal(const struct password_hash *a, const struct password_hash *b);

/* Takes `hashing_algorithm` and `password_hash` as a definitions file has them. Returns NULL, or
 * what is wrong with them. */
const char *password_hash_decode(struct amqp_bytes algorithm, struct amqp_bytes base64,
                                 struct password_hash *hash);
struct password_text password_hash_encode(const struct password_hash *hash);
const char *password_hash_algorithm(const struct password_hash *hash);

/* Tells passwords apart in a microsecond. It is keyed for one run, and never leaves memory. */
struct fingerprint {
    uint8_t bytes[32];
};

struct fingerprint password_fingerprint(const struct fingerprint *key, struct amqp_bytes password);
bool fingerprint_equal(const struct fingerprint *a, const struct fingerprint *b);
