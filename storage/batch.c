#include "storage/batch.h"

#include <stdlib.h>

#include "base/memory.h"

/* A batch that outgrew this many items gives their memory back when it is reset. */
enum { ITEMS_KEPT = 32768 };
/* A larger body was staged, and so is in the store already. */
enum { FINISH_WEIGHT_MAX = 4 << 20 };

uint32_t batch_add_subqueue(struct batch *batch, struct subqueue_id id, uint64_t schedule) {
    batch->subqueues = array_grow(batch->subqueues, batch->subqueue_count,
                                  &batch->subqueue_capacity, sizeof *batch->subqueues);
    batch->subqueues[batch->subqueue_count] =
        (struct batch_subqueue){.id = id, .schedule = schedule};
    batch->weight += BATCH_PAGE_WEIGHT;
    return (uint32_t)batch->subqueue_count++;
}

uint32_t batch_add_group(struct batch *batch, const struct group_index *index, struct group_id id) {
    batch->groups = array_grow(batch->groups, batch->group_count, &batch->group_capacity,
                               sizeof *batch->groups);
    batch->groups[batch->group_count] = (struct batch_group){.index = *index, .id = id};
    batch->weight += BATCH_PAGE_WEIGHT / 2;
    return (uint32_t)++batch->group_count;
}

uint32_t batch_add_holder(struct batch *batch, struct amqp_bytes holder) {
    uint32_t offset = (uint32_t)batch->arena.size;
    put_long_string(&batch->arena, holder);
    return offset;
}

struct amqp_bytes batch_holder(const struct batch *batch, uint32_t holder) {
    struct cursor cursor = cursor_over(buffer_bytes(&batch->arena));
    take_bytes(&cursor, holder);
    return take_long_string(&cursor);
}

struct change *batch_add_change(struct batch *batch, uint32_t subqueue, uint64_t sequence) {
    batch->changes = array_grow(batch->changes, batch->change_count, &batch->change_capacity,
                                sizeof *batch->changes);
    struct change *change = &batch->changes[batch->change_count++];
    *change = (struct change){.subqueue = subqueue, .sequence = sequence};
    batch->weight += sizeof *change;
    return change;
}

static size_t append_weight(const struct message *message, bool is_staged) {
    return message_footprint(message) - (is_staged ? message->body.size : 0);
}

void batch_append(struct batch *batch, struct change *change, struct message *message,
                  bool is_staged) {
    change->flags |= CHANGE_APPEND;
    change->message = message_retain(message);
    batch->weight += append_weight(message, is_staged);
}

void batch_cancel(struct batch *batch, struct change *change, bool is_staged) {
    if (change->flags & CHANGE_APPEND)
        batch->weight -= append_weight(change->message, is_staged);
    message_release(change->message);
    change->message = NULL;
    change->flags = 0;
    batch->cancelled_count++;
}

bool batch_is_all_cancelled(const struct batch *batch) {
    return batch->cancelled_count == batch->change_count &&
           batch->command_count + batch->history_count + batch->group_count == 0;
}

void batch_add_command(struct batch *batch, const struct command *command) {
    batch->commands = array_grow(batch->commands, batch->command_count, &batch->command_capacity,
                                 sizeof *batch->commands);
    batch->commands[batch->command_count++] = *command;
    if (command->message != NULL)
        message_retain(command->message);
    if (command->kind == COMMAND_STAGE || command->kind == COMMAND_PUT_DEFINITION)
        batch->weight += command->to - command->from;
    bool scattered = command->kind == COMMAND_PUT_KEY || command->kind == COMMAND_DELETE_KEY ||
                     command->kind == COMMAND_ERASE_FINISHED;
    batch->weight += scattered ? BATCH_PAGE_WEIGHT : sizeof *command;
}

