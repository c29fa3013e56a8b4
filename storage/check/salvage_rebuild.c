/* Writes the live messages of the gathered records into a new store, counting them afresh. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "protocol/table.h"
#include "storage/check/salvage_internal.h"
#include "storage/edit.h"

enum { COMMIT_WEIGHT = 8 << 20 };

#define FOUNDLING_PREFIX "salvaged-"

struct rebuild {
    struct audit audit;
    const struct gathered *gathered;
    struct view view; /* of the gathered records */
    MDB_env *target;
    struct edit edit;
    struct batch batch;
    uint64_t last_id, last_stamp;
    struct buffer vhost_names; /* long strings */

    /* The subqueue being copied. */
    struct subqueue_id subqueue;
    struct subqueue_record record;
    uint32_t batch_subqueue;
    bool is_in_batch;
};

static void commit(struct rebuild *rebuild) {
    struct edit *edit = &rebuild->edit;
    if (edit->db.status == 0 && db_begin(&edit->db, rebuild->target, true)) {
        edit_apply(edit, &rebuild->batch);
        meta_put(&edit->db, &edit->meta);
    }
    if (edit->db.txn != NULL)
        db_commit(&edit->db);
    batch_reset(&rebuild->batch);
    rebuild->is_in_batch = false;
}

static void commit_if_full(struct rebuild *rebuild) {
    if (rebuild->batch.weight >= COMMIT_WEIGHT)
        commit(rebuild);
}

static void note_id(struct rebuild *rebuild, uint64_t id) {
    if (id > rebuild->last_id)
        rebuild->last_id = id;
}

static void define(struct rebuild *rebuild, const struct definition *definition) {
    batch_put_definition(&rebuild->batch, definition);
    rebuild->audit.findings->queues += definition->kind == DEFINITION_QUEUE;
    note_id(rebuild, definition->id);
    commit_if_full(rebuild);
}

/* Vhosts get the ids below those of the first boot, so that one made anew still comes before what
 * it holds. `fields` may be NULL. Returns false if it was there already. */
static bool provide_vhost(struct rebuild *rebuild, struct amqp_bytes name,
                          const struct amqp_bytes *fields) {
    uint64_t id = 1;
    for (struct cursor names = cursor_over(buffer_bytes(&rebuild->vhost_names)); names.left > 0;
         id++)
        if (bytes_equal(take_long_string(&names), name))
            return false;
    put_long_string(&rebuild->vhost_names, name);
    struct buffer plain = {0};
    table_put_text(&plain, "name", name);
    define(rebuild,
           &(struct definition){id, DEFINITION_VHOST, fields ? *fields : buffer_bytes(&plain)});
    buffer_free(&plain);
    return true;
}

static uint32_t subqueue_in_batch(struct rebuild *rebuild) {
    if (!rebuild->is_in_batch)
        rebuild->batch_subqueue =
            batch_add_subqueue(&rebuild->batch, rebuild->subqueue, rebuild->record.schedule);
    rebuild->is_in_batch = true;
    return rebuild->batch_subqueue;
}

static void put_key(struct rebuild *rebuild, uint64_t owner, struct key_hash hash,
                    struct key_record key) {
    batch_add_command(&rebuild->batch, &(struct command){.kind = COMMAND_PUT_KEY,
                                                         .subqueue.owner = owner,
                                                         .hash = hash,
                                                         .key = key});
}

/* The index is made anew, and the groups take turns in the order in which they are met. */
static uint32_t join_group(struct rebuild *rebuild, struct group_id id) {
    struct batch *batch = &rebuild->batch;
    uint32_t group =
        batch_add_group(batch, &(struct group_index){rebuild->subqueue.owner, 0, false}, id);
    batch->groups[group - 1].stamp = batch->groups[group - 1].horizon = ++rebuild->last_stamp;
    return group;
}

