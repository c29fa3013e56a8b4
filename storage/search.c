/* Two filters have a shortcut. A delayed message's `message_id` is indexed. And ids need no index,
 * as they mostly rise along a subqueue, so a binary search finds them. */
#include "storage/search.h"

#include "base/memory.h"
#include "storage/delay_index.h"
#include "storage/view_internal.h"

/* The work of one call, in messages that it passes over. */
enum { WORK_MAX = 32768, WORK_OF_A_SEEK = 16, WORK_OF_A_BISECTION = 512 };
/* How far from its sorted place a message is looked for first, where the order is not known. */
enum { GUESS_REACH = 4096 };

struct search {
    struct view *view;
    struct scan *scan;
    const struct filter *filter;
    scan_visitor *visit;
    void *context;
    uint64_t work;
    bool is_paused;
    uint64_t next_id; /* of the message before which a walk over ids has stopped */
};

static bool goes_on(const struct search *search) {
    return !search->scan->finished && !search->is_paused && search->work < WORK_MAX;
}

static bool visit_and_stop(void *context, struct stored_message *found) {
    struct search *search = context;
    search->is_paused = !search->visit(search->context, found);
    return false;
}

static void visit_next(struct search *search) {
    view_scan(search->view, search->scan, visit_and_stop, search);
}

/* By message_id */

/* Format 1 had no index. A damaged record may hide that it is of that format. */
static bool is_indexed(struct view *view, struct subqueue_id subqueue) {
    struct key key = key_subqueue_record(subqueue);
    struct item item = {.key = key_bytes(&key)};
    struct subqueue_record record;
    return !db_get(&view->db, &key, &item.value) ||
           (subqueue_record_read(item, view->meta.boot, &record) &&
            (record.undated_end == 0 || record.count == 0));
}

static bool seek_indexed(const struct search *search, uint32_t key_space,
                         struct amqp_bytes message_id, struct place *place) {
    const struct scan *scan = search->scan;
    *place = (struct place){.due_at = scan->due_at, .sequence = scan->sequence};
    return delay_index_seek(&search->view->db,
                            key_delay_index(key_space, scan->subqueue.owner, scan->schedule),
                            message_id, place);
}

static void search_index(struct search *search, struct amqp_bytes message_id) {
    struct scan *scan = search->scan;
    for (; goes_on(search); search->work += WORK_OF_A_SEEK) {
        struct place next;
        struct place spilled;
        bool found = seek_indexed(search, KEY_SPACE_DURABLE, message_id, &next);
        if (scan->with_spilled &&
            seek_indexed(search, search->view->meta.boot, message_id, &spilled) &&
            (!found || place_is_before(&spilled, &next))) {
            next = spilled;
            found = true;
        }
        scan->finished = !found;
        if (!found)
            return;
        scan->due_at = next.due_at;
        scan->sequence = next.sequence;
        if (next.sequence < scan->sequence_end)
            visit_next(search);
        else
            scan->sequence++;
    }
}

/* By id */

/* The lowest of the wanted ids that is at least `id`, or UINT64_MAX. */
static uint64_t wanted_from(const struct filter *filter, uint64_t id) {
    uint64_t lowest = UINT64_MAX;
    for (size_t i = 0; i < filter->id_count; i++)
        if (filter->ids[i] >= id)
            lowest = min_u64(lowest, filter->ids[i]);
    return lowest;
}

/* A damaged message might be. */
static bool is_wanted(const struct filter *filter, uint64_t id) {
    return id == 0 || wanted_from(filter, id) == id;
}

static bool is_in_order(const struct scan *scan, uint64_t sequence) {
    return scan->ordered_from <= sequence && sequence < scan->ordered_end;
}

static bool note_id(void *id, uint64_t sequence, uint64_t found) {
    (void)sequence;
    *(uint64_t *)id = found;
    return false;
}

/* If ids rise from the scan's position up to `end`, no message before the result has `id`. */
static uint64_t bisect(struct search *search, uint64_t end, uint64_t id) {
    uint64_t low = search->scan->sequence;
    search->work += WORK_OF_A_BISECTION;
    while (low < end) {
        uint64_t middle = low + (end - low) / 2;
        uint64_t found = 0;
        struct scan probe = *search->scan;
        probe.sequence = middle;
        probe.sequence_end = end;
        view_scan_ids(search->view, &probe, note_id, &found);
        if (found != 0 && found < id)
            low = probe.sequence + 1;
        else
            end = middle;
    }
    return low;
}

static bool is_another(void *id, uint64_t sequence, uint64_t found) {
    (void)sequence;
    return found != *(const uint64_t *)id;
}

/* Ids that are not in order are often nearly so, as those of finished messages are. */
static void guess(struct search *search) {
    struct scan *scan = search->scan;
    uint64_t id = search->filter->ids[0];
    uint64_t near = bisect(search, scan->sequence_end, id);
    struct scan around = *scan;
    around.sequence = near - min_u64(GUESS_REACH, near - scan->sequence);
    around.sequence_end = near + min_u64(GUESS_REACH, scan->sequence_end - near);
    view_scan_ids(search->view, &around, is_another, &id);
    if (!around.finished)
        scan->sequence = around.sequence;
}

static bool passes(void *context, uint64_t sequence, uint64_t id) {
    struct search *search = context;
    search->next_id = id;
    return !is_wanted(search->filter, id) && !is_in_order(search->scan, sequence) &&
           ++search->work < WORK_MAX;
}

static void search_ids(struct search *search) {
    struct scan *scan = search->scan;
    if (scan->wants_any && scan->subqueue.number != SUBQUEUE_DELAYED)
        guess(search);
    scan->wants_any = false;
    while (goes_on(search)) {
        view_scan_ids(search->view, scan, passes, search);
        if (scan->finished)
            return;
        if (is_wanted(search->filter, search->next_id))
            visit_next(search);
        else if (is_in_order(scan, scan->sequence))
            scan->sequence = bisect(search, min_u64(scan->ordered_end, scan->sequence_end),
                                    wanted_from(search->filter, search->next_id));
    }
}

void view_search(struct view *view, struct scan *scan, const struct filter *filter,
                 scan_visitor *visit, void *context) {
    struct search search = {view, scan, filter, visit, .context = context};
    struct amqp_bytes message_id = filter_property(filter, "message_id");
    if (message_id.data != NULL && scan->subqueue.number == SUBQUEUE_DELAYED &&
        is_indexed(view, scan->subqueue))
        search_index(&search, message_id);
    else if (filter->id_count > 0)
        search_ids(&search);
    else
        view_scan(view, scan, visit, context);
}
