/* Deciding logins. Once a user's right password is known, every login of that user, right or wrong,
 * is decided from memory. Until then attempts wait for the hashing thread, and those of users and
 * addresses that have wasted the fewest hashes go first. */
#include <openssl/crypto.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/log.h"
#include "base/memory.h"
#include "server/auth/accounts.h"

enum { ATTEMPTS_MAX = 16384 };

enum purpose {
    PURPOSE_LOGIN,
    PURPOSE_WARM_UP,
    PURPOSE_STRENGTHEN, /* to replace a quick hash */
};

struct attempt {
    TAILQ_ENTRY(attempt) link;
    enum purpose purpose;
    struct login *login; /* NULL once it is cancelled */
    struct amqp_bytes user;
    struct fingerprint fingerprint;
    size_t slot;                /* in `failures` */
    struct password_hash basis; /* the user's hash when the job began */
    struct hash_job job;
};

static const char wrong_password[] = "wrong password";
static const char no_such_user[] = "no such user";

static struct attempt *enqueue(struct auth *auth, enum purpose purpose, struct amqp_bytes user,
                               struct amqp_bytes password) {
    struct attempt *attempt = must_calloc(1, sizeof *attempt);
    attempt->purpose = purpose;
    attempt->user = bytes_copy(user);
    attempt->fingerprint = password_fingerprint(&auth->fingerprint_key, password);
    attempt->job.password = bytes_copy(password);
    attempt->job.make = purpose == PURPOSE_STRENGTHEN;
    TAILQ_INSERT_TAIL(&auth->waiting, attempt, link);
    auth->attempt_count++;
    return attempt;
}

static void attempt_free(struct auth *auth, struct attempt *attempt) {
    OPENSSL_cleanse((void *)attempt->job.password.data, attempt->job.password.size);
    bytes_free(attempt->job.password);
    bytes_free(attempt->user);
    free(attempt);
    auth->attempt_count--;
}

static bool is_provisional(const struct password_hash *hash) {
    return hash->rounds > 0 && hash->rounds < ROUNDS_SLOW;
}

/* Lower goes first. Strengthening yields to the blameless, but no flood can put it off. */
static uint64_t rank(const struct auth *auth, const struct attempt *attempt,
                     const struct account *account) {
    if (attempt->purpose == PURPOSE_STRENGTHEN || account == NULL)
        return 1;
    return 2 * (account->memory.wrong_count + auth->failures[attempt->slot]);
}

static void start_next_job(struct auth *auth) {
    if (auth->running != NULL || auth->reviewing)
        return;
    struct attempt *attempt, *best = NULL;
    uint64_t best_rank = UINT64_MAX;
    TAILQ_FOREACH (attempt, &auth->waiting, link) {
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot see that TAILQ_REMOVE unlinks
        const struct account *account = name_index_find(&auth->accounts, attempt->user);
        if (rank(auth, attempt, account) < best_rank) {
            best = attempt;
            best_rank = rank(auth, attempt, account);
            best->basis = best->job.hash =
                account != NULL ? account->hash : (struct password_hash){0};
        }
    }
    if (best == NULL)
        return;
    TAILQ_REMOVE(&auth->waiting, best, link);
    auth->running = best;
    hasher_start(auth->hasher, &best->job);
}

void logins_learn_password(struct auth *auth, struct account *account, struct amqp_bytes password) {
    account->memory.knows_right = true;
    account->memory.right = password_fingerprint(&auth->fingerprint_key, password);
    /* A slow hash would hide nothing of the password that the manual gives. */
    bool published = bytes_are(account->user.name, "guest") && bytes_are(password, "guest");
    if (!is_provisional(&account->hash) || published)
        return;
    enqueue(auth, PURPOSE_STRENGTHEN, account->user.name, password);
    start_next_job(auth);
}

void auth_share_passwords(struct auth *auth, struct shared_passwords shared) {
    auth->shared = shared;
}

struct pairing {
    uint8_t bytes[sizeof(struct password_text) + PASSWORD_SIZE_MAX];
};

