#include "tests/unit/storage/store_fixture.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "protocol/table.h"
#include "storage/view_internal.h"

__attribute__((format(printf, 2, 3))) static void say(struct store_fixture *fixture,
                                                      const char *format, ...) {
    size_t size = strlen(fixture->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fixture->text + size, sizeof fixture->text - size, format, arguments);
    va_end(arguments);
}

const char *fixture_path(const struct store_fixture *fixture, const char *name) {
    static char path[sizeof fixture->directory];
    snprintf(path, sizeof path, "%s/%s", fixture->root, name);
    return path;
}

void fixture_move_to(struct store_fixture *fixture, const char *name) {
    fixture_close(fixture);
    memcpy(fixture->directory, fixture_path(fixture, name), sizeof fixture->directory);
}

int fixture_set_up(void **state) {
    struct store_fixture *fixture = must_calloc(1, sizeof *fixture);
    *state = fixture;
    snprintf(fixture->root, sizeof fixture->root, "/tmp/wqd-storage-XXXXXX");
    assert_non_null(mkdtemp(fixture->root));
    fixture->hooks = (struct store_hooks){.unsynced = true, .threadless = true};
    fixture_move_to(fixture, "data");
    fixture_restart(fixture);
    fixture_define(fixture, DEFINITION_VHOST, "name", "/", NULL);
    fixture->jobs = fixture_add_queue(fixture, "jobs");
    fixture_commit(fixture);
    return 0;
}

