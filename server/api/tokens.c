#include "server/api/tokens.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"

enum { TOKENS_MAX = 1024, SECRET_SIZE = 24, TEXT_LENGTH = 2 * SECRET_SIZE };
enum { LIFETIME_MS = 8 * 60 * 60 * 1000 };

struct token {
    char text[TEXT_LENGTH + 1];
    struct amqp_bytes user, renewal;
    uint64_t ends_at_ms;
};

struct tokens {
    struct token ring[TOKENS_MAX];
    size_t next;
};

struct tokens *tokens_new(void) {
    return must_calloc(1, sizeof(struct tokens));
}

void tokens_free(struct tokens *tokens) {
    for (size_t i = 0; i < TOKENS_MAX; i++) {
        bytes_free(tokens->ring[i].user);
        bytes_free(tokens->ring[i].renewal);
    }
    free(tokens);
}

const char *tokens_grant(struct tokens *tokens, struct amqp_bytes user, struct amqp_bytes renewal) {
    struct token *token = &tokens->ring[tokens->next++ % TOKENS_MAX];
    uint8_t secret[SECRET_SIZE];
    if (RAND_bytes(secret, sizeof secret) != 1)
        abort(); /* A token that can be guessed is worse than none. */
    OPENSSL_buf2hexstr_ex(token->text, sizeof token->text, NULL, secret, sizeof secret, '\0');
    bytes_free(token->user);
    bytes_free(token->renewal);
    token->user = bytes_copy(user);
    token->renewal = bytes_copy(renewal);
    token->ends_at_ms = clock_monotonic_ms() + LIFETIME_MS;
    return token->text;
}

/* TOKENS_MAX if it is unknown or has ended. */
static size_t index_of(const struct tokens *tokens, const char *text) {
    uint64_t now = clock_monotonic_ms();
    for (size_t i = 0; i < TOKENS_MAX && strlen(text) == TEXT_LENGTH; i++) {
        const struct token *token = &tokens->ring[i];
        if (token->ends_at_ms > now && CRYPTO_memcmp(token->text, text, TEXT_LENGTH) == 0)
            return i;
    }
    return TOKENS_MAX;
}

struct amqp_bytes tokens_user(const struct tokens *tokens, const char *text) {
    size_t index = index_of(tokens, text);
    return index < TOKENS_MAX ? tokens->ring[index].user : (struct amqp_bytes){0};
}

void tokens_end(struct tokens *tokens, const char *text) {
    size_t index = index_of(tokens, text);
    if (index < TOKENS_MAX)
        tokens->ring[index].ends_at_ms = 0;
}

void tokens_end_renewed(struct tokens *tokens, struct amqp_bytes user, struct amqp_bytes renewal) {
    for (size_t i = 0; i < TOKENS_MAX && renewal.size > 0; i++) {
        struct token *token = &tokens->ring[i];
        if (bytes_equal(token->user, user) && bytes_equal(token->renewal, renewal))
            token->ends_at_ms = 0;
    }
}

void tokens_revoke(struct tokens *tokens, struct amqp_bytes user) {
    for (size_t i = 0; i < TOKENS_MAX; i++) {
        if (bytes_equal(tokens->ring[i].user, user))
            tokens->ring[i].ends_at_ms = 0;
    }
}