/* Empty if there is nothing to share. */
static struct amqp_bytes pair_with_hash(const struct auth *auth, const struct account *account,
                                        struct amqp_bytes password, struct pairing *pairing) {
    if (auth->shared.context == NULL || account->hash.rounds <= ROUNDS_QUICK ||
        password.size == 0 || password.size > PASSWORD_SIZE_MAX)
        return (struct amqp_bytes){0};
    struct password_text text = password_hash_encode(&account->hash);
    memcpy(pairing->bytes, &text, sizeof text);
    memcpy(pairing->bytes + sizeof text, password.data, password.size);
    return (struct amqp_bytes){pairing->bytes, sizeof text + password.size};
}

static void share(struct auth *auth, const struct account *account, struct amqp_bytes password) {
    struct pairing pairing;
    struct amqp_bytes pair = pair_with_hash(auth, account, password, &pairing);
    if (pair.size > 0)
        auth->shared.add(auth->shared.context, pair);
    OPENSSL_cleanse(&pairing, pair.size);
}

static void learn_if_shared(struct auth *auth, struct account *account,
                            struct amqp_bytes password) {
    if (account == NULL || account->memory.knows_right)
        return;
    struct pairing pairing;
    struct amqp_bytes pair = pair_with_hash(auth, account, password, &pairing);
    if (pair.size > 0 && auth->shared.has(auth->shared.context, pair))
        logins_learn_password(auth, account, password);
    OPENSSL_cleanse(&pairing, pair.size);
}

/* OUTCOME_LATER if only a slow hash can tell. */
static enum outcome decide(struct auth *auth, struct account *account, struct amqp_bytes password,
                           const struct fingerprint *fingerprint) {
    if (account == NULL)
        return OUTCOME_FAILED;
    const struct password_memory *memory = &account->memory;
    if (memory->knows_right)
        return fingerprint_equal(fingerprint, &memory->right) ? OUTCOME_DONE : OUTCOME_FAILED;
    if (account->hash.rounds <= ROUNDS_QUICK) {
        if (!password_hash_matches(&account->hash, password))
            return OUTCOME_FAILED;
        logins_learn_password(auth, account, password);
        return OUTCOME_DONE;
    }
    for (size_t i = 0; i < WRONG_PASSWORDS_KEPT && i < memory->wrong_count; i++)
        if (fingerprint_equal(fingerprint, &memory->wrong[i]))
            return OUTCOME_FAILED;
    return OUTCOME_LATER;
}

static enum outcome refuse(struct login *login, const char *refusal) {
    login->user = NULL;
    login->refusal = refusal;
    return OUTCOME_FAILED;
}

static enum outcome conclude(struct login *login, const struct account *account, bool admitted) {
    if (account == NULL || !admitted)
        return refuse(login, account == NULL ? no_such_user : wrong_password);
    login->user = &account->user;
    login->refusal = NULL;
    return OUTCOME_DONE;
}

bool auth_bars_guest(const struct settings *settings, const struct credentials *credentials) {
    return bytes_are(credentials->user, "guest") && !credentials->loopback &&
           !settings->guest_from_anywhere;
}

enum outcome auth_login(struct auth *auth, struct login *login,
                        const struct credentials *credentials) {
    struct amqp_bytes password = credentials->password;
    struct account *account = name_index_find(&auth->accounts, credentials->user);
    if (account != NULL && auth_bars_guest(auth->settings, credentials))
        return refuse(login, "guest may log in from loopback only; create a user with --user");
    if (credentials->certified || password.size == 0 || password.size > PASSWORD_SIZE_MAX)
        return conclude(login, account, credentials->certified);

    learn_if_shared(auth, account, password);
    struct fingerprint fingerprint = password_fingerprint(&auth->fingerprint_key, password);
    enum outcome outcome = decide(auth, account, password, &fingerprint);
    if (outcome != OUTCOME_LATER)
        return conclude(login, account, outcome == OUTCOME_DONE);
    if (auth->attempt_count >= ATTEMPTS_MAX)
        return refuse(login, "too many logins are waiting for their passwords to be checked");

    login->attempt = enqueue(auth, PURPOSE_LOGIN, credentials->user, password);
    login->attempt->login = login;
    login->attempt->slot =
        XXH3_64bits(credentials->address.data, credentials->address.size) % SUSPECT_SLOTS;
    start_next_job(auth);
    return OUTCOME_LATER;
}

