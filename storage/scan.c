/* Walks a subqueue in order, merging its durable messages with this boot's spilled ones. */
#include <stdlib.h>

#include "base/memory.h"
#include "storage/block.h"
#include "storage/group_view.h"
#include "storage/runs.h"
#include "storage/view_internal.h"

/* The next live message of one key space. */
struct source {
    struct key prefix;
    bool exhausted;
    struct place place;
    struct amqp_bytes bytes;
    struct slot slot;
    uint64_t unpurged_until;
    bool has_block;
    struct block block;
    struct run_walk delayed;
};

static void advance_in_blocks(struct view *view, struct source *source, uint64_t sequence) {
    struct block *block = &source->block;
    for (;;) {
        if (!source->has_block || sequence >= block->first + block->count)
            source->has_block =
                block_find(&view->db, &source->prefix, sequence, view->meta.boot, block);
        source->exhausted = !source->has_block;
        if (source->exhausted)
            return;
        if (sequence < block->first)
            sequence = block->first;
        if (sequence >= source->unpurged_until &&
            view_is_purged(view, &source->prefix, sequence, &source->unpurged_until))
            sequence = source->unpurged_until;
        else if (block->slots[sequence - block->first].status == SLOT_SETTLED)
            sequence++;
        else
            break;
    }
    source->place.sequence = sequence;
    source->slot = block->slots[sequence - block->first];
    source->bytes = block_record(block, sequence - block->first);
}

static void advance_in_schedule(struct view *view, struct source *source, const struct scan *scan) {
    const struct run_head *head;
    struct owner_key at;
    while ((head = run_walk_peek(&source->delayed)) != NULL &&
           (!owner_key_parse(key_bytes(&head->key), &at) || at.sequence >= scan->sequence_end))
        run_walk_step(&source->delayed, &view->db);
    source->exhausted = head == NULL;
    if (source->exhausted)
        return;
    source->place.due_at = at.due_at;
    source->place.sequence = at.sequence;
    source->bytes = head->value;
    run_walk_step(&source->delayed, &view->db);
}

static void advance(struct view *view, struct source *source, const struct scan *scan) {
    if (scan->subqueue.number == SUBQUEUE_DELAYED)
        advance_in_schedule(view, source, scan);
    else
        advance_in_blocks(view, source, scan->sequence);
    source->exhausted = source->exhausted || source->place.sequence >= scan->sequence_end;
}

static void begin(struct view *view, struct source *source, const struct scan *scan, bool spilled) {
    uint32_t key_space = spilled ? view->meta.boot : KEY_SPACE_DURABLE;
    source->prefix = scan->subqueue.number == SUBQUEUE_DELAYED
                         ? key_schedule(key_space, scan->subqueue.owner, scan->schedule)
                         : key_blocks(key_space, scan->subqueue);
    source->place = (struct place){.subqueue = scan->subqueue, .spilled = spilled};
    source->slot = (struct slot){0};
    source->unpurged_until = 0;
    source->has_block = false;
    source->exhausted = spilled && !scan->with_spilled;
    source->delayed = (struct run_walk){0};
    if (source->exhausted)
        return;
    struct key from = key_delayed((struct key){0}, scan->due_at, scan->sequence);
    if (scan->subqueue.number == SUBQUEUE_DELAYED)
        run_walk_begin(&source->delayed, &view->db, &source->prefix, &from);
    advance(view, source, scan);
}

static void free_both(struct source *sources) {
    run_walk_end(&sources[0].delayed);
    run_walk_end(&sources[1].delayed);
    free(sources);
}

static struct source *earlier(struct source *a, struct source *b) {
    if (a->exhausted || b->exhausted)
        return a->exhausted ? b : a;
    return place_is_before(&a->place, &b->place) ? a : b;
}

static enum message_state state_of(const struct source *source) {
    return source->slot.status == SLOT_HELD ? MESSAGE_UNACKED
                                            : subqueue_state(source->place.subqueue.number);
}

static struct stored_message describe(struct view *view, const struct source *source,
                                      uint64_t redelivered_below) {
    const struct slot *slot = &source->slot;
    struct stored_message found = {.place = source->place, .state = state_of(source)};
    struct record record;
    if (!record_read(source->bytes, found.place.subqueue, found.place.sequence, &record)) {
        found.damaged_id = record_claimed_id(source->bytes);
        /* Most likely right, and otherwise its group would wait for ever. */
        if (found.damaged_id != 0)
            found.terms = record.terms;
        return found;
    }
    found.message = record_load(&view->db, &record);
    found.damaged_id = found.message == NULL ? record.id : 0;
    found.has_key = record.flags & RECORD_KEYED;
    found.key = record.key;
    found.terms = record.terms;
    found.finish = record.finish;
    found.deliveries = slot->status == SLOT_FRESH ? record.deliveries : slot->deliveries;
    found.returns = slot->status == SLOT_FRESH ? record.returns : slot->returns;
    bool is_held = slot->status == SLOT_HELD;
    found.redelivered = slot->status == SLOT_RETURNED || found.deliveries > is_held ||
                        (!found.place.spilled && found.place.sequence < redelivered_below);
    if (is_held) {
        found.held_since = slot->held_since;
        found.held_by = slot->holder;
    }
    return found;
}

