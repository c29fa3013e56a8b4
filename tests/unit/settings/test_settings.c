#include "server/settings/settings_file.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof(array)[0])
#define LOAD(...) load((char *[]){"wqd", __VA_ARGS__, NULL})

static struct settings settings;
static struct setting_error error;
static char config_path[32];

static int set_up(void **state) {
    (void)state;
    settings_init(&settings);
    strncpy(config_path, "/tmp/wqd-settings-XXXXXX", sizeof config_path);
    return close(mkstemp(config_path)) | clearenv();
}

static int tear_down(void **state) {
    (void)state;
    settings_free(&settings);
    return unlink(config_path);
}

static bool read_bytes(const char *bytes, size_t size) {
    settings_free(&settings);
    settings_init(&settings);
    FILE *file = fmemopen((void *)bytes, size, "r");
    bool valid = settings_read_file(&settings, file, "wqd.conf", &error);
    fclose(file);
    return valid;
}

static bool read_text(const char *text) {
    return read_bytes(text, strlen(text));
}

static void write_config(const char *text) {
    FILE *file = fopen(config_path, "w");
    fputs(text, file);
    fclose(file);
}

static int load(char **argv) {
    int argc = 0;
    while (argv[argc] != NULL)
        argc++;
    settings_free(&settings);
    return settings_load(&settings, argc, argv);
}

static void defaults_are_safe(void **state) {
    (void)state;
    assert_string_equal(settings.bind, "127.0.0.1");
    assert_int_equal(settings.port, 5672);
    assert_int_equal(settings.http_port, PORT_UNSET);
    assert_int_equal(settings.max_message_size, 128 << 20);
    assert_int_equal(settings.disk_reserve, 50000000);
    assert_false(settings.guest_from_anywhere || settings.test_controls);
}

static void a_file_reads_the_same_however_it_was_saved(void **state) {
    (void)state;
    static const char *const files[] = {
        "http_port = 81\nlog_format = json\n",
        "http_port=81\r\nlog_format=json",
        "http_port = 81\rlog_format = json\r",
        "\xef\xbb\xbfhttp_port = 81\n\n\nlog_format = json\n",
        "http_port\u00a0=\u00a081\nlog_format =\u00a0'json'\n",
        "HTTP_PORT = 81\nLog-Format = JSON\n",
        "  http_port\t=\t81  \n    log_format : json\t\n",
        "http_port = \"81\"\nlog_format = 'json' # for the collector\n",
        "[wqd]\n; one\n# two\nhttp_port = 81   # three\nlog_format = json ; four\n",
    };
    for (size_t i = 0; i < COUNT(files); i++) {
        assert_true(read_text(files[i]));
        assert_int_equal(settings.http_port, 81);
        assert_int_equal(settings.log_format, LOG_FORMAT_JSON);
    }
}

static void quantities_take_units(void **state) {
    (void)state;
    assert_true(read_text("memory_limit = 512MB\ndisk_reserve = 512 MiB\nmax_http_body = 1.5m\n"
                          "max_queues = 2,000,000\nmax_bindings = 10_000\n"
                          "heartbeat = 2m\nlogin_timeout = 1.1\n"));
    assert_int_equal(settings.memory_limit, 512000000);
    assert_int_equal(settings.disk_reserve, 536870912);
    assert_int_equal(settings.max_http_body, 1572864);
    assert_int_equal(settings.max_queues, 2000000);
    assert_int_equal(settings.max_bindings, 10000);
    assert_int_equal(settings.heartbeat_s, 120);
    assert_int_equal(settings.login_timeout_ms, 1100);
}

static void passwords_keep_their_punctuation(void **state) {
    (void)state;
    assert_true(read_text("user = a:p#q;r:s=t\nuser = \"b: x ; y # z\"\n"));
    assert_int_equal(settings.user_count, 2);
    assert_string_equal(settings.users[0].name, "a");
    assert_string_equal(settings.users[0].password, "p#q;r:s=t");
    assert_string_equal(settings.users[1].password, " x ; y # z");
}

