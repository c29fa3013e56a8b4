/* A small file is loaded in one step, and so in one commit. A large one is parsed and later freed
 * on a thread of its own, and checked and applied in steps. */
#include "server/api/routes/importing.h"

#include <pthread.h>

#include "base/clock.h"
#include "server/api/principal.h"
#include "server/api/router.h"
#include "server/api/routes/table.h"
#include "server/api/tokens.h"
#include "server/definitions/import.h"
#include "server/definitions/parse.h"
#include "server/definitions/sift.h"
#include "server/http/form.h"

enum { SMALL_FILE_MAX = 256 << 10, STEP_US = 2000, LOOK_AGAIN_MS = 5 };

/* While `has_thread`, all but that flag is the thread's. */
struct loading {
    struct import_options options;
    struct report report;
    struct buffer text;
    json_t *file;
    struct amqp_error parse_error;
    struct import *import;
    enum import_progress progress;
    bool has_applied;
    pthread_t thread;
    bool has_thread;
};

static void revoke_tokens(void *context, struct amqp_bytes user) {
    const struct request *request = context;
    tokens_revoke(request->tokens, user);
}

static bool find_text(struct request *request, struct amqp_bytes *text) {
    const char *type = request_header(request, "Content-Type");
    *text = request_body_bytes(request);
    if (text->size == 0)
        return request_refuse(request, "the request has no body");
    return !http_is_form(type) || http_form_part(type, *text, "file", text) ||
           request_refuse(request, "the form has no part named 'file'");
}

/* The reason has a line for each. */
static bool reply_refusals(struct request *request, const struct report *report, bool skipping) {
    json_t *refusals = json_copy(report->faults);
    if (!skipping)
        json_array_extend(refusals, report->unsupported);
    struct buffer reason = {0};
    for (size_t i = 0; i < json_array_size(refusals); i++) {
        put_bytes(&reason, bytes_of(i > 0 ? "\n" : ""));
        put_bytes(&reason, bytes_of(report_text(json_array_get(refusals, i))));
    }
    put_u8(&reason, '\0');
    json_t *body = error_body("bad_request", (const char *)reason.data);
    buffer_free(&reason);
    json_object_set_new(body, "refusals", refusals);
    return reply_json(request, STATUS_BAD_REQUEST, body);
}

static bool reply_outcome(struct request *request) {
    const struct loading *loading = request->job;
    const struct report *report = &loading->report;
    if (loading->progress != IMPORT_DONE)
        return reply_refusals(request, report, loading->options.skip_unsupported);
    if (!loading->options.check_only &&
        json_array_size(report->warnings) + json_array_size(report->unsupported) == 0)
        return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
    return reply_when_stored(
        request, STATUS_OK,
        json_pack("{sO sO}", "warnings", report->warnings, "skipped", report->unsupported));
}

static void *parse(void *context) {
    struct loading *loading = context;
    loading->file =
        definitions_parse(buffer_bytes(&loading->text), &loading->report, &loading->parse_error);
    buffer_free(&loading->text);
    if (loading->file != NULL)
        definitions_sift(loading->file, loading->options.vhost, loading->options.check_only,
                         &loading->report);
    return NULL;
}

static void *free_file(void *context) {
    struct loading *loading = context;
    import_free(loading->import);
    json_decref(loading->file);
    loading->import = NULL;
    loading->file = NULL;
    return NULL;
}

static void run_aside(struct loading *loading, void *(*routine)(void *)) {
    loading->has_thread = pthread_create(&loading->thread, NULL, routine, loading) == 0;
    if (!loading->has_thread)
        routine(loading);
}

static bool thread_runs(struct loading *loading) {
    loading->has_thread = loading->has_thread && pthread_tryjoin_np(loading->thread, NULL) != 0;
    return loading->has_thread;
}

static void end_loading(void *context) {
    struct loading *loading = context;
    if (loading->has_thread)
        pthread_join(loading->thread, NULL);
    free_file(loading);
    report_free(&loading->report);
}

static bool reply_when_freed(struct request *request) {
    return thread_runs(request->job)
               ? request_continue_after_ms(request, reply_when_freed, LOOK_AGAIN_MS)
               : reply_outcome(request);
}

static bool goes_on(const struct loading *loading) {
    return loading->progress == IMPORT_CHECKING || loading->progress == IMPORT_APPLYING;
}

/* It comes first, as the list may be full. */
static void say_it_is_partial(struct report *report) {
    struct report first = report_new();
    report_fault(&first, NULL,
                 "the broker changed after the file was checked, so only a part of it is loaded: "
                 "load it again to add the rest");
    json_array_insert(report->faults, 0, json_array_get(first.faults, 0));
    report_free(&first);
}

static bool take_entries(struct request *request) {
    struct loading *loading = request->job;
    if (!broker_has_room(request->broker))
        return request_await_broker(request, take_entries);
    if (!broker_may_define(request->broker, &request->error)) {
        report_fault(&loading->report, NULL, "%s", request->error.text);
        loading->progress = IMPORT_FAILED;
    }
    for (uint64_t until_us = clock_monotonic_us() + STEP_US;
         goes_on(loading) && clock_monotonic_us() < until_us;) {
        loading->has_applied = loading->progress == IMPORT_APPLYING;
        loading->progress = import_step(loading->import);
    }
    if (goes_on(loading))
        return request_continue(request, take_entries);
    if (loading->progress == IMPORT_FAILED && loading->has_applied)
        say_it_is_partial(&loading->report);
    run_aside(loading, free_file);
    return reply_when_freed(request);
}

static bool begin_when_parsed(struct request *request) {
    struct loading *loading = request->job;
    if (thread_runs(loading))
        return request_continue_after_ms(request, begin_when_parsed, LOOK_AGAIN_MS);
    if (loading->file == NULL) {
        request->error = loading->parse_error;
        return false;
    }
    loading->import = import_new(&loading->options, loading->file, &loading->report);
    return take_entries(request);
}

bool post_definitions(struct request *request) {
    struct amqp_bytes text;
    if (!find_text(request, &text) || !broker_may_define(request->broker, &request->error))
        return false;
    if (text.size > SMALL_FILE_MAX && !request_outlive_client(request))
        return request_continue_after_ms(request, route_to_handler, 10 * LOOK_AGAIN_MS);
    struct loading *loading = request_new_job(request, sizeof *loading, end_loading);
    loading->report = report_new();
    loading->options = (struct import_options){
        .editor = principal_editor(request),
        .depth_max = request->settings->max_table_depth,
        .vhost = request->vhost_name,
        .check_only = request_flag(request, "dry-run"),
        .skip_unsupported = request_flag(request, "skip-unsupported"),
        .password_changed = revoke_tokens,
        .context = request,
    };
    if (text.size > SMALL_FILE_MAX) {
        put_bytes(&loading->text, text);
        run_aside(loading, parse);
        return begin_when_parsed(request);
    }
    loading->file = definitions_parse(text, &loading->report, &request->error);
    if (loading->file == NULL)
        return false;
    bool is_loaded = definitions_import(&loading->options, loading->file, &loading->report);
    loading->progress = is_loaded ? IMPORT_DONE : IMPORT_FAILED;
    return reply_outcome(request);
}
