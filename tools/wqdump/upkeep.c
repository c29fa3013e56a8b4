/* The jobs that take the whole store: verify, salvage and backup. */
#include <inttypes.h>
#include <pthread.h>

#include "protocol/json.h"
#include "storage/check/salvage.h"
#include "tools/common/terminal.h"
#include "tools/common/text.h"
#include "tools/wqdump/commands.h"

enum { PROBLEMS_SHOWN = 10000, BACKUP_POLL_NS = 100 * 1000 * 1000, NS_PER_SECOND = 1000000000 };

static void keep_problem(void *lines, const char *text) {
    if (json_array_size(lines) < PROBLEMS_SHOWN)
        json_array_append_new(lines, bytes_to_json(bytes_of(text)));
}

static void show_progress(void *context, const char *step, uint64_t done, uint64_t total) {
    (void)context;
    progress_show(step, done, total);
}

static struct findings findings_new(void) {
    return (struct findings){keep_problem, show_progress, .context = json_array()};
}

static void print_counted(uint64_t count, const char *noun, const char *after) {
    char text[TEXT_SHORT_SIZE];
    printf("%s %s%s%s", format_count(count, text), noun, count == 1 ? "" : "s", after);
}

static void print_findings(const struct findings *findings, const char *verdict, bool as_json) {
    json_t *lines = findings->context;
    progress_clear();
    if (as_json) {
        json_t *object = json_pack("{sI sI sI sO}", "queues", (json_int_t)findings->queues,
                                   "messages", (json_int_t)findings->messages, "problem_count",
                                   (json_int_t)findings->problems, "problems", lines);
        print_json(stdout, object, JSON_COMPACT);
        json_decref(object);
        return;
    }
    for (size_t i = 0; i < json_array_size(lines); i++) {
        print_escaped(stdout, bytes_of_json(json_array_get(lines, i)));
        putchar('\n');
    }
    if (findings->problems > json_array_size(lines))
        print_counted(findings->problems - json_array_size(lines), "more problem", " not shown\n");
    printf("%s: ", verdict);
    if (findings->queues > 0 || findings->problems == 0) {
        print_counted(findings->queues, "queue", ", ");
        print_counted(findings->messages, "message", ", ");
    }
    print_counted(findings->problems, "problem", "\n");
}

bool verify_store(const struct options *options) {
    struct findings findings = findings_new();
    struct store_error error;
    bool checked = store_verify(options->directory, &findings, &error);
    if (checked)
        print_findings(&findings, findings.problems == 0 ? "sound" : "damaged", options->json);
    else
        complain("%s", error.text);
    json_decref(findings.context);
    return checked && findings.problems == 0;
}

bool salvage_store(const struct options *options) {
    struct findings findings = findings_new();
    struct store_error error;
    bool made = store_salvage(options->directory, options->salvage, &findings, &error);
    if (made)
        print_findings(&findings, "salvaged", options->json);
    else
        complain("%s", error.text);
    json_decref(findings.context);
    return made;
}

struct backup {
    const struct options *options;
    bool made;
    struct store_error error;
};

static void *copy_store(void *argument) {
    struct backup *backup = argument;
    backup->made =
        store_backup(backup->options->directory, backup->options->backup, &backup->error);
    return NULL;
}

static bool has_finished(pthread_t thread) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + BACKUP_POLL_NS) / NS_PER_SECOND;
    until.tv_nsec = (until.tv_nsec + BACKUP_POLL_NS) % NS_PER_SECOND;
    return pthread_timedjoin_np(thread, NULL, &until) == 0;
}

/* LMDB copies in one call, so progress is read from the size of the copy. */
bool back_up_store(const struct options *options) {
    struct backup backup = {.options = options};
    pthread_t thread;
    int status = pthread_create(&thread, NULL, copy_store, &backup);
    if (status != 0)
        store_fail(&backup.error, "cannot start a thread: %s", strerror(status));
    while (status == 0 && !has_finished(thread))
        progress_show("MiB copied:", store_backup_size(options->backup) >> 20, 0);
    if (!backup.made) {
        complain("%s", backup.error.text);
        return false;
    }
    char size[TEXT_SHORT_SIZE];
    uint64_t bytes = store_backup_size(options->backup);
    progress_clear();
    if (options->json)
        printf("{\"bytes\":%" PRIu64 "}\n", bytes);
    else
        printf("backed up: %s\n", format_size(bytes, size));
    return true;
}