static uint64_t read_redelivered_below(struct view *view, struct subqueue_id subqueue) {
    struct key key = key_subqueue_record(subqueue);
    struct item item = {.key = key_bytes(&key)};
    struct subqueue_record record;
    if (!db_get(&view->db, &key, &item.value))
        return 0;
    return subqueue_record_read(item, view->meta.boot, &record) ? record.redelivered_below
                                                                : UINT64_MAX;
}

void view_scan(struct view *view, struct scan *scan, scan_visitor *visit, void *context) {
    uint64_t redelivered_below = read_redelivered_below(view, scan->subqueue);
    struct source *sources = must_malloc(2 * sizeof *sources);
    begin(view, &sources[0], scan, false);
    begin(view, &sources[1], scan, true);
    struct source *next = earlier(&sources[0], &sources[1]);
    for (bool wanted = true; wanted && !next->exhausted;) {
        struct stored_message found = describe(view, next, redelivered_below);
        if (view->db.status != 0)
            break;
        scan->due_at = found.place.due_at;
        scan->sequence = found.place.sequence + 1;
        wanted = visit(context, &found);
        advance(view, next, scan);
        next = earlier(&sources[0], &sources[1]);
    }
    scan->finished = next->exhausted || view->db.status != 0;
    free_both(sources);
}

static int by_place(const void *left, const void *right) {
    const struct place *a = &(*(struct pick *const *)left)->found.place;
    const struct place *b = &(*(struct pick *const *)right)->found.place;
    if (a->subqueue.number != b->subqueue.number)
        return b->subqueue.number - a->subqueue.number;
    return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

static void begin_at(struct source *source, const struct view *view, struct place place) {
    source->prefix =
        key_blocks(place.spilled ? view->meta.boot : KEY_SPACE_DURABLE, place.subqueue);
    source->place = place;
    source->unpurged_until = 0;
    source->has_block = false;
}

/* Returns the memory that it takes. The index lists no message that a purge has dropped. */
static size_t read_pick(struct view *view, struct source *source, struct pick *pick,
                        uint64_t redelivered_below) {
    uint64_t sequence = pick->found.place.sequence;
    source->unpurged_until = UINT64_MAX;
    advance_in_blocks(view, source, sequence);
    pick->is_read = true;
    if (!source->exhausted && source->place.sequence == sequence)
        pick->found = describe(view, source, redelivered_below);
    return pick->found.message != NULL ? message_footprint(pick->found.message) : 0;
}

void view_pick(struct view *view, struct pick *picks, size_t count, size_t size) {
    if (count == 0)
        return;
    struct pick **sorted = (struct pick **)must_calloc(count, sizeof(struct pick *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &picks[i];
    qsort((void *)(sorted + 1), count - 1, sizeof(struct pick *), by_place);
    struct source *source = must_malloc(sizeof *source);
    uint64_t redelivered_below = 0;
    for (size_t i = 0, taken = 0; i < count && (i == 0 || taken < size); i++) {
        struct place place = sorted[i]->found.place;
        if (i <= 1 || place.subqueue.number != source->place.subqueue.number) {
            begin_at(source, view, place);
            redelivered_below = read_redelivered_below(view, place.subqueue);
        }
        taken += read_pick(view, source, sorted[i], redelivered_below);
    }
    free(source);
    free((void *)sorted);
}

void view_ready(struct view *view, struct place from, uint64_t end,
                bool (*visit)(void *context, const struct ready_message *found), void *context) {
    struct source *source = must_malloc(sizeof *source);
    begin_at(source, view, from);
    for (uint64_t sequence = from.sequence; sequence < end; sequence = source->place.sequence + 1) {
        advance_in_blocks(view, source, sequence);
        if (source->exhausted || source->place.sequence >= end)
            break;
        struct record record;
        if (source->slot.status != SLOT_HELD &&
            record_read(source->bytes, from.subqueue, source->place.sequence, &record) &&
            !visit(context, &(struct ready_message){source->place.sequence, record.enqueued_at,
                                                    record.expiration_ms, record.terms}))
            break;
    }
    free(source);
}

void view_scan_ids(struct view *view, struct scan *scan,
                   bool (*passes)(void *context, uint64_t sequence, uint64_t id), void *context) {
    struct source *sources = must_malloc(2 * sizeof *sources);
    begin(view, &sources[0], scan, false);
    begin(view, &sources[1], scan, true);
    struct source *next;
    while (!(next = earlier(&sources[0], &sources[1]))->exhausted) {
        struct record record;
        scan->due_at = next->place.due_at;
        scan->sequence = next->place.sequence;
        bool is_sound = record_read(next->bytes, scan->subqueue, scan->sequence, &record);
        if (!passes(context, scan->sequence, is_sound ? record.id : 0))
            break;
        scan->sequence++;
        advance(view, next, scan);
    }
    scan->finished = next->exhausted || view->db.status != 0;
    free_both(sources);
}

int scan_compare(const void *left, const void *right) {
    return subqueue_rank(((const struct scan *)left)->subqueue.number) -
           subqueue_rank(((const struct scan *)right)->subqueue.number);
}
