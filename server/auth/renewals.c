#include "server/auth/renewals.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <stdlib.h>

#include "protocol/table.h"
#include "server/auth/accounts.h"

enum { RENEWALS_MAX = 64, HOUR_MS = 60 * 60 * 1000, LIFETIME_MS = 7 * 24 * HOUR_MS };

static struct renewal_key hex_of(const uint8_t bytes[SHA256_DIGEST_LENGTH]) {
    struct renewal_key key;
    OPENSSL_buf2hexstr_ex(key.text, sizeof key.text, NULL, bytes, SHA256_DIGEST_LENGTH, '\0');
    return key;
}

static struct renewal_key hash_of(struct amqp_bytes key) {
    uint8_t digest[SHA256_DIGEST_LENGTH];
    return hex_of(SHA256(key.data, key.size, digest));
}

/* 0 if there is no such key. */
static uint64_t end_of(const struct account *account, const struct renewal_key *hash) {
    struct amqp_value value;
    int64_t end = 0;
    if (account != NULL && table_find(account->renewals, hash->text, &value))
        value_to_integer(value, &end);
    return (uint64_t)end;
}

/* An `end` of 0 removes the key. The table is in the order of last use. */
static void set_end(struct auth *auth, struct account *account, const struct renewal_key *hash,
                    uint64_t end) {
    struct buffer table = {0};
    table_put_without(&table, account->renewals, hash->text);
    if (end != 0)
        table_put_integer(&table, hash->text, (int64_t)end);
    struct amqp_field field;
    size_t count = 0;
    for (struct cursor all = cursor_over(buffer_bytes(&table)); table_next(&all, &field);)
        count++;
    struct cursor kept = cursor_over(buffer_bytes(&table));
    for (; count > RENEWALS_MAX; count--)
        table_next(&kept, &field);
    bytes_free(account->renewals);
    account->renewals = bytes_copy((struct amqp_bytes){kept.next, kept.left});
    buffer_free(&table);
    account_store(auth, account);
}

static bool extend(struct auth *auth, struct account *account, const struct renewal_key *hash) {
    struct amqp_error full;
    if (account == NULL || !broker_may_define(auth->broker, &full))
        return false;
    set_end(auth, account, hash, broker_now(auth->broker) + LIFETIME_MS);
    return true;
}

bool auth_grant_renewal(struct auth *auth, struct amqp_bytes user, struct renewal_key *key) {
    uint8_t secret[SHA256_DIGEST_LENGTH];
    if (RAND_bytes(secret, sizeof secret) != 1)
        abort(); /* A key that can be guessed is worse than none. */
    *key = hex_of(secret);
    struct renewal_key hash = hash_of(bytes_of(key->text));
    return extend(auth, name_index_find(&auth->accounts, user), &hash);
}

bool auth_use_renewal(struct auth *auth, struct amqp_bytes user, struct amqp_bytes key) {
    struct account *account = name_index_find(&auth->accounts, user);
    struct renewal_key hash = hash_of(key);
    uint64_t end = end_of(account, &hash), now = broker_now(auth->broker);
    if (end <= now)
        return false;
    if (end - now < LIFETIME_MS - HOUR_MS)
        extend(auth, account, &hash);
    return true;
}

void auth_end_renewal(struct auth *auth, struct amqp_bytes user, struct amqp_bytes key) {
    struct account *account = name_index_find(&auth->accounts, user);
    struct renewal_key hash = hash_of(key);
    if (end_of(account, &hash) != 0)
        set_end(auth, account, &hash, 0);
}
