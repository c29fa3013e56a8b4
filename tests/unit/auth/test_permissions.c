#include "tests/unit/auth/auth_fixture.h"

static bool permit(const char *configure, const char *write, const char *read) {
    struct permission_spec spec = {
        bytes_of("u"), bytes_of("/"), {bytes_of(configure), bytes_of(write), bytes_of(read)}};
    return auth_put_permission(auth, &spec, &refusal);
}

static struct access access_of(const char *user, const char *vhost) {
    return (struct access){.auth = auth, .user = bytes_of(user), .vhost = bytes_of(vhost)};
}

static bool may(struct access *access, enum access_kind kind, const char *queue) {
    return access_check(access, kind, RESOURCE_QUEUE, bytes_of(queue), &refusal);
}

static void each_pattern_governs_its_own_kind_of_access(void **state) {
    (void)state;
    given_user("u", "[]");
    assert_true(permit("^own\\.", "^amq\\.default$|mail", ""));
    for (int boot = 0; boot < 2; boot++, fixture_reopen()) {
        struct access access = access_of("u", "/");
        assert_true(may(&access, ACCESS_CONFIGURE, "own.q"));
        assert_false(may(&access, ACCESS_CONFIGURE, "not.own.q"));
        assert_false(may(&access, ACCESS_WRITE, "own.q"));
        assert_true(may(&access, ACCESS_WRITE, "all.mail.out"));
        assert_true(access_check(&access, ACCESS_WRITE, RESOURCE_EXCHANGE, bytes_of(""), &refusal));
        assert_refused(may(&access, ACCESS_READ, "own.q"), AMQP_ACCESS_REFUSED,
                       "read access to queue 'own.q' in vhost '/' refused for user 'u'");
    }
}

static void an_open_connection_follows_every_change(void **state) {
    (void)state;
    struct access access = access_of("u", "/");
    given_user("u", "[]");
    assert_false(may(&access, ACCESS_READ, "q"));
    assert_true(permit("", "", "^q$"));
    assert_true(may(&access, ACCESS_READ, "q"));
    assert_true(permit("", "", "^r$"));
    assert_false(may(&access, ACCESS_READ, "q"));
    assert_false(permit("", "", "q|("));
    assert_true(may(&access, ACCESS_READ, "r"));
    assert_true(auth_delete_permission(auth, bytes_of("u"), bytes_of("/")));
    assert_false(may(&access, ACCESS_READ, "r"));
}

static void a_namesake_inherits_no_permission(void **state) {
    (void)state;
    given_user("u", "[]");
    assert_true(permit(".*", ".*", ".*"));
    assert_true(auth_delete_user(auth, bytes_of("u")));
    given_user("u", "[]");
    auth_delete_vhost(auth, bare_vhost());
    struct vhost_spec again = {.name = bytes_of("/")};
    assert_non_null(topology_put_vhost(bare_topology(), &again, &refusal));
    for (int boot = 0; boot < 2; boot++, fixture_reopen()) {
        assert_null(auth_permission(auth, bytes_of("u"), bytes_of("/")));
        assert_null(auth_permission(auth, bytes_of("guest"), bytes_of("/")));
    }
}

static void a_vhost_is_closed_even_to_an_administrator_without_a_permission(void **state) {
    (void)state;
    given_user("u", "['administrator']");
    struct access closed = access_of("u", "/"), missing = access_of("u", "nowhere");
    assert_refused(access_enter(&closed, &refusal), AMQP_NOT_ALLOWED,
                   "access to vhost '/' refused for user 'u'");
    assert_refused(access_enter(&missing, &refusal), AMQP_NOT_ALLOWED, "vhost nowhere not found");
    assert_true(permit("", "", ""));
    assert_ptr_equal(access_enter(&closed, &refusal), bare_vhost());
}

static void tags_give_roles(void **state) {
    (void)state;
    assert_int_equal(given_user("u", "['monitoring', 'Administrator', 'admin']")->roles,
                     ROLE_MANAGEMENT | ROLE_MONITORING);
    assert_int_equal(given_user("u", "['administrator']")->roles,
                     ROLE_MANAGEMENT | ROLE_POLICYMAKER | ROLE_MONITORING | ROLE_ADMINISTRATOR);
    given_user("u", "['impersonator']");
    fixture_reopen();
    assert_int_equal(auth_user_named(auth, bytes_of("u"))->roles, ROLE_IMPERSONATOR);
}

static void the_settings_give_nothing_back_to_a_demoted_user(void **state) {
    (void)state;
    given_user("u", "[]");
    fixture_settings.users = &(struct setting_user){"u", "secret"};
    fixture_settings.vhosts = (char *[]){"new"};
    fixture_settings.user_count = fixture_settings.vhost_count = 1;
    fixture_reopen();
    assert_int_equal(auth_user_named(auth, bytes_of("u"))->roles, 0);
    assert_null(auth_permission(auth, bytes_of("u"), bytes_of("new")));
    assert_non_null(auth_permission(auth, bytes_of("guest"), bytes_of("new")));
}

static void what_exists_counts_against_the_limits(void **state) {
    (void)state;
    assert_true(auth_has_room(auth, 99999, 999999, &refusal));
    assert_refused(auth_has_room(auth, 100000, 0, &refusal), AMQP_PRECONDITION_FAILED,
                   "user limit (100000) is reached");
    assert_refused(auth_has_room(auth, 0, 1000000, &refusal), AMQP_PRECONDITION_FAILED,
                   "permission limit (1000000) is reached");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        AUTH_TEST(each_pattern_governs_its_own_kind_of_access),
        AUTH_TEST(an_open_connection_follows_every_change),
        AUTH_TEST(a_namesake_inherits_no_permission),
        AUTH_TEST(a_vhost_is_closed_even_to_an_administrator_without_a_permission),
        AUTH_TEST(tags_give_roles),
        AUTH_TEST(the_settings_give_nothing_back_to_a_demoted_user),
        AUTH_TEST(what_exists_counts_against_the_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