static void append(struct rebuild *rebuild, const struct stored_message *found) {
    struct subqueue_record *record = &rebuild->record;
    struct subqueue_id subqueue = rebuild->subqueue;
    bool is_delayed = subqueue.number == SUBQUEUE_DELAYED;
    uint64_t sequence = found->place.sequence;
    struct change *change = batch_add_change(&rebuild->batch, subqueue_in_batch(rebuild), sequence);
    batch_append(&rebuild->batch, change, found->message, false);
    change->time = found->place.due_at;
    change->terms = found->terms;
    change->deliveries = (uint16_t)found->deliveries;
    change->returns = (uint16_t)found->returns;
    if (found->redelivered && !is_delayed)
        change->flags |= CHANGE_RETURNED;
    if (subqueue_is_grouped(subqueue.number) || found->terms.blocks_group)
        change->group = join_group(rebuild, found->terms.group);
    if (found->has_key) {
        change->flags |= CHANGE_KEYED;
        change->key = found->key;
        put_key(rebuild, subqueue.owner, found->key,
                (struct key_record){0, subqueue.number, is_delayed ? record->schedule : sequence});
    }
    if (record->count++ == 0)
        record->oldest_at = found->message->enqueued_at;
    record->bytes += found->message->body.size;
    record->may_expire |=
        found->message->expiration_ms != MESSAGE_NEVER_EXPIRES || found->terms.deadline != 0;
    if (sequence >= record->next_sequence)
        record->next_sequence = sequence + 1;
}

/* The writer numbers and counts a history anew. */
static void append_finished(struct rebuild *rebuild, const struct stored_message *found) {
    struct batch *batch = &rebuild->batch;
    struct finish finish;
    if (!finish_decode(found->finish, &finish))
        return;
    if (!rebuild->is_in_batch)
        rebuild->batch_subqueue = batch_add_history(batch, rebuild->subqueue.owner, false);
    rebuild->is_in_batch = true;
    struct batch_finish item = {.message = found->message,
                                .deliveries = (uint16_t)found->deliveries,
                                .returns = (uint16_t)found->returns,
                                .group = found->terms.group};
    batch_add_finish(batch, rebuild->batch_subqueue, item, found->message->body.size, &finish);
    rebuild->record.count++;
}

static bool copy_message(void *context, struct stored_message *found) {
    struct rebuild *rebuild = context;
    if (found->message == NULL) {
        audit_damaged_message(&rebuild->audit, rebuild->subqueue, found->place.sequence,
                              found->damaged_id, "is damaged, and was left behind");
        return true;
    }
    bool is_finished = found->state == MESSAGE_FINISHED;
    (is_finished ? append_finished : append)(rebuild, found);
    rebuild->audit.findings->messages += !is_finished;
    message_release(found->message);
    commit_if_full(rebuild);
    audit_progress(&rebuild->audit, "messages copied:", rebuild->audit.findings->messages, 0);
    return rebuild->edit.db.status == 0;
}

static bool is_dead(struct rebuild *rebuild, struct key prefix) {
    struct key marker = key_join(key_area(AREA_DEAD_PREFIX), key_bytes(&prefix));
    struct amqp_bytes value;
    return db_get(&rebuild->view.db, &marker, &value);
}

/* The record may be lost or out of date. A purge takes a higher id, so the last one counts. */
static uint64_t latest_schedule(struct rebuild *rebuild, uint64_t owner, uint64_t schedule) {
    struct key section = key_section(KEY_SPACE_DURABLE, owner, SECTION_DELAYED);
    struct item item;
    struct owner_key at;
    for (;;) {
        struct key later = key_plus(section, schedule + 1, 8);
        if (schedule == UINT64_MAX || !db_seek(&rebuild->view.db, &section, &later, &item) ||
            !owner_key_parse(item.key, &at))
            return schedule;
        schedule = at.schedule;
    }
}

static void copy_subqueue(struct rebuild *rebuild, struct subqueue_id subqueue) {
    struct key key = key_subqueue_record(subqueue);
    struct item item = {.key = key_bytes(&key)};
    struct subqueue_record old = {0};
    bool counted = db_get(&rebuild->view.db, &key, &item.value) &&
                   subqueue_record_read(item, rebuild->view.meta.boot, &old);
    struct scan scan = {.subqueue = subqueue, .sequence_end = UINT64_MAX};
    if (subqueue.number == SUBQUEUE_DELAYED)
        scan.schedule = latest_schedule(rebuild, subqueue.owner, old.schedule);
    struct subqueue_record *record = &rebuild->record;
    *record = (struct subqueue_record){.next_sequence = old.next_sequence,
                                       .schedule = scan.schedule,
                                       .undated_end = counted ? old.undated_end : 0,
                                       .undated_ttl_ms = old.undated_ttl_ms};
    rebuild->subqueue = subqueue;
    rebuild->is_in_batch = false;
    note_id(rebuild, scan.schedule);
    if (subqueue.number != SUBQUEUE_DELAYED ||
        !is_dead(rebuild, key_schedule(KEY_SPACE_DURABLE, subqueue.owner, scan.schedule)))
        view_scan(&rebuild->view, &scan, copy_message, rebuild);
    if (!counted || rebuild->gathered->may_lack_state)
        record->redelivered_below = record->next_sequence;
    if (subqueue.number != SUBQUEUE_FINISHED) {
        uint32_t index = subqueue_in_batch(rebuild);
        rebuild->batch.subqueues[index].has_record = true;
        rebuild->batch.subqueues[index].record = *record;
    }
    if (!counted)
        audit_problem(
            &rebuild->audit,
            "%s: lane %u has lost its counts, so more messages may be missing than are named",
            audit_label(&rebuild->audit, subqueue.owner).text, subqueue.number);
    else if (record->count < old.count)
        audit_problem(&rebuild->audit,
                      "%s: %" PRIu64 " of the %" PRIu64 " messages of lane %u are lost",
                      audit_label(&rebuild->audit, subqueue.owner).text, old.count - record->count,
                      old.count, subqueue.number);
}

