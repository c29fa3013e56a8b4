#include "tests/unit/storage/shelf.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "protocol/table.h"
#include "storage/view_internal.h"

__attribute__((format(printf, 2, 3))) static void say(struct shelf *shelf, const char *format,
                                                      ...) {
    size_t size = strlen(shelf->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(shelf->text + size, sizeof shelf->text - size, format, arguments);
    va_end(arguments);
}

const char *shelf_path(const struct shelf *shelf, const char *name) {
    static char path[sizeof shelf->directory];
    snprintf(path, sizeof path, "%s/%s", shelf->root, name);
    return path;
}

void shelf_move_to(struct shelf *shelf, const char *name) {
    shelf_close(shelf);
    memcpy(shelf->directory, shelf_path(shelf, name), sizeof shelf->directory);
}

int shelf_set_up(void **state) {
    struct shelf *shelf = must_calloc(1, sizeof *shelf);
    *state = shelf;
    snprintf(shelf->root, sizeof shelf->root, "/tmp/wqd-storage-XXXXXX");
    assert_non_null(mkdtemp(shelf->root));
    shelf->hooks = (struct store_hooks){.unsynced = true, .threadless = true};
    shelf_move_to(shelf, "data");
    shelf_restart(shelf);
    shelf_define(shelf, DEFINITION_VHOST, "name", "/", NULL);
    shelf->jobs = shelf_add_queue(shelf, "jobs");
    shelf_commit(shelf);
    return 0;
}

static void forget_found(struct shelf *shelf) {
    for (; shelf->found_count > 0; shelf->found_count--) {
        message_release(shelf->found[shelf->found_count - 1].message);
        bytes_free(shelf->found[shelf->found_count - 1].held_by);
    }
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int shelf_tear_down(void **state) {
    struct shelf *shelf = *state;
    shelf_close(shelf);
    forget_found(shelf);
    batch_free(&shelf->batch);
    int status = nftw(shelf->root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(shelf);
    return status;
}

bool shelf_try_open(struct shelf *shelf, struct store_error *error) {
    shelf_close(shelf);
    shelf->store = store_open(
        &(struct store_options){.directory = shelf->directory, .hooks = &shelf->hooks}, error);
    return shelf->store != NULL;
}

void shelf_close(struct shelf *shelf) {
    if (shelf->store != NULL)
        store_close(shelf->store);
    shelf->store = NULL;
}

static void recover_subqueue(void *context, uint16_t number, const struct subqueue_record *record) {
    struct shelf_subqueue *subqueue = context;
    if (subqueue->id.number == number)
        subqueue->record = *record;
}

void shelf_restart(struct shelf *shelf) {
    struct store_error error;
    if (!shelf_try_open(shelf, &error))
        fail_msg("%s", error.text);
    shelf->last_id = (uint64_t)store_boot(shelf->store) << 32;
    struct view *view = store_begin_view(shelf->store);
    for (size_t i = 0; i < shelf->subqueue_count; i++)
        view_subqueues(view, shelf->subqueues[i].id.owner, recover_subqueue, &shelf->subqueues[i]);
    store_end_view(shelf->store);
}

uint64_t shelf_define(struct shelf *shelf, enum definition_kind kind, ...) {
    struct buffer fields = {0};
    va_list arguments;
    va_start(arguments, kind);
    for (const char *name; (name = va_arg(arguments, const char *)) != NULL;)
        table_put_text(&fields, name, bytes_of(va_arg(arguments, const char *)));
    va_end(arguments);
    batch_put_definition(&shelf->batch,
                         &(struct definition){++shelf->last_id, kind, buffer_bytes(&fields)});
    buffer_free(&fields);
    return shelf->last_id;
}

struct shelf_subqueue *shelf_add_queue(struct shelf *shelf, const char *name) {
    return shelf_add_subqueue(
        shelf, shelf_define(shelf, DEFINITION_QUEUE, "vhost", "/", "name", name, NULL), 0);
}

struct shelf_subqueue *shelf_add_subqueue(struct shelf *shelf, uint64_t owner, uint16_t number) {
    assert_true(shelf->subqueue_count < SHELF_SUBQUEUES);
    struct shelf_subqueue *subqueue = &shelf->subqueues[shelf->subqueue_count++];
    subqueue->id = (struct subqueue_id){owner, number};
    subqueue->record.schedule = number == SUBQUEUE_DELAYED ? ++shelf->last_id : 0;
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

struct message *shelf_message(struct shelf *shelf, size_t size) {
    static const uint8_t no_properties[2];
    struct message *message = message_new(&(struct message_parts){
        .routing_key = bytes_of("jobs"), .properties = {no_properties, 2}, .body.size = size});
    message->id = message->body_id = ++shelf->last_id;
    message->enqueued_at = 1000 + (uint32_t)message->id;
    message->persistent = true;
    fill_body(message->id, message_body_buffer(message), size);
    return message;
}

static uint32_t touch(struct shelf *shelf, struct shelf_subqueue *subqueue) {
    if (!subqueue->in_batch)
        subqueue->index =
            batch_add_subqueue(&shelf->batch, subqueue->id, subqueue->record.schedule);
    subqueue->in_batch = true;
    return subqueue->index;
}

struct change *shelf_change(struct shelf *shelf, struct shelf_subqueue *subqueue, uint64_t sequence,
                            uint8_t flags) {
    struct change *change = batch_add_change(&shelf->batch, touch(shelf, subqueue), sequence);
    change->flags = flags;
    return change;
}

struct change *shelf_append(struct shelf *shelf, struct shelf_subqueue *subqueue,
                            struct message *message, uint8_t flags) {
    struct change *change = shelf_change(shelf, subqueue, subqueue->record.next_sequence++, flags);
    batch_append(&shelf->batch, change, message, false);
    if (!(flags & CHANGE_SPILLED)) {
        subqueue->record.count++;
        subqueue->record.bytes += message->body.size;
    }
    message_release(message);
    return change;
}

uint64_t shelf_publish(struct shelf *shelf, struct shelf_subqueue *subqueue, size_t count,
                       size_t size) {
    for (size_t i = 0; i < count; i++)
        shelf_append(shelf, subqueue, shelf_message(shelf, size), 0);
    return subqueue->record.next_sequence - count;
}

void shelf_hold(struct shelf *shelf, struct shelf_subqueue *subqueue, uint64_t sequence,
                const char *tag) {
    struct buffer holder = {0};
    holder_encode(&holder,
                  &(struct holder){bytes_of(tag), bytes_of("127.0.0.1:4000"), bytes_of("ann")});
    struct change *change = shelf_change(shelf, subqueue, sequence, CHANGE_HELD);
    change->holder = batch_add_holder(&shelf->batch, buffer_bytes(&holder));
    change->time = 5000 + sequence;
    change->deliveries = 1;
    subqueue->record.unacked++;
    buffer_free(&holder);
}

void shelf_settle(struct shelf *shelf, struct shelf_subqueue *subqueue, uint64_t sequence,
                  size_t size) {
    shelf_change(shelf, subqueue, sequence, CHANGE_SETTLED);
    subqueue->record.count--;
    subqueue->record.bytes -= size;
}

void shelf_purge(struct shelf *shelf, struct shelf_subqueue *subqueue, uint64_t from, uint64_t to,
                 size_t size) {
    touch(shelf, subqueue);
    batch_add_command(&shelf->batch, &(struct command){.kind = COMMAND_DROP_RANGE,
                                                       .subqueue = subqueue->id,
                                                       .from = from,
                                                       .to = to});
    subqueue->record.count -= to - from;
    subqueue->record.bytes -= (to - from) * size;
}

static void note_problem(void *shelf, const char *text) {
    say(shelf, "%s\n", text);
}

struct findings shelf_findings(struct shelf *shelf) {
    shelf->text[0] = '\0';
    return (struct findings){.problem = note_problem, .context = shelf};
}

static void assert_sound(struct shelf *shelf) {
    struct findings findings = shelf_findings(shelf);
    view_verify(store_begin_view(shelf->store), &findings);
    store_end_view(shelf->store);
    assert_string_equal(shelf->text, "");
}

enum commit_status shelf_try_commit(struct shelf *shelf) {
    for (struct shelf_subqueue *subqueue = shelf->subqueues;
         subqueue < shelf->subqueues + shelf->subqueue_count; subqueue++) {
        if (!subqueue->in_batch)
            continue;
        subqueue->record.boot = store_boot(shelf->store);
        shelf->batch.subqueues[subqueue->index].has_record = true;
        shelf->batch.subqueues[subqueue->index].record = subqueue->record;
    }
    shelf->batch.last_id = shelf->last_id;
    store_commit(shelf->store, &shelf->batch);
    assert_true(store_take_commit(shelf->store, true, &shelf->result));
    if (!shelf->unverified)
        assert_sound(shelf);
    if (shelf->result.status != COMMIT_DONE)
        return shelf->result.status;
    batch_reset(&shelf->batch);
    shelf->batch.compact = false;
    for (size_t i = 0; i < shelf->subqueue_count; i++)
        shelf->subqueues[i].in_batch = false;
    return COMMIT_DONE;
}

void shelf_commit(struct shelf *shelf) {
    shelf_try_commit(shelf);
    assert_string_equal(shelf->result.error.text, "");
}

size_t shelf_reclaim(struct shelf *shelf) {
    size_t commits = 0;
    do {
        shelf_commit(shelf);
        assert_true(++commits < 10000);
    } while (shelf->result.has_garbage);
    return commits;
}

/* It pauses often, so that every test also resumes scans. */
static bool keep_found(void *context, struct stored_message *found) {
    struct shelf *shelf = context;
    assert_true(shelf->found_count < SHELF_FOUND_MAX);
    found->held_by = bytes_copy(found->held_by);
    shelf->found[shelf->found_count++] = *found;
    return shelf->found_count % 7 != 0;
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

const char *shelf_scan(struct shelf *shelf, const struct shelf_subqueue *subqueue) {
    forget_found(shelf);
    struct scan scan = {.subqueue = subqueue->id,
                        .schedule = subqueue->record.schedule,
                        .with_spilled = true,
                        .sequence_end = UINT64_MAX};
    while (!scan.finished) {
        struct view *view = store_begin_view(shelf->store);
        view_scan(view, &scan, keep_found, shelf);
        assert_null(view_fault(view));
        store_end_view(shelf->store);
    }
    shelf->text[0] = '\0';
    for (size_t i = 0; i < shelf->found_count; i++) {
        const struct stored_message *found = &shelf->found[i];
        if (found->message != NULL)
            assert_body(found->message);
        if (i == 0 || !follows(found - 1))
            say(shelf, "%s%" PRIu64 "%s", i > 0 ? " " : "", found->place.sequence,
                found->message ? "" : "!");
        else if (i + 1 == shelf->found_count || !follows(found))
            say(shelf, "-%" PRIu64, found->place.sequence);
    }
    return shelf->text;
}

size_t shelf_count_keys(struct shelf *shelf, char area) {
    struct db *db = &store_begin_view(shelf->store)->db;
    struct key prefix = key_area((enum area)area);
    size_t count = 0;
    for (struct item item = {.key = key_bytes(&prefix)};
         db_seek_after(db, &prefix, item.key, &item);)
        count++;
    store_end_view(shelf->store);
    return count;
}

const char *shelf_verify(struct shelf *shelf) {
    shelf_close(shelf);
    struct findings findings = shelf_findings(shelf);
    struct store_error error;
    if (!store_verify(shelf->directory, &findings, &error))
        fail_msg("%s", error.text);
    return shelf->text;
}
