/* Turns a batch into puts and deletes. */
#include <stdlib.h>

#include "base/memory.h"
#include "storage/body.h"
#include "storage/history.h"

/* The changes to one subqueue in one key space, by sequence number. */
struct run {
    const struct batch *batch;
    const struct batch_subqueue *subqueue;
    uint32_t key_space;
    const struct change **changes;
    size_t count;
};

void edit_release_later(struct edit *edit, uint64_t body_id) {
    put_u64(&edit->released, body_id);
}

void edit_release_now(struct edit *edit) {
    for (struct cursor ids = cursor_over(buffer_bytes(&edit->released)); ids.left > 0;)
        edit->has_garbage |= body_release(&edit->db, take_u64(&ids));
    edit->released.size = 0;
}

void edit_release_record(struct edit *edit, struct amqp_bytes bytes, struct subqueue_id subqueue,
                         uint64_t sequence) {
    struct record record;
    if (record_peek_flags(bytes) & RECORD_CHUNKED &&
        record_read(bytes, subqueue, sequence, &record))
        edit_release_later(edit, record.body_id);
}

void edit_detach_block(struct edit *edit) {
    edit->detached.size = 0;
    put_bytes(&edit->detached, edit->block.messages);
    edit->block.messages = buffer_bytes(&edit->detached);
}

static void mark_dead(struct edit *edit, struct key prefix, const struct command *command) {
    struct item item;
    if (!db_seek(&edit->db, &prefix, &prefix, &item))
        return;
    struct key marker = key_join(key_area(AREA_DEAD_PREFIX), key_bytes(&prefix));
    db_put_checksummed(&edit->db, &marker, (struct amqp_bytes){0});
    purge_note(edit, &marker, command);
    edit->has_garbage = true;
}

/* A range goes by its end, so of two with the same end the longer stands. */
static void drop_range(struct edit *edit, struct key blocks, const struct command *command) {
    uint64_t from = command->from;
    struct key key = key_plus(key_dead_ranges(blocks), command->to, 8);
    struct item item = {.key = key_bytes(&key)};
    uint64_t earlier = 0;
    if (!db_get(&edit->db, &key, &item.value) || !item_number(item, &earlier) || from < earlier)
        db_put_number(&edit->db, &key, from);
    purge_note(edit, &key, command);
    edit->has_garbage = true;
}

static void stage(struct edit *edit, const struct command *command) {
    const struct message *message = command->message;
    if (command->from == 0) {
        struct key marker = key_id(AREA_STAGED, message->body_id);
        db_put_checksummed(&edit->db, &marker, (struct amqp_bytes){0});
        body_retain(&edit->db, message->body_id);
    }
    body_write(&edit->db, message->body_id, message->body, command->from, command->to);
}

static void put_key(struct edit *edit, const struct key *key, const struct key_record *record) {
    key_record_put(&edit->db, key, record);
    if (record->open_until == 0)
        return;
    struct key window = key_window(record->open_until, key_bytes(key));
    db_put_checksummed(&edit->db, &window, (struct amqp_bytes){0});
    if (record->open_until < edit->next_window_end)
        edit->next_window_end = record->open_until;
}

static void define(struct edit *edit, const struct batch *batch, const struct command *command) {
    struct cursor arena = cursor_over(buffer_bytes(&batch->arena));
    take_bytes(&arena, command->from);
    struct definition definition = {command->id, command->definition_kind,
                                    take_bytes(&arena, command->to - command->from)};
    definition_put(&edit->db, &definition);
    if (!edit->meta.defined) {
        edit->meta.defined = true;
        meta_put(&edit->db, &edit->meta);
    }
}

