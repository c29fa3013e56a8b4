#include <stdio.h>

#include "base/memory.h"
#include "server/auth/password.h"
#include "tests/unit/auth/auth_fixture.h"

#define PASSWORD "pässword"
#define OWN_ALGORITHM "wqd_password_hashing_pbkdf2_sha512"

/* Of PASSWORD. RabbitMQ 4.2 made the first, and Python's hashlib the others. */
static const char *const hashes[][2] = {
    {"rabbit_password_hashing_sha256", "1t5tDT8zxtd/UQVM6B/rYJiMhYuH9w3z7OI09A9WR7wR+1e5"},
    {"rabbit_password_hashing_sha512", "yv7wDYTMbETVtcJt3iWclSO3MyInYx6tErg8PfQxZoSbvjDdA27kZ98B7tu"
                                       "BI0/aLIjnTVCJL6RrZgM+3GhD2X0KeQ4="},
    {"rabbit_password_hashing_md5", "yv7wDbY0MqnR3VM/VkVmCC2gM3k="},
    {OWN_ALGORITHM,
     "AAAD6AABAgMEBQYHCAkKCwwNDg/"
     "L95GPYXAeCzoDR3zAqF45Y5Hk+OUplRUQgPkryWuljd9UJScgt39rtK9cdE5qvlsD13cn3NWJ+cz29iPLSrxl"},
};

struct visit {
    struct login login;
    bool decided, admitted;
};

static void decided(struct login *login, const struct user *user) {
    struct visit *visit = CONTAINER_OF(login, struct visit, login);
    assert_false(visit->decided);
    visit->decided = true;
    visit->admitted = user != NULL;
}

static enum outcome knock(struct visit *visit, const char *user, const char *password,
                          const char *address) {
    *visit = (struct visit){.login.done = decided};
    struct credentials credentials = {bytes_of(user), bytes_of(password), bytes_of(address),
                                      .loopback = strcmp(address, "127.0.0.1") == 0};
    return auth_login(auth, &visit->login, &credentials);
}

static bool await(const struct visit *visit) {
    while (!visit->decided)
        fixture_await_hash();
    return visit->admitted;
}

static bool logs_in(const char *user, const char *password) {
    struct visit visit;
    enum outcome outcome = knock(&visit, user, password, "127.0.0.1");
    return outcome == OUTCOME_LATER ? await(&visit) : outcome == OUTCOME_DONE;
}

static bool put_user(const char *name, enum password_form form, const char *algorithm,
                     const char *password) {
    struct user_spec spec = {bytes_of(name), .form = form, .password = bytes_of(password),
                             .hashing_algorithm = bytes_of(algorithm)};
    return auth_put_user(auth, &spec, &refusal);
}

/* Its hash is too slow for the event thread, and this run has not seen its password yet. */
static void given_stranger(const char *name) {
    assert_true(put_user(name, PASSWORD_HASHED, hashes[3][0], hashes[3][1]));
}

static struct password_hash hash_of(const char *name) {
    const struct user *user = auth_user_named(auth, bytes_of(name));
    struct password_hash hash;
    assert_null(
        password_hash_decode(bytes_of(user->hashing_algorithm), user->password_hash, &hash));
    return hash;
}

static void rabbitmqs_hashes_log_in_and_are_kept_as_they_are(void **state) {
    (void)state;
    for (size_t i = 0; i < 3; i++) {
        assert_true(put_user("u", PASSWORD_HASHED, hashes[i][0], hashes[i][1]));
        assert_false(logs_in("u", "password"));
        assert_true(logs_in("u", PASSWORD));
        fixture_reopen();
        assert_true(logs_in("u", PASSWORD));
        assert_true(bytes_are(auth_user_named(auth, bytes_of("u"))->password_hash, hashes[i][1]));
    }
}

static void a_hash_that_could_never_match_is_refused(void **state) {
    (void)state;
    assert_refused(put_user("u", PASSWORD_HASHED, "bcrypt", hashes[0][1]), AMQP_PRECONDITION_FAILED,
                   "invalid user 'u': its hashing_algorithm is not supported");
    assert_refused(put_user("u", PASSWORD_HASHED, "", hashes[1][1]), AMQP_PRECONDITION_FAILED,
                   "invalid user 'u': its password_hash is not base64 of the length that its "
                   "hashing_algorithm gives");
    char endless[sizeof(struct password_text)];
    snprintf(endless, sizeof endless, "////%s", hashes[3][1] + 4);
    assert_refused(put_user("u", PASSWORD_HASHED, OWN_ALGORITHM, endless), AMQP_PRECONDITION_FAILED,
                   "invalid user 'u': its password_hash has too many rounds, or none");
    assert_null(auth_user_named(auth, bytes_of("u")));
}

static void a_new_password_works_at_once_and_its_hash_becomes_slow(void **state) {
    (void)state;
    struct visit visit;
    assert_true(put_user("u", PASSWORD_PLAIN, "", PASSWORD));
    assert_int_equal(knock(&visit, "u", PASSWORD, "192.0.2.1"), OUTCOME_DONE);
    struct password_hash first = hash_of("u");
    fixture_await_hash();
    fixture_reopen();
    struct password_hash kept = hash_of("u");
    assert_int_equal(kept.rounds, ROUNDS_SLOW);
    assert_memory_not_equal(kept.salt, first.salt, sizeof kept.salt);
    assert_int_equal(knock(&visit, "u", PASSWORD, "192.0.2.1"), OUTCOME_LATER);
    assert_true(await(&visit));
}

