#include "server/auth/password.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"

/* An imported hash must not tie the hashing thread up for long. */
enum { ROUNDS_MAX = 10 * ROUNDS_SLOW };

/* A hash is written as its rounds, if it has any, its salt and its digest. */
struct hash_algorithm {
    const char *name;
    const EVP_MD *(*digest)(void);
    size_t rounds_size, salt_size, digest_size;
};

static const struct hash_algorithm algorithms[] = {
    {"rabbit_password_hashing_sha256", EVP_sha256, 0, 4, 32},
    {"rabbit_password_hashing_sha512", EVP_sha512, 0, 4, 64},
    {"rabbit_password_hashing_md5", EVP_md5, 0, 4, 16},
    {"wqd_password_hashing_pbkdf2_sha512", EVP_sha512, 4, 16, 64},
};

static const struct hash_algorithm *const default_algorithm = &algorithms[0];
static const struct hash_algorithm *const own_algorithm = &algorithms[3];

static bool digest_salted(const EVP_MD *kind, struct amqp_bytes salt, struct amqp_bytes password,
                          uint8_t *digest) {
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool done = context != NULL && EVP_DigestInit_ex(context, kind, NULL) == 1 &&
                EVP_DigestUpdate(context, salt.data, salt.size) == 1 &&
                EVP_DigestUpdate(context, password.data, password.size) == 1 &&
                EVP_DigestFinal_ex(context, digest, NULL) == 1;
    EVP_MD_CTX_free(context);
    return done;
}

/* Fills in the digest. */
static bool derive(struct password_hash *hash, struct amqp_bytes password) {
    const struct hash_algorithm *algorithm = hash->algorithm;
    struct amqp_bytes salt = {hash->salt, algorithm->salt_size};
    if (algorithm != own_algorithm)
        return digest_salted(algorithm->digest(), salt, password, hash->digest);
    return PKCS5_PBKDF2_HMAC((const char *)password.data, (int)password.size, salt.data,
                             (int)salt.size, (int)hash->rounds, algorithm->digest(),
                             (int)algorithm->digest_size, hash->digest) == 1;
}

/* Going on with an unset digest would make all passwords alike. */
static void require(bool hashed) {
    if (!hashed) {
        log_error("OpenSSL cannot hash a password; check its configuration");
        abort();
    }
}

struct password_hash password_hash_make(struct amqp_bytes password, uint32_t rounds) {
    struct password_hash hash = {.algorithm = own_algorithm, .rounds = rounds};
    arc4random_buf(hash.salt, sizeof hash.salt);
    require(derive(&hash, password));
    return hash;
}

bool password_hash_matches(const struct password_hash *hash, struct amqp_bytes password) {
    struct password_hash tried = *hash;
    return hash->algorithm != NULL && derive(&tried, password) && password_hash_equal(hash, &tried);
}

bool password_hash_equal(const struct password_hash *a, const struct password_hash *b) {
    return a->algorithm == b->algorithm && a->rounds == b->rounds &&
           memcmp(a->salt, b->salt, sizeof a->salt) == 0 &&
           CRYPTO_memcmp(a->digest, b->digest, sizeof a->digest) == 0;
}

static const struct hash_algorithm *find_algorithm(struct amqp_bytes name) {
    for (size_t i = 0; i < ARRAY_COUNT(algorithms); i++)
        if (bytes_are(name, algorithms[i].name))
            return &algorithms[i];
    return name.size == 0 ? default_algorithm : NULL;
}

const char *password_hash_decode(struct amqp_bytes algorithm, struct amqp_bytes base64,
                                 struct password_hash *hash) {
    *hash = (struct password_hash){0};
    if (base64.size == 0)
        return NULL;
    const struct hash_algorithm *found = find_algorithm(algorithm);
    if (found == NULL)
        return "its hashing_algorithm is not supported";

    uint8_t decoded[sizeof(struct password_text)];
    size_t expected = found->rounds_size + found->salt_size + found->digest_size;
    /* EVP_DecodeBlock counts the padding as bytes. */
    if (base64.size >= sizeof decoded ||
        EVP_DecodeBlock(decoded, base64.data, (int)base64.size) != (int)((expected + 2) / 3 * 3))
        return "its password_hash is not base64 of the length that its hashing_algorithm gives";
    struct cursor cursor = cursor_over((struct amqp_bytes){decoded, expected});
    uint32_t rounds = (uint32_t)take_number(&cursor, found->rounds_size);
    if (found == own_algorithm && (rounds == 0 || rounds > ROUNDS_MAX))
        return "its password_hash has too many rounds, or none";
    *hash = (struct password_hash){.algorithm = found, .rounds = rounds};
    memcpy(hash->salt, decoded + found->rounds_size, found->salt_size);
    memcpy(hash->digest, decoded + expected - found->digest_size, found->digest_size);
    return NULL;
}

struct password_text password_hash_encode(const struct password_hash *hash) {
    struct password_text text = {0};
    if (hash->algorithm == NULL)
        return text;
    struct buffer bytes = {0};
    if (hash->algorithm->rounds_size > 0)
        put_u32(&bytes, hash->rounds);
    put_bytes(&bytes, (struct amqp_bytes){hash->salt, hash->algorithm->salt_size});
    put_bytes(&bytes, (struct amqp_bytes){hash->digest, hash->algorithm->digest_size});
    EVP_EncodeBlock((unsigned char *)text.base64, bytes.data, (int)bytes.size);
    buffer_free(&bytes);
    return text;
}

const char *password_hash_algorithm(const struct password_hash *hash) {
    return (hash->algorithm != NULL ? hash->algorithm : default_algorithm)->name;
}

struct fingerprint password_fingerprint(const struct fingerprint *key, struct amqp_bytes password) {
    struct fingerprint fingerprint;
    require(digest_salted(EVP_sha256(), (struct amqp_bytes){key->bytes, sizeof key->bytes},
                          password, fingerprint.bytes));
    return fingerprint;
}

bool fingerprint_equal(const struct fingerprint *a, const struct fingerprint *b) {
    return CRYPTO_memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}