void batch_put_definition(struct batch *batch, const struct definition *definition) {
    struct command command = {
        .kind = COMMAND_PUT_DEFINITION,
        .definition_kind = definition->kind,
        .id = definition->id,
        .from = batch->arena.size,
        .to = batch->arena.size + definition->fields.size,
    };
    put_bytes(&batch->arena, definition->fields);
    batch_add_command(batch, &command);
}

uint32_t batch_add_history(struct batch *batch, uint64_t owner, bool spilled) {
    batch->histories = array_grow(batch->histories, batch->history_count, &batch->history_capacity,
                                  sizeof *batch->histories);
    batch->histories[batch->history_count] =
        (struct batch_history){.owner = owner, .spilled = spilled, .first = BATCH_NO_FINISH};
    batch->weight += BATCH_PAGE_WEIGHT;
    return (uint32_t)batch->history_count++;
}

void batch_add_finish(struct batch *batch, uint32_t history, struct batch_finish item,
                      size_t body_size, const struct finish *finish) {
    item.from = (uint32_t)batch->arena.size;
    finish_encode(&batch->arena, finish);
    item.to = (uint32_t)batch->arena.size;
    item.next = BATCH_NO_FINISH;
    size_t rest = sizeof item + item.to - item.from;
    if (item.message != NULL)
        rest += message_footprint(message_retain(item.message)) - body_size;
    /* The chunks of a stored body are shared, and not written again. */
    batch->weight += rest + (item.message != NULL ? min_u64(body_size, FINISH_WEIGHT_MAX)
                                                  : min_u64(body_size, BATCH_PAGE_WEIGHT));
    struct batch_history *part = &batch->histories[history];
    uint32_t index = (uint32_t)batch->finish_count;
    batch->finishes = array_grow(batch->finishes, batch->finish_count, &batch->finish_capacity,
                                 sizeof *batch->finishes);
    batch->finishes[batch->finish_count++] = item;
    if (part->first == BATCH_NO_FINISH)
        part->first = index;
    else
        batch->finishes[part->last].next = index;
    part->last = index;
    part->size += rest + body_size;
}

struct amqp_bytes batch_finish_bytes(const struct batch *batch, const struct batch_finish *item) {
    return (struct amqp_bytes){batch->arena.data + item->from, item->to - item->from};
}

bool batch_is_void(const struct batch *batch) {
    for (size_t i = 0; i < batch->subqueue_count; i++)
        if (batch->subqueues[i].has_record)
            return false;
    for (size_t i = 0; i < batch->change_count; i++)
        if (batch->changes[i].flags != 0)
            return false;
    for (size_t i = 0; i < batch->group_count; i++)
        if (batch->groups[i].must_write)
            return false;
    return batch->command_count + batch->history_count == 0;
}

static void release_messages(struct batch *batch) {
    for (size_t i = 0; i < batch->change_count; i++)
        message_release(batch->changes[i].message);
    for (size_t i = 0; i < batch->command_count; i++)
        message_release(batch->commands[i].message);
    for (size_t i = 0; i < batch->finish_count; i++)
        message_release(batch->finishes[i].message);
}

void batch_reset(struct batch *batch) {
    if (batch->change_capacity + batch->subqueue_capacity + batch->command_capacity +
                batch->finish_capacity >
            ITEMS_KEPT * 2 ||
        batch->arena.capacity > (size_t)ITEMS_KEPT * 32) {
        batch_free(batch);
        return;
    }
    release_messages(batch);
    batch->change_count = batch->subqueue_count = batch->command_count = 0;
    batch->history_count = batch->finish_count = 0;
    batch->group_count = batch->cancelled_count = 0;
    batch->arena.size = 0;
    batch->weight = 0;
}

void batch_free(struct batch *batch) {
    release_messages(batch);
    free(batch->changes);
    free(batch->subqueues);
    free(batch->groups);
    free(batch->commands);
    free(batch->histories);
    free(batch->finishes);
    buffer_free(&batch->arena);
    *batch = (struct batch){0};
}
