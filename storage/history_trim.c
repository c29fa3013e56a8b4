/* Takes messages out of a history. Their block is written again without them, so that no record of
 * the store still has their bytes. */
#include "base/clock.h"
#include "base/memory.h"
#include "storage/history.h"

/* A damaged record's size is a guess, and its chunks stay. */
static void count_out(struct history *history, struct amqp_bytes bytes,
                      const struct record *record) {
    struct subqueue_record *counts = &history->record;
    counts->count -= counts->count > 0;
    counts->bytes -=
        min_u64(record != NULL ? record_stored_size(record) : bytes.size, counts->bytes);
    if (record != NULL && record->flags & RECORD_CHUNKED)
        edit_release_later(history->edit, record->body_id);
    history->has_changed = true;
}

static void put_part(struct history *history, size_t from, size_t to) {
    const struct block *block = &history->edit->block;
    struct amqp_bytes records[BLOCK_COUNT_MAX];
    for (size_t i = from; i < to; i++)
        records[i - from] = block_record(block, i);
    if (from < to)
        block_put_written(&history->edit->db, history->blocks, block->first + from, records,
                          to - from);
}

/* Takes the messages with an index from `from` up to `to` out of `edit->block`. */
static void cut_block(struct history *history, size_t from, size_t to) {
    struct edit *edit = history->edit;
    if (to - from < edit->block.count)
        edit_detach_block(edit);
    db_delete(&edit->db, &edit->block.key);
    put_part(history, 0, from);
    put_part(history, to, edit->block.count);
}

void history_erase(struct edit *edit, uint64_t owner, bool spilled, uint64_t sequence) {
    struct block *block = &edit->block;
    struct history history;
    history_open(&history, edit, owner, spilled);
    if (block_find(&edit->db, &history.blocks, sequence, edit->meta.boot, block) &&
        block->first <= sequence) {
        size_t index = sequence - block->first;
        struct amqp_bytes bytes = block_record(block, index);
        struct record record;
        count_out(&history, bytes,
                  record_read(bytes, history.id, sequence, &record) ? &record : NULL);
        cut_block(&history, index, index + 1);
    }
    history_close(&history);
}

static bool is_past_limits(const struct history *history, const struct batch_history *part,
                           uint64_t now) {
    const struct subqueue_record *counts = &history->record;
    return counts->count > 0 &&
           (counts->bytes > part->max_bytes || time_after(counts->oldest_at, part->ttl_ms) <= now);
}

static void trim_first_block(struct history *history, const struct batch_history *part,
                             uint64_t now) {
    struct edit *edit = history->edit;
    const struct block *block = &edit->block;
    history->has_changed = true;
    if (!block_find(&edit->db, &history->blocks, 0, edit->meta.boot, &edit->block)) {
        history->record.count = 0;
        return;
    }
    size_t cut = 0;
    for (; cut < block->count; cut++) {
        struct amqp_bytes bytes = block_record(block, cut);
        struct record record;
        bool is_sound = record_read(bytes, history->id, block->first + cut, &record);
        if (is_sound)
            history->record.oldest_at = record_finished_at(&record);
        if (is_sound && !is_past_limits(history, part, now))
            break;
        count_out(history, bytes, is_sound ? &record : NULL);
    }
    if (cut > 0)
        cut_block(history, 0, cut);
}

/* A damaged marker can leave its note behind, and the queue would wait for it. */
static void drop_stray_notes(struct edit *edit, uint64_t owner) {
    struct key notes = key_id(AREA_PURGE_NOTE, owner);
    for (struct item item; !edit->has_garbage && db_seek(&edit->db, &notes, &notes, &item);) {
        struct key key = key_copy(item.key);
        db_delete(&edit->db, &key);
    }
}

/* A history may always lose twice what it has just gained, so that it cannot outgrow its limits
 * however many others use up the allowance. */
void history_trim(struct edit *edit, const struct batch *batch, struct allowance allowance) {
    for (size_t i = 0; i < batch->history_count; i++) {
        const struct batch_history *part = &batch->histories[i];
        struct history history;
        history_open(&history, edit, part->owner, part->spilled);
        uint64_t free_down_to =
            history.record.bytes - min_u64(history.record.bytes, 2 * part->size);
        while (is_past_limits(&history, part, batch->now) && edit->db.status == 0 &&
               (history.record.bytes >= free_down_to || allowance_spend(&allowance))) {
            trim_first_block(&history, part, batch->now);
            edit_release_now(edit);
        }
        history_close(&history);
        drop_stray_notes(edit, part->owner);
    }
}
