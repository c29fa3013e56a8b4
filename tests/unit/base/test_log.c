#include "base/log.h"

#include <jansson.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

enum { TIME_SIZE = sizeof "2000-01-01T00:00:00.000Z", THREADS = 4, LINES_EACH = 100 };

static int real_stderr;

static void capture(enum log_format format) {
    log_configure(LOG_LEVEL_INFO, format);
    real_stderr = dup(STDERR_FILENO);
    int memory = memfd_create("log", 0);
    dup2(memory, STDERR_FILENO);
    close(memory);
}

static const char *captured(void) {
    static char text[1 << 16];
    ssize_t size = pread(STDERR_FILENO, text, sizeof text - 1, 0);
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    assert_true(size >= 0);
    text[size] = '\0';
    return text;
}

static void a_name_cannot_forge_a_line(void **state) {
    (void)state;
    capture(LOG_FORMAT_TEXT);
    log_debug("below the level");
    log_warning("queue %s", "任务\nerror\x1b[2J\xff\xc2\x85\xe2\x80\xa8\xed\xa0\x80");
    assert_string_equal(captured() + TIME_SIZE, "warning queue 任务\\x0aerror\\x1b[2J\\xff"
                                                "\\xc2\\x85\\xe2\\x80\\xa8\\xed\\xa0\\x80\n");
}

static void json_stays_valid_whatever_the_name(void **state) {
    (void)state;
    capture(LOG_FORMAT_JSON);
    log_error("%s", "\"}\r\xc0\xaf\xf4\x90\x80\x80");
    json_t *event = json_loads(captured(), 0, NULL);
    assert_non_null(event);
    assert_string_equal(json_string_value(json_object_get(event, "level")), "error");
    assert_string_equal(json_string_value(json_object_get(event, "message")),
                        "\"}\\x0d\\xc0\\xaf\\xf4\\x90\\x80\\x80");
    json_decref(event);
}

static void a_long_message_is_cut_and_still_ends_its_line(void **state) {
    (void)state;
    static char name[5000];
    memset(name, 1, sizeof name - 1);
    capture(LOG_FORMAT_TEXT);
    log_info("%s", name);
    const char *line = captured();
    assert_int_equal(strlen(line), TIME_SIZE + strlen("info \n") + 2047 * strlen("\\x01"));
}

static void *log_many(void *unused) {
    for (int i = 0; i < LINES_EACH; i++)
        log_info("one %s", "event");
    return unused;
}

static void threads_do_not_mix_their_lines(void **state) {
    (void)state;
    pthread_t threads[THREADS];
    capture(LOG_FORMAT_TEXT);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, log_many, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    static const char expected[] = "info one event\n";
    const char *line = captured();
    for (int i = 0; i < THREADS * LINES_EACH; i++, line += TIME_SIZE + strlen(expected))
        assert_memory_equal(line + TIME_SIZE, expected, strlen(expected));
    assert_string_equal(line, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_cannot_forge_a_line),
        cmocka_unit_test(json_stays_valid_whatever_the_name),
        cmocka_unit_test(a_long_message_is_cut_and_still_ends_its_line),
        cmocka_unit_test(threads_do_not_mix_their_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