static void a_password_is_hashed_slowly_once(void **state) {
    (void)state;
    struct visit visits[3];
    given_stranger("u");
    assert_false(logs_in("u", "wrong"));
    assert_int_equal(knock(&visits[0], "u", "wrong", "192.0.2.1"), OUTCOME_FAILED);

    assert_int_equal(knock(&visits[0], "u", PASSWORD, "192.0.2.1"), OUTCOME_LATER);
    assert_int_equal(knock(&visits[1], "u", "guess", "192.0.2.1"), OUTCOME_LATER);
    assert_int_equal(knock(&visits[2], "u", PASSWORD, "192.0.2.1"), OUTCOME_LATER);
    fixture_await_hash();
    assert_true(visits[0].admitted && visits[2].admitted);
    assert_true(visits[1].decided && !visits[1].admitted);
    assert_int_equal(knock(&visits[0], "u", PASSWORD, "192.0.2.1"), OUTCOME_DONE);
    assert_int_equal(knock(&visits[0], "u", "another", "192.0.2.1"), OUTCOME_FAILED);
}

static void a_login_overtakes_the_guesses_of_another_address(void **state) {
    (void)state;
    struct visit guesses[50], honest;
    given_stranger("u");
    for (size_t i = 0; i < ARRAY_COUNT(guesses); i++) {
        char guess[16];
        snprintf(guess, sizeof guess, "guess %zu", i);
        assert_int_equal(knock(&guesses[i], "u", guess, "192.0.2.66"), OUTCOME_LATER);
    }
    assert_int_equal(knock(&honest, "u", PASSWORD, "192.0.2.1"), OUTCOME_LATER);
    fixture_await_hash();
    fixture_await_hash();
    assert_true(honest.admitted);
    for (size_t i = 0; i < ARRAY_COUNT(guesses); i++)
        assert_true(guesses[i].decided && !guesses[i].admitted);
}

static void a_waiting_login_is_judged_by_the_user_as_it_is_then(void **state) {
    (void)state;
    struct visit changed, deleted, cancelled;
    given_stranger("changed");
    given_stranger("deleted");
    assert_int_equal(knock(&changed, "changed", PASSWORD, "::1"), OUTCOME_LATER);
    assert_int_equal(knock(&cancelled, "changed", PASSWORD, "::1"), OUTCOME_LATER);
    assert_int_equal(knock(&deleted, "deleted", PASSWORD, "::1"), OUTCOME_LATER);
    auth_cancel_login(auth, &cancelled.login);
    assert_true(put_user("changed", PASSWORD_HASHED, "", ""));
    assert_true(auth_delete_user(auth, bytes_of("deleted")));
    assert_false(await(&changed));
    assert_false(await(&deleted));
    assert_false(cancelled.decided);
    assert_false(logs_in("changed", PASSWORD));
}

static void the_hash_of_an_old_password_cannot_bring_it_back(void **state) {
    (void)state;
    assert_true(put_user("u", PASSWORD_PLAIN, "", "old"));
    assert_true(put_user("u", PASSWORD_HASHED, hashes[0][0], hashes[0][1]));
    assert_false(logs_in("u", "old"));
    fixture_await_hash();
    fixture_reopen();
    assert_false(logs_in("u", "old"));
    assert_true(logs_in("u", PASSWORD));
}

static void a_user_without_a_password_needs_a_certificate(void **state) {
    (void)state;
    assert_true(put_user("u", PASSWORD_PLAIN, "", ""));
    assert_false(logs_in("u", ""));
    assert_false(logs_in("u", "anything"));
    struct login login = {0};
    struct credentials credentials = {.user = bytes_of("u"), .certified = true};
    assert_int_equal(auth_login(auth, &login, &credentials), OUTCOME_DONE);
    credentials.user = bytes_of("nobody");
    assert_int_equal(auth_login(auth, &login, &credentials), OUTCOME_FAILED);
}

static void guest_comes_from_loopback_unless_a_setting_says_otherwise(void **state) {
    (void)state;
    struct visit visit;
    assert_true(logs_in("guest", "guest"));
    assert_int_equal(knock(&visit, "guest", "guest", "192.0.2.1"), OUTCOME_FAILED);
    struct credentials certified = {.user = bytes_of("guest"), .certified = true};
    assert_int_equal(auth_login(auth, &visit.login, &certified), OUTCOME_FAILED);
    fixture_settings.guest_from_anywhere = true;
    assert_int_equal(knock(&visit, "guest", "guest", "192.0.2.1"), OUTCOME_DONE);
}

static void a_deleted_guest_stays_deleted(void **state) {
    (void)state;
    assert_true(auth_delete_user(auth, bytes_of("guest")));
    auth_delete_vhost(auth, bare_vhost());
    fixture_reopen();
    assert_false(logs_in("guest", "guest"));
    assert_null(bare_vhost());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        AUTH_TEST(rabbitmqs_hashes_log_in_and_are_kept_as_they_are),
        AUTH_TEST(a_hash_that_could_never_match_is_refused),
        AUTH_TEST(a_new_password_works_at_once_and_its_hash_becomes_slow),
        AUTH_TEST(a_password_is_hashed_slowly_once),
        AUTH_TEST(a_login_overtakes_the_guesses_of_another_address),
        AUTH_TEST(a_waiting_login_is_judged_by_the_user_as_it_is_then),
        AUTH_TEST(the_hash_of_an_old_password_cannot_bring_it_back),
        AUTH_TEST(a_user_without_a_password_needs_a_certificate),
        AUTH_TEST(guest_comes_from_loopback_unless_a_setting_says_otherwise),
        AUTH_TEST(a_deleted_guest_stays_deleted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
