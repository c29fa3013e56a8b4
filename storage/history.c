/* Adds finished messages to a history. */
#include "storage/history.h"

#include <stdlib.h>

#include "base/memory.h"
#include "storage/body.h"

/* A copy of the block that was last read from, as its neighbours tend to finish together. */
struct source {
    struct key blocks;
    struct block block;
    struct buffer bytes;
};

void history_open(struct history *history, struct edit *edit, uint64_t owner, bool spilled) {
    uint32_t key_space = edit_key_space(edit, spilled);
    history->edit = edit;
    history->id = (struct subqueue_id){owner, SUBQUEUE_FINISHED};
    history->blocks = key_blocks(key_space, history->id);
    history->record_key = key_history_record(key_space, owner);
    history->record = (struct subqueue_record){0};
    history->has_changed = false;
    history->packed = (struct buffer){0};
    history->ends[0] = history->count = 0;
    struct item item = {.key = key_bytes(&history->record_key)};
    history->exists = db_get(&edit->db, &history->record_key, &item.value);
    /* Numbering anew would write over what is there. */
    if (history->exists && !subqueue_record_read(item, edit->meta.boot, &history->record))
        edit->db.status = MDB_CORRUPTED;
}

static void write_block(struct history *history) {
    struct amqp_bytes records[BLOCK_COUNT_MAX];
    for (size_t i = 0; i < history->count; i++)
        records[i] = (struct amqp_bytes){history->packed.data + history->ends[i],
                                         history->ends[i + 1] - history->ends[i]};
    block_put_written(&history->edit->db, history->blocks,
                      history->record.next_sequence - history->count, records, history->count);
    history->packed.size = history->count = 0;
}

void history_append(struct history *history, struct record record, struct amqp_bytes finish) {
    struct db *db = &history->edit->db;
    record_finish(&record, finish);
    struct amqp_bytes body = record.parts.body;
    if (record.flags & RECORD_CHUNKED && body_retain(db, record.body_id) && body.data != NULL)
        body_write(db, record.body_id, body, 0, body.size);
    size_t size = record_size(&record);
    if (history->count == BLOCK_COUNT_MAX ||
        (history->count > 0 &&
         history->packed.size + size + history->count * BLOCK_OFFSET_SIZE > PAGE_VALUE_SIZE))
        write_block(history);
    struct subqueue_record *counts = &history->record;
    record_write(buffer_extend(&history->packed, size), &record, history->id,
                 counts->next_sequence++);
    history->ends[++history->count] = history->packed.size;
    if (counts->count++ == 0)
        counts->oldest_at = record_finished_at(&record);
    counts->bytes += record_stored_size(&record);
    history->has_changed = true;
}

void history_close(struct history *history) {
    if (history->count > 0)
        write_block(history);
    buffer_free(&history->packed);
    if (history->record.count == 0)
        history->record.bytes = history->record.oldest_at = 0;
    history->record.boot = history->edit->meta.boot;
    if (history->has_changed)
        subqueue_record_put_at(&history->edit->db, &history->record_key, &history->record);
}

static bool source_has(const struct source *source, const struct key *blocks, uint64_t sequence) {
    return bytes_equal(key_bytes(&source->blocks), key_bytes(blocks)) &&
           sequence - source->block.first < source->block.count;
}

/* False if the message is damaged. */
static bool read_source(struct edit *edit, struct source *source, uint64_t owner,
                        const struct batch_finish *finish, struct record *record) {
    struct subqueue_id subqueue = {owner, finish->subqueue};
    struct key blocks = key_blocks(edit_key_space(edit, finish->spilled), subqueue);
    struct block *block = &source->block;
    if (!source_has(source, &blocks, finish->sequence)) {
        source->blocks.size = source->bytes.size = 0;
        if (!block_find(&edit->db, &blocks, finish->sequence, edit->meta.boot, block))
            return false;
        source->blocks = blocks;
        put_bytes(&source->bytes, block->messages);
        block->messages = buffer_bytes(&source->bytes);
    }
    return source_has(source, &blocks, finish->sequence) &&
           record_read(block_record(block, finish->sequence - block->first), subqueue,
                       finish->sequence, record);
}

static void add_finish(struct history *history, struct source *source, const struct batch *batch,
                       const struct batch_finish *finish) {
    struct record record;
    if (finish->message != NULL)
        record =
            record_of(finish->message, 0, 0, NULL, (struct copy_terms){.group = finish->group});
    else if (!read_source(history->edit, source, history->id.owner, finish, &record))
        return;
    record.deliveries = finish->deliveries;
    record.returns = finish->returns;
    history_append(history, record, batch_finish_bytes(batch, finish));
}

void history_add_finishes(struct edit *edit, const struct batch *batch) {
    edit->omits_history = batch->omits_history;
    if (batch->history_count == 0 || batch->omits_history)
        return;
    struct source *source = must_calloc(1, sizeof *source);
    for (size_t i = 0; i < batch->history_count; i++) {
        const struct batch_history *part = &batch->histories[i];
        struct history history;
        history_open(&history, edit, part->owner, part->spilled);
        history.has_changed = !history.exists;
        for (uint32_t at = part->first; at != BATCH_NO_FINISH; at = batch->finishes[at].next)
            add_finish(&history, source, batch, &batch->finishes[at]);
        history_close(&history);
    }
    buffer_free(&source->bytes);
    free(source);
}