/* A key whose message lives is written along with that message. */
static void copy_open_window(struct rebuild *rebuild, struct item item,
                             const struct owner_key *at) {
    struct key key = key_copy(item.key);
    struct key_record record;
    if (key_record_get(&rebuild->view.db, &key, &record) == LOOKUP_FOUND && record.open_until != 0)
        put_key(rebuild, at->subqueue.owner, at->hash, record);
    commit_if_full(rebuild);
}

static void copy_owner(struct rebuild *rebuild, uint64_t owner) {
    bool has_subqueue[SUBQUEUE_LAST + 1] = {false};
    struct key prefix = key_owner(KEY_SPACE_DURABLE, owner);
    struct item item = {.key = key_bytes(&prefix)};
    while (db_seek_after(&rebuild->view.db, &prefix, item.key, &item)) {
        struct owner_key at;
        if (!owner_key_parse(item.key, &at) || at.subqueue.number > SUBQUEUE_LAST)
            continue;
        if (at.section == SECTION_KEY)
            copy_open_window(rebuild, item, &at);
        else if (at.section != SECTION_GROUPS)
            has_subqueue[at.subqueue.number] = true;
    }
    for (size_t number = 0; number < ARRAY_COUNT(has_subqueue); number++)
        if (has_subqueue[number])
            copy_subqueue(rebuild, (struct subqueue_id){owner, (uint16_t)number});
}

/* Messages whose queue is unknown get one, with as many priorities as any can have. */
static void adopt(struct rebuild *rebuild, uint64_t owner) {
    char name[sizeof FOUNDLING_PREFIX + MESSAGE_ID_TEXT_SIZE] = FOUNDLING_PREFIX;
    message_id_format(owner, name + strlen(name));
    struct buffer arguments = {0};
    struct buffer fields = {0};
    table_put_integer(&arguments, "x-max-priority", UINT8_MAX);
    table_put_text(&fields, "vhost", bytes_of("/"));
    table_put_text(&fields, "name", bytes_of(name));
    table_put_text(&fields, "type", bytes_of("classic"));
    table_put_flag(&fields, "durable", true);
    table_put_flag(&fields, "auto_delete", false);
    table_put_table(&fields, "arguments", buffer_bytes(&arguments));
    provide_vhost(rebuild, bytes_of("/"), NULL);
    define(rebuild, &(struct definition){owner, DEFINITION_QUEUE, buffer_bytes(&fields)});
    audit_problem(&rebuild->audit,
                  "%s has no definition: its messages are now in queue '%s' in vhost '/'",
                  audit_label(&rebuild->audit, owner).text, name);
    buffer_free(&arguments);
    buffer_free(&fields);
}

static bool has_section(struct rebuild *rebuild, uint64_t owner, enum section section) {
    struct key prefix = key_section(KEY_SPACE_DURABLE, owner, section);
    struct item item;
    return db_seek(&rebuild->view.db, &prefix, &prefix, &item);
}

static bool find_owner_after(struct rebuild *rebuild, uint64_t *owner) {
    struct key prefix = key_space_prefix(KEY_SPACE_DURABLE);
    struct key from = key_owner(KEY_SPACE_DURABLE, *owner + 1);
    struct item item;
    if (*owner == UINT64_MAX || !db_seek(&rebuild->view.db, &prefix, &from, &item))
        return false;
    struct cursor key = cursor_over(item.key);
    take_bytes(&key, prefix.size);
    *owner = take_u64(&key);
    return !key.overrun;
}