/* The commands that drop things only leave a marker, for the reclaimer. */
static void apply_command(struct edit *edit, const struct batch *batch,
                          const struct command *command) {
    uint32_t key_space = edit_key_space(edit, command->spilled);
    uint64_t owner = command->subqueue.owner;
    struct key key;
    switch (command->kind) {
    case COMMAND_PUT_DEFINITION:
        define(edit, batch, command);
        break;
    case COMMAND_DELETE_DEFINITION:
        key = key_id(AREA_DEFINITION, command->id);
        db_delete(&edit->db, &key);
        break;
    case COMMAND_DROP_RANGE:
        drop_range(edit, key_blocks(key_space, command->subqueue), command);
        break;
    case COMMAND_DROP_SCHEDULE:
        mark_dead(edit, key_schedule(KEY_SPACE_DURABLE, owner, command->id), command);
        mark_dead(edit, key_schedule(edit->meta.boot, owner, command->id), command);
        mark_dead(edit, key_delay_index(KEY_SPACE_DURABLE, owner, command->id),
                  &(struct command){0});
        mark_dead(edit, key_delay_index(edit->meta.boot, owner, command->id), &(struct command){0});
        break;
    case COMMAND_DROP_OWNER:
        mark_dead(edit, key_owner(KEY_SPACE_DURABLE, owner), command);
        mark_dead(edit, key_owner(edit->meta.boot, owner), command);
        break;
    case COMMAND_DROP_GROUPS:
        mark_dead(edit, edit_renew_groups(edit, owner, command->spilled), command);
        break;
    case COMMAND_STAGE:
        stage(edit, command);
        break;
    case COMMAND_UNSTAGE:
        key = key_id(AREA_STAGED, command->id);
        db_delete(&edit->db, &key);
        edit_release_later(edit, command->id);
        break;
    case COMMAND_PUT_KEY:
        key = key_deduplication(key_space, owner, command->hash);
        put_key(edit, &key, &command->key);
        break;
    case COMMAND_DELETE_KEY:
        key = key_deduplication(key_space, owner, command->hash);
        db_delete(&edit->db, &key);
        break;
    case COMMAND_ERASE_FINISHED:
        history_erase(edit, owner, command->spilled, command->from);
        break;
    case COMMAND_SET_CLOCK_OFFSET:
        edit->meta.clock_offset_ms = command->to;
        meta_put(&edit->db, &edit->meta);
        break;
    }
}

struct record edit_prepare_record(struct edit *edit, const struct change *change) {
    const struct message *message = change->message;
    bool has_slot = change->flags & CHANGE_STATE;
    struct record record =
        record_of(message, has_slot ? 0 : change->deliveries, change->returns,
                  change->flags & CHANGE_KEYED ? &change->key : NULL, change->terms);
    if (record.flags & RECORD_CHUNKED && body_retain(&edit->db, record.body_id))
        body_write(&edit->db, record.body_id, message->body, 0, message->body.size);
    return record;
}

static void pack_appends(struct edit *edit, const struct run *run) {
    struct key blocks = key_blocks(run->key_space, run->subqueue->id);
    uint64_t first = 0;
    size_t count = 0;
    size_t size = 0;
    for (size_t i = 0; i < run->count; i++) {
        const struct change *change = run->changes[i];
        if (!(change->flags & CHANGE_APPEND))
            continue;
        struct record record = edit_prepare_record(edit, change);
        size_t added = record_size(&record) + BLOCK_OFFSET_SIZE;
        if (count > 0 && (change->sequence != first + count || count == BLOCK_COUNT_MAX ||
                          size + added > PAGE_VALUE_SIZE)) {
            block_put(&edit->db, blocks, run->subqueue->id, first, edit->records, count);
            count = size = 0;
        }
        if (count == 0)
            first = change->sequence;
        edit->records[count++] = record;
        size += added;
    }
    if (count > 0)
        block_put(&edit->db, blocks, run->subqueue->id, first, edit->records, count);
}

void edit_set_aside(struct edit *edit, struct subqueue_id subqueue, uint64_t sequence,
                    struct amqp_bytes bytes) {
    struct key key = key_plus(key_id(AREA_SET_ASIDE, subqueue.owner), subqueue.number, 2);
    key = key_plus(key, sequence, 8);
    struct amqp_bytes copy = bytes_copy(bytes);
    db_put_checksummed(&edit->db, &key, copy);
    bytes_free(copy);
}

static bool find_block_of(struct edit *edit, const struct key *blocks, uint64_t sequence) {
    return block_find(&edit->db, blocks, sequence, edit->meta.boot, &edit->block) &&
           edit->block.first <= sequence;
}

static void change_slot(struct edit *edit, const struct batch *batch, const struct change *change) {
    struct block *block = &edit->block;
    size_t index = change->sequence - block->first;
    struct slot *slot = &block->slots[index];
    if (slot->status == SLOT_SETTLED)
        return;
    if (change->flags & CHANGE_SETTLED) {
        slot->status = SLOT_SETTLED;
        if (!(change->flags & CHANGE_SET_ASIDE) && !block->state_was_lost)
            edit_release_record(edit, block_record(block, index), block->subqueue,
                                change->sequence);
        return;
    }
    *slot = (struct slot){SLOT_RETURNED, change->deliveries, change->returns, 0, {0}};
    if (change->flags & (CHANGE_RESERVED | CHANGE_UNRESERVED))
        slot->status = change->flags & CHANGE_RESERVED ? SLOT_RESERVED : SLOT_FRESH;
    if (change->flags & CHANGE_HELD) {
        slot->status = SLOT_HELD;
        slot->held_since = change->time;
        slot->holder = batch_holder(batch, change->holder);
    }
}