void auth_cancel_login(struct auth *auth, struct login *login) {
    (void)auth; /* The next review frees the attempt. */
    if (login->attempt != NULL)
        login->attempt->login = NULL;
    login->attempt = NULL;
}

static void warn_of_other_password(struct amqp_bytes user) {
    log_warning("user '%.*s' exists, and keeps its stored password; the settings give another",
                BYTES_ARGS(user));
}

void logins_warm_up(struct auth *auth, struct amqp_bytes user, struct amqp_bytes password) {
    struct account *account = name_index_find(&auth->accounts, user);
    learn_if_shared(auth, account, password);
    struct fingerprint fingerprint = password_fingerprint(&auth->fingerprint_key, password);
    enum outcome outcome = decide(auth, account, password, &fingerprint);
    if (outcome == OUTCOME_FAILED)
        warn_of_other_password(user);
    if (outcome != OUTCOME_LATER)
        return;
    enqueue(auth, PURPOSE_WARM_UP, user, password);
    start_next_job(auth);
}

static bool is_right(const struct account *account, const struct attempt *attempt) {
    return account->memory.knows_right &&
           fingerprint_equal(&attempt->fingerprint, &account->memory.right);
}

/* A result counts for nothing if the password was changed while the job ran. */
static void take_result(struct auth *auth, const struct attempt *attempt) {
    struct account *account = name_index_find(&auth->accounts, attempt->user);
    if (account == NULL || !password_hash_equal(&account->hash, &attempt->basis))
        return;
    struct password_memory *memory = &account->memory;
    if (attempt->job.make) {
        if (!is_right(account, attempt))
            return;
        account_rehash(auth, account, &attempt->job.hash);
        share(auth, account, attempt->job.password);
    } else if (attempt->job.matches) {
        share(auth, account, attempt->job.password);
        logins_learn_password(auth, account, attempt->job.password);
    } else {
        memory->wrong[memory->wrong_count++ % WRONG_PASSWORDS_KEPT] = attempt->fingerprint;
        auth->failures[attempt->slot]++;
    }
}

/* Ends the attempt if it can, and returns whether it did. */
static bool try_to_end(struct auth *auth, struct attempt *attempt) {
    struct account *account = name_index_find(&auth->accounts, attempt->user);
    if (attempt->purpose == PURPOSE_STRENGTHEN)
        return account == NULL || !is_provisional(&account->hash) || !is_right(account, attempt);
    struct login *login = attempt->login;
    if (attempt->purpose == PURPOSE_LOGIN && login == NULL)
        return true;
    enum outcome outcome = decide(auth, account, attempt->job.password, &attempt->fingerprint);
    if (outcome == OUTCOME_LATER)
        return false;
    if (login != NULL) {
        login->attempt = NULL;
        conclude(login, account, outcome == OUTCOME_DONE);
        login->done(login, login->user);
    } else if (outcome == OUTCOME_FAILED) {
        warn_of_other_password(attempt->user);
    }
    return true;
}

void auth_collect(struct auth *auth) {
    if (!hasher_collect(auth->hasher))
        return;
    struct attempt *attempt = auth->running;
    auth->running = NULL;
    auth->reviewing = true;
    take_result(auth, attempt);
    TAILQ_INSERT_HEAD(&auth->waiting, attempt, link);
    /* A `done` may add attempts or cancel them, but only this loop unlinks one. */
    for (struct attempt *next; attempt != NULL; attempt = next) {
        bool ended = try_to_end(auth, attempt);
        next = TAILQ_NEXT(attempt, link);
        if (ended) {
            TAILQ_REMOVE(&auth->waiting, attempt, link);
            attempt_free(auth, attempt);
        }
    }
    auth->reviewing = false;
    start_next_job(auth);
}

int auth_wake_fd(const struct auth *auth) {
    return hasher_wake_fd(auth->hasher);
}

void logins_stop(struct auth *auth) {
    hasher_free(auth->hasher);
    if (auth->running != NULL) {
        if (auth->running->job.make)
            take_result(auth, auth->running);
        attempt_free(auth, auth->running);
    }
    for (struct attempt *attempt = TAILQ_FIRST(&auth->waiting), *next; attempt != NULL;
         attempt = next) {
        next = TAILQ_NEXT(attempt, link);
        attempt_free(auth, attempt);
    }
}
