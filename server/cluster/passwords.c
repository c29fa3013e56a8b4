/* The passwords that some leader has found right, as keyed fingerprints that stay in memory.
 * Without them a new leader would owe each user a slow hash, one after another, before that user
 * got in. */
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <stdlib.h>

#include "base/memory.h"
#include "server/cluster/state.h"

static size_t count_of(const struct passwords *passwords) {
    return min_u64(passwords->added, PASSWORDS_KEPT);
}

static bool has(const struct passwords *passwords, const uint8_t *fingerprint) {
    for (size_t i = 0; i < count_of(passwords); i++)
        if (CRYPTO_memcmp(passwords->fingerprints[i], fingerprint, FINGERPRINT_SIZE) == 0)
            return true;
    return false;
}

void passwords_hear(struct cluster *cluster, struct amqp_bytes fingerprints) {
    struct passwords *passwords = &cluster->passwords;
    for (struct cursor rest = cursor_over(fingerprints); rest.left >= FINGERPRINT_SIZE;) {
        const uint8_t *next = take_bytes(&rest, FINGERPRINT_SIZE).data;
        if (!has(passwords, next))
            memcpy(passwords->fingerprints[passwords->added++ % PASSWORDS_KEPT], next,
                   FINGERPRINT_SIZE);
    }
}

static void tell(struct cluster *cluster, size_t peer, struct amqp_bytes fingerprints) {
    world_of(cluster).send(
        cluster, peer, &(struct peer_message){.kind = PEER_PASSWORDS, .passwords = fingerprints});
}

void passwords_tell_all(struct cluster *cluster, size_t peer) {
    const struct passwords *passwords = &cluster->passwords;
    tell(cluster, peer,
         (struct amqp_bytes){(const uint8_t *)passwords->fingerprints,
                             count_of(passwords) * FINGERPRINT_SIZE});
}

static void take_fingerprint(const struct cluster *cluster, struct amqp_bytes login,
                             uint8_t fingerprint[FINGERPRINT_SIZE]) {
    const struct secret *secret = &cluster->secret;
    if (HMAC(EVP_sha256(), secret->password_key, sizeof secret->password_key, login.data,
             login.size, fingerprint, NULL) == NULL)
        abort();
}

bool cluster_knows_password(void *context, struct amqp_bytes hash_and_password) {
    const struct cluster *cluster = context;
    uint8_t fingerprint[FINGERPRINT_SIZE];
    take_fingerprint(cluster, hash_and_password, fingerprint);
    return has(&cluster->passwords, fingerprint);
}

void cluster_note_password(void *context, struct amqp_bytes hash_and_password) {
    struct cluster *cluster = context;
    uint8_t fingerprint[FINGERPRINT_SIZE];
    struct amqp_bytes bytes = {fingerprint, sizeof fingerprint};
    take_fingerprint(cluster, hash_and_password, fingerprint);
    passwords_hear(cluster, bytes);
    for (size_t i = 0; i < CLUSTER_SIZE; i++)
        if (cluster->links[i] != NULL)
            tell(cluster, i, bytes);
}