static void update_states(struct edit *edit, const struct run *run) {
    struct key blocks = key_blocks(run->key_space, run->subqueue->id);
    struct block *block = &edit->block;
    for (size_t i = 0; i < run->count; i++) {
        uint64_t sequence = run->changes[i]->sequence;
        if (run->changes[i]->flags & CHANGE_SET_ASIDE && find_block_of(edit, &blocks, sequence))
            edit_set_aside(edit, block->subqueue, sequence,
                           block_record(block, sequence - block->first));
    }
    for (size_t i = 0; i < run->count;) {
        if (!(run->changes[i]->flags & CHANGE_STATE) ||
            !find_block_of(edit, &blocks, run->changes[i]->sequence)) {
            i++;
            continue;
        }
        for (; i < run->count && run->changes[i]->sequence < block->first + block->count; i++)
            if (run->changes[i]->flags & CHANGE_STATE)
                change_slot(edit, run->batch, run->changes[i]);
        block_update(&edit->db, block, edit->meta.boot, &edit->scratch);
    }
}

static int by_sequence(const void *left, const void *right) {
    const struct change *a = *(const struct change *const *)left;
    const struct change *b = *(const struct change *const *)right;
    if (a->sequence != b->sequence)
        return a->sequence < b->sequence ? -1 : 1;
    return (a > b) - (a < b);
}

static void apply_run(struct edit *edit, const struct run *run) {
    for (size_t i = 1; i < run->count; i++) {
        if (run->changes[i - 1]->sequence > run->changes[i]->sequence) {
            qsort((void *)run->changes, run->count, sizeof(const struct change *), by_sequence);
            break;
        }
    }
    if (run->subqueue->id.number == SUBQUEUE_DELAYED) {
        edit_apply_delayed(edit, run->subqueue, run->key_space, run->changes, run->count);
    } else {
        pack_appends(edit, run);
        update_states(edit, run);
    }
}

/* Each subqueue has four runs: appends and other changes come mixed, but each kind nearly in order.
 */
enum { RUNS_PER_SUBQUEUE = 4 };

static size_t run_number(const struct change *change) {
    return (size_t)change->subqueue * RUNS_PER_SUBQUEUE +
           (change->flags & CHANGE_SPILLED ? 2U : 0) + (change->flags & CHANGE_APPEND ? 0 : 1U);
}

static void apply_changes(struct edit *edit, const struct batch *batch) {
    size_t run_count = batch->subqueue_count * RUNS_PER_SUBQUEUE;
    size_t *ends = must_calloc(run_count + 1, sizeof *ends);
    const struct change **sorted = must_calloc(batch->change_count, sizeof(const struct change *));
    for (size_t i = 0; i < batch->change_count; i++)
        ends[run_number(&batch->changes[i]) + 1] += batch->changes[i].flags != 0;
    for (size_t i = 0; i < run_count; i++)
        ends[i + 1] += ends[i];
    for (size_t i = 0; i < batch->change_count; i++)
        if (batch->changes[i].flags != 0)
            sorted[ends[run_number(&batch->changes[i])]++] = &batch->changes[i];
    for (size_t i = 0, start = 0; i < run_count; start = ends[i++]) {
        if (ends[i] == start)
            continue;
        struct run run = {batch, &batch->subqueues[i / RUNS_PER_SUBQUEUE],
                          edit_key_space(edit, sorted[start]->flags & CHANGE_SPILLED),
                          sorted + start, ends[i] - start};
        apply_run(edit, &run);
    }
    free((void *)sorted);
    free(ends);
}

static bool drops_messages(const struct command *command) {
    return command->kind == COMMAND_DROP_OWNER || command->kind == COMMAND_DROP_SCHEDULE;
}

void edit_apply(struct edit *edit, const struct batch *batch) {
    if (batch->last_id >> 32 > edit->meta.last_epoch) {
        edit->meta.last_epoch = (uint32_t)(batch->last_id >> 32);
        meta_put(&edit->db, &edit->meta);
    }
    for (size_t i = 0; i < batch->command_count; i++)
        if (!drops_messages(&batch->commands[i]))
            apply_command(edit, batch, &batch->commands[i]);
    history_add_finishes(edit, batch);
    apply_changes(edit, batch);
    edit_apply_groups(edit, batch);
    for (size_t i = 0; i < batch->subqueue_count; i++)
        if (batch->subqueues[i].has_record)
            subqueue_record_put(&edit->db, batch->subqueues[i].id, &batch->subqueues[i].record);
    /* These come last, to take along what this very batch wrote. */
    for (size_t i = 0; i < batch->command_count; i++)
        if (drops_messages(&batch->commands[i]))
            apply_command(edit, batch, &batch->commands[i]);
    edit_release_now(edit);
}

void edit_free(struct edit *edit) {
    buffer_free(&edit->released);
    buffer_free(&edit->doomed_keys);
    buffer_free(&edit->scratch);
    buffer_free(&edit->detached);
}