static void forget_found(struct store_fixture *fixture) {
    for (; fixture->found_count > 0; fixture->found_count--) {
        message_release(fixture->found[fixture->found_count - 1].message);
        bytes_free(fixture->found[fixture->found_count - 1].held_by);
    }
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int fixture_tear_down(void **state) {
    struct store_fixture *fixture = *state;
    fixture_close(fixture);
    forget_found(fixture);
    batch_free(&fixture->batch);
    int status = nftw(fixture->root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(fixture);
    return status;
}

bool fixture_try_open(struct store_fixture *fixture, struct store_error *error) {
    fixture_close(fixture);
    fixture->store = store_open(
        &(struct store_options){.directory = fixture->directory, .hooks = &fixture->hooks}, error);
    return fixture->store != NULL;
}

void fixture_close(struct store_fixture *fixture) {
    if (fixture->store != NULL)
        store_close(fixture->store);
    fixture->store = NULL;
}

static void recover_subqueue(void *context, uint16_t number, const struct subqueue_record *record) {
    struct fixture_subqueue *subqueue = context;
    if (subqueue->id.number == number)
        subqueue->record = *record;
}

void fixture_restart(struct store_fixture *fixture) {
    struct store_error error;
    if (!fixture_try_open(fixture, &error))
        fail_msg("%s", error.text);
    fixture->last_id = (uint64_t)store_boot(fixture->store) << 32;
    struct view *view = store_begin_view(fixture->store);
    for (size_t i = 0; i < fixture->subqueue_count; i++)
        view_subqueues(view, fixture->subqueues[i].id.owner, recover_subqueue,
                       &fixture->subqueues[i]);
    store_end_view(fixture->store);
}

uint64_t fixture_define(struct store_fixture *fixture, enum definition_kind kind, ...) {
    struct buffer fields = {0};
    va_list arguments;
    va_start(arguments, kind);
    for (const char *name; (name = va_arg(arguments, const char *)) != NULL;)
        table_put_text(&fields, name, bytes_of(va_arg(arguments, const char *)));
    va_end(arguments);
    batch_put_definition(&fixture->batch,
                         &(struct definition){++fixture->last_id, kind, buffer_bytes(&fields)});
    buffer_free(&fields);
    return fixture->last_id;
}

struct fixture_subqueue *fixture_add_queue(struct store_fixture *fixture, const char *name) {
    return fixture_add_subqueue(
        fixture, fixture_define(fixture, DEFINITION_QUEUE, "vhost", "/", "name", name, NULL), 0);
}

struct fixture_subqueue *fixture_add_subqueue(struct store_fixture *fixture, uint64_t owner,
                                              uint16_t number) {
    assert_true(fixture->subqueue_count < FIXTURE_SUBQUEUES);
    struct fixture_subqueue *subqueue = &fixture->subqueues[fixture->subqueue_count++];
    subqueue->id = (struct subqueue_id){owner, number};
    subqueue->record.schedule = number == SUBQUEUE_DELAYED ? ++fixture->last_id : 0;
    return subqueue;
}

/* A body is its name over and over, each time with a count, so a test can find it in the file. */
static void fill_body(uint64_t id, uint8_t *body, size_t size) {
    char piece[64];
    for (size_t at = 0, count = 0; at < size; count++) {
        size_t length = (size_t)snprintf(piece, sizeof piece, "<body %" PRIu32 " part %zu>",
                                         (uint32_t)id, count);
        memcpy(body + at, piece, length < size - at ? length : size - at);
        at += length;
    }
}

struct message *fixture_message(struct store_fixture *fixture, size_t size) {
    static const uint8_t no_properties[2];
    struct message *message = message_new(&(struct message_parts){
        .routing_key = bytes_of("jobs"), .properties = {no_properties, 2}, .body.size = size});
    message->id = message->body_id = ++fixture->last_id;
    message->enqueued_at = 1000 + (uint32_t)message->id;
    message->persistent = true;
    fill_body(message->id, message_body_buffer(message), size);
    return message;
}

static uint32_t touch(struct store_fixture *fixture, struct fixture_subqueue *subqueue) {
    if (!subqueue->in_batch)
        subqueue->index =
            batch_add_subqueue(&fixture->batch, subqueue->id, subqueue->record.schedule);
    subqueue->in_batch = true;
    return subqueue->index;
}

struct change *fixture_change(struct store_fixture *fixture, struct fixture_subqueue *subqueue,
                              uint64_t sequence, uint8_t flags) {
    struct change *change = batch_add_change(&fixture->batch, touch(fixture, subqueue), sequence);
    change->flags = flags;
    return change;
}

struct change *fixture_append(struct store_fixture *fixture, struct fixture_subqueue *subqueue,
                              struct message *message, uint8_t flags) {
    struct change *change =
        fixture_change(fixture, subqueue, subqueue->record.next_sequence++, flags);
    batch_append(&fixture->batch, change, message, false);
    if (!(flags & CHANGE_SPILLED)) {
        subqueue->record.count++;
        subqueue->record.bytes += message->body.size;
    }
    message_release(message);
    return change;
}

uint64_t fixture_publish(struct store_fixture *fixture, struct fixture_subqueue *subqueue,
                         size_t count, size_t size) {
    for (size_t i = 0; i < count; i++)
        fixture_append(fixture, subqueue, fixture_message(fixture, size), 0);
    return subqueue->record.next_sequence - count;
}

void fixture_hold(struct store_fixture *fixture, struct fixture_subqueue *subqueue,
                  uint64_t sequence, const char *tag) {
    struct buffer holder = {0};
    holder_encode(&holder,
                  &(struct holder){bytes_of(tag), bytes_of("127.0.0.1:4000"), bytes_of("ann")});
    struct change *change = fixture_change(fixture, subqueue, sequence, CHANGE_HELD);
    change->holder = batch_add_holder(&fixture->batch, buffer_bytes(&holder));
    change->time = 5000 + sequence;
    change->deliveries = 1;
    subqueue->record.unacked++;
    buffer_free(&holder);
}

void fixture_settle(struct store_fixture *fixture, struct fixture_subqueue *subqueue,
                    uint64_t sequence, size_t size) {
    fixture_change(fixture, subqueue, sequence, CHANGE_SETTLED);
    subqueue->record.count--;
    subqueue->record.bytes -= size;
}

void fixture_purge(struct store_fixture *fixture, struct fixture_subqueue *subqueue, uint64_t from,
                   uint64_t to, size_t size) {
    touch(fixture, subqueue);
    batch_add_command(&fixture->batch, &(struct command){.kind = COMMAND_DROP_RANGE,
                                                         .subqueue = subqueue->id,
                                                         .from = from,
                                                         .to = to});
    subqueue->record.count -= to - from;
    subqueue->record.bytes -= (to - from) * size;
}

static void note_problem(void *fixture, const char *text) {
    say(fixture, "%s\n", text);
}

struct findings fixture_findings(struct store_fixture *fixture) {
    fixture->text[0] = '\0';
    return (struct findings){.problem = note_problem, .context = fixture};
}

static void assert_sound(struct store_fixture *fixture) {
    struct findings findings = fixture_findings(fixture);
    view_verify(store_begin_view(fixture->store), &findings);
    store_end_view(fixture->store);
    assert_string_equal(fixture->text, "");
}

enum commit_status fixture_try_commit(struct store_fixture *fixture) {
    for (struct fixture_subqueue *subqueue = fixture->subqueues;
         subqueue < fixture->subqueues + fixture->subqueue_count; subqueue++) {
        if (!subqueue->in_batch)
            continue;
        subqueue->record.boot = store_boot(fixture->store);
        fixture->batch.subqueues[subqueue->index].has_record = true;
        fixture->batch.subqueues[subqueue->index].record = subqueue->record;
    }
    fixture->batch.last_id = fixture->last_id;
    store_commit(fixture->store, &fixture->batch);
    assert_true(store_take_commit(fixture->store, true, &fixture->result));
    if (!fixture->unverified)
        assert_sound(fixture);
    if (fixture->result.status != COMMIT_DONE)
        return fixture->result.status;
    batch_reset(&fixture->batch);
    for (size_t i = 0; i < fixture->subqueue_count; i++)
        fixture->subqueues[i].in_batch = false;
    return COMMIT_DONE;
}

void fixture_commit(struct store_fixture *fixture) {
    fixture_try_commit(fixture);
    assert_string_equal(fixture->result.error.text, "");
}

size_t fixture_reclaim(struct store_fixture *fixture) {
    size_t commits = 0;
    do {
        fixture_commit(fixture);
        assert_true(++commits < 10000);
    } while (fixture->result.has_garbage);
    return commits;
}

struct compaction_report fixture_compact(struct store_fixture *fixture) {
    store_compact(fixture->store);
    while (store_step_compaction(fixture->store))
        continue;
    return store_compaction(fixture->store);
}

/* It pauses often, so that every test also resumes scans. */
static bool keep_found(void *context, struct stored_message *found) {
    struct store_fixture *fixture = context;
    assert_true(fixture->found_count < FIXTURE_FOUND_MAX);
    found->held_by = bytes_copy(found->held_by);
    fixture->found[fixture->found_count++] = *found;
    return fixture->found_count % 7 != 0;
}

static void assert_body(const struct message *message) {
    uint8_t *expected = must_malloc(message->body.size + 1);
    fill_body(message->id, expected, message->body.size);
    assert_true(bytes_equal(message->body, (struct amqp_bytes){expected, message->body.size}));
    free(expected);
}

static bool follows(const struct stored_message *found) {
    return found[0].message != NULL && found[1].message != NULL &&
           found[1].place.sequence == found[0].place.sequence + 1;
}

const char *fixture_scan(struct store_fixture *fixture, const struct fixture_subqueue *subqueue) {
    forget_found(fixture);
    struct scan scan = {.subqueue = subqueue->id,
                        .schedule = subqueue->record.schedule,
                        .with_spilled = true,
                        .sequence_end = UINT64_MAX};
    while (!scan.finished) {
        struct view *view = store_begin_view(fixture->store);
        view_scan(view, &scan, keep_found, fixture);
        assert_null(view_fault(view));
        store_end_view(fixture->store);
    }
    fixture->text[0] = '\0';
    for (size_t i = 0; i < fixture->found_count; i++) {
        const struct stored_message *found = &fixture->found[i];
        if (found->message != NULL)
            assert_body(found->message);
        if (i == 0 || !follows(found - 1))
            say(fixture, "%s%" PRIu64 "%s", i > 0 ? " " : "", found->place.sequence,
                found->message ? "" : "!");
        else if (i + 1 == fixture->found_count || !follows(found))
            say(fixture, "-%" PRIu64, found->place.sequence);
    }
    return fixture->text;
}

size_t fixture_count_keys(struct store_fixture *fixture, char area) {
    struct db *db = &store_begin_view(fixture->store)->db;
    struct key prefix = key_area((enum area)area);
    size_t count = 0;
    for (struct item item = {.key = key_bytes(&prefix)};
         db_seek_after(db, &prefix, item.key, &item);)
        count++;
    store_end_view(fixture->store);
    return count;
}

const char *fixture_verify(struct store_fixture *fixture) {
    fixture_close(fixture);
    struct findings findings = fixture_findings(fixture);
    struct store_error error;
    if (!store_verify(fixture->directory, &findings, &error))
        fail_msg("%s", error.text);
    return fixture->text;
}