static void copy_owners(struct rebuild *rebuild) {
    for (uint64_t owner = 0; rebuild->edit.db.status == 0 && find_owner_after(rebuild, &owner);) {
        if (is_dead(rebuild, key_owner(KEY_SPACE_DURABLE, owner)))
            continue;
        const struct definition *definition = audit_definition(&rebuild->audit, owner);
        bool is_defined = definition != NULL && !audit_is_superseded(&rebuild->audit, definition);
        if (!is_defined && !has_section(rebuild, owner, SECTION_BLOCK) &&
            !has_section(rebuild, owner, SECTION_DELAYED))
            continue;
        if (!is_defined)
            adopt(rebuild, owner);
        copy_owner(rebuild, owner);
    }
}

static void copy_definition(struct rebuild *rebuild, const struct definition *definition) {
    struct audit *audit = &rebuild->audit;
    const char *missing = audit_missing_referent(audit, definition);
    if (audit_is_superseded(audit, definition)) {
        audit_problem(audit, "%s is defined twice, and the older was left behind",
                      audit_label(audit, definition->id).text);
        return;
    }
    if (missing != NULL && strcmp(missing, "vhost") != 0) {
        audit_problem(audit, "%s was left behind, as its %s is missing",
                      audit_label(audit, definition->id).text, missing);
        return;
    }
    struct amqp_bytes vhost = table_text(definition->fields, "vhost");
    if (missing != NULL && provide_vhost(rebuild, vhost, NULL))
        audit_problem(audit, "vhost '%.*s' was missing, and has been made anew", BYTES_ARGS(vhost));
    if (definition->kind == DEFINITION_VHOST)
        provide_vhost(rebuild, table_text(definition->fields, "name"), &definition->fields);
    else
        define(rebuild, definition);
}

static void report_set_aside(struct rebuild *rebuild) {
    struct key area = key_area(AREA_SET_ASIDE);
    struct item item = {.key = key_bytes(&area)};
    while (db_seek_after(&rebuild->view.db, &area, item.key, &item)) {
        struct cursor key = cursor_over(item.key);
        take_u8(&key);
        uint64_t owner = take_u64(&key);
        struct subqueue_id subqueue = {owner, take_u16(&key)};
        struct amqp_bytes payload;
        uint64_t id = item_payload(item, &payload) ? record_claimed_id(payload) : 0;
        audit_damaged_message(&rebuild->audit, subqueue, take_u64(&key), id,
                              "had been set aside as damaged, and was left behind");
    }
}

static bool note_definition(void *audit, const struct definition *definition) {
    audit_define(audit, definition);
    return true;
}

/* Returns the meta for the new store. Without the old one it counts as defined, lest it be given
 * the default user. */
static struct meta begin_reading(struct rebuild *rebuild, MDB_env *scratch) {
    struct view *view = &rebuild->view;
    view_begin(view, scratch);
    struct meta meta = view_fault(view) == NULL ? view->meta : (struct meta){.defined = true};
    view->meta.boot = UINT32_MAX; /* So that it reads everything as a later boot would. */
    return meta;
}

int salvage_rebuild(MDB_env *scratch, MDB_env *target, struct findings *findings,
                    const struct gathered *gathered) {
    struct rebuild *rebuild = must_calloc(1, sizeof *rebuild);
    rebuild->audit.findings = findings;
    rebuild->gathered = gathered;
    rebuild->target = target;
    rebuild->last_id = gathered->last_id;
    struct meta *meta = &rebuild->edit.meta;
    *meta = begin_reading(rebuild, scratch);
    view_definitions(&rebuild->view, 0, note_definition, &rebuild->audit);
    audit_index_names(&rebuild->audit);
    for (size_t i = 0; i < rebuild->audit.count; i++)
        copy_definition(rebuild, &rebuild->audit.definitions[i]);
    copy_owners(rebuild);
    report_set_aside(rebuild);
    rebuild->batch.last_id = rebuild->last_id;
    commit(rebuild);
    int status = rebuild->edit.db.status != 0 ? rebuild->edit.db.status : rebuild->view.db.status;
    db_abort(&rebuild->view.db);
    edit_free(&rebuild->edit);
    batch_free(&rebuild->batch);
    buffer_free(&rebuild->vhost_names);
    audit_free(&rebuild->audit);
    free(rebuild);
    return status;
}