static void a_fault_names_the_file_the_line_and_the_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"\r\n\r\nprot = 1", "wqd.conf:3: unknown setting 'prot'; `wqd --help` lists them"},
        {"port 5672", "wqd.conf:1: expected `key = value`"},
        {"port = 65536", "wqd.conf:1: port: '65536' is not between 0 and 65535"},
        {"port = -1", "wqd.conf:1: port: '-1' is not a port number or off"},
        {"port = # none", "wqd.conf:1: port: the value is missing"},
        {"port = 1\nPORT = 2", "wqd.conf:2: PORT: already set on line 1"},
        {"max_queues = 1.000", "wqd.conf:1: max_queues: '1.000' is not a whole number"},
        {"memory_limit = 1,500 MB",
         "wqd.conf:1: memory_limit: '1,500 MB' is not a size, such as 4096, 50MB or 1.5GiB"},
        {"persist = some", "wqd.conf:1: persist: 'some' is not one of marked|all"},
        {"user = secret", "wqd.conf:1: user: write a user as NAME:PASSWORD"},
        {"user = a:caf\xe9", "wqd.conf:1: user: the password is not UTF-8"},
        {"vhost = \"jobs", "wqd.conf:1: vhost: the closing quote is missing"},
        {"vhost = \u201cjobs\u201d", "wqd.conf:1: vhost: the quotes are typographic; use \" or '"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_false(read_text(cases[i][0]));
        assert_string_equal(error.text, cases[i][1]);
    }
    assert_false(read_bytes("\xff\xfep\0", 4));
    assert_string_equal(error.text, "wqd.conf:1: the file is UTF-16 or binary; save it as UTF-8");
}

static void a_long_line_is_read_whole_or_refused(void **state) {
    (void)state;
    static char line[9000];
    snprintf(line, sizeof line, "data_dir = %04000d", 0);
    assert_true(read_text(line));
    assert_int_equal(strlen(settings.data_dir), 4000);
    snprintf(line, sizeof line, "data_dir = %08500d", 0);
    assert_false(read_text(line));
}

static void a_flag_beats_a_variable_which_beats_the_file(void **state) {
    (void)state;
    write_config("port = 1\nhttp_port = 2\nmetrics_port = 3\nvhost = a\nvhost = b\nuser = f:f\n");
    setenv("WQD_CONFIG", config_path, 1);
    setenv("WQD_PORT", "10", 1);
    setenv("WQD_HTTP_PORT", "20", 1);
    assert_int_equal(LOAD("--port=100", "--user", "x:1", "--user", "y:2"), SETTINGS_PROCEED);
    assert_int_equal(settings.port, 100);
    assert_int_equal(settings.http_port, 20);
    assert_int_equal(settings.metrics_port, 3);
    assert_int_equal(settings.vhost_count, 2);
    assert_int_equal(settings.user_count, 2);
    assert_string_equal(settings.users[0].name, "x");
}

static void variables_that_kubernetes_sets_are_ignored(void **state) {
    (void)state;
    setenv("WQD_PORT", "tcp://10.0.0.7:5672", 1);
    setenv("WQD_SERVICE_HOST", "10.0.0.7", 1);
    assert_int_equal(LOAD("--test-controls"), SETTINGS_PROCEED);
    assert_int_equal(settings.port, 5672);
    assert_true(settings.test_controls);
}

static void run_takes_a_data_directory_from_the_flag_alone(void **state) {
    (void)state;
    write_config("data_dir = /srv/real\n");
    setenv("WQD_DATA_DIR", "/srv/outer", 1);
    char *argv[] = {"wqd", "run", "--config", config_path, "--", "make", "--help", NULL};
    assert_int_equal(load(argv), SETTINGS_PROCEED);
    assert_null(settings.data_dir);
    assert_int_equal(settings.port, 0);
    assert_true(settings.test_controls);
    assert_ptr_equal(settings.command, argv + 5);

    assert_int_equal(LOAD("run", "--data-dir", "kept", "make"), SETTINGS_PROCEED);
    assert_string_equal(settings.data_dir, "kept");
}

static void a_wrong_call_is_2_and_a_bad_setting_is_1(void **state) {
    (void)state;
    assert_int_equal(LOAD("--no-such-flag"), 2);
    assert_int_equal(LOAD("--port"), 2);
    assert_int_equal(LOAD("--port", "x"), 2);
    assert_int_equal(LOAD("stray"), 2);
    assert_int_equal(LOAD("run", "--"), 2);
    assert_int_equal(LOAD("--config", "/no/such/file"), 1);
    assert_int_equal(LOAD("--tls-port", "5671"), 1);
    assert_int_equal(LOAD("--port", "80", "--http-port", "80"), 1);
    assert_int_equal(LOAD("--check-config"), SETTINGS_CHECK);
    setenv("WQD_PERSIST", "never", 1);
    assert_int_equal(LOAD("--check-config"), 1);
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(defaults_are_safe),
        TEST(a_file_reads_the_same_however_it_was_saved),
        TEST(quantities_take_units),
        TEST(passwords_keep_their_punctuation),
        TEST(a_fault_names_the_file_the_line_and_the_cause),
        TEST(a_long_line_is_read_whole_or_refused),
        TEST(a_flag_beats_a_variable_which_beats_the_file),
        TEST(variables_that_kubernetes_sets_are_ignored),
        TEST(run_takes_a_data_directory_from_the_flag_alone),
        TEST(a_wrong_call_is_2_and_a_bad_setting_is_1),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
