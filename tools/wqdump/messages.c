/* Messages, read a slice at a time and printed with the store closed. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "storage/message_json.h"
#include "storage/search.h"
#include "tools/common/message_table.h"
#include "tools/wqdump/commands.h"
#include "tools/wqdump/plan.h"
#include "tools/wqdump/reading.h"

enum { SLICE_COUNT = 1000, SLICE_BYTES = 1 << 20, SLICE_MS = 20 };

struct dump {
    const struct options *options;
    struct filter filter; /* that of the options, with its times fixed */
    struct plan plan;
    uint64_t seen, wanted, printed, flushed, damaged;
    uint64_t answered; /* the owner in which the filter's only id was found */
    struct grid *grid; /* NULL unless it is a table */

    /* The slice, which owns its messages and all their bytes. */
    struct stored_message slice[SLICE_COUNT];
    size_t count, bytes;
    uint64_t until_ms, now;
};

static bool slice_has_room(const struct dump *dump) {
    return dump->wanted > 0 && dump->count < SLICE_COUNT && dump->bytes < SLICE_BYTES &&
           clock_monotonic_ms() < dump->until_ms;
}

static bool collect(void *context, struct stored_message *found) {
    struct dump *dump = context;
    dump->seen++;
    dump->damaged += found->message == NULL;
    if (found->message != NULL && filter_matches(&dump->filter, found)) {
        found->held_by = bytes_copy(found->held_by);
        found->finish = bytes_copy(found->finish);
        dump->slice[dump->count++] = *found;
        dump->bytes += message_footprint(found->message);
        dump->wanted--;
        if (dump->filter.id_count == 1)
            dump->answered = found->place.subqueue.owner;
    } else {
        message_release(found->message);
    }
    return slice_has_room(dump) && dump->answered != found->place.subqueue.owner;
}

static bool read_slice(struct dump *dump, struct scan *scan) {
    struct view *view = reading_begin(dump->options->directory);
    if (view == NULL)
        return false;
    dump->now = reading_now(view);
    dump->until_ms = clock_monotonic_ms() + SLICE_MS;
    view_search(view, scan, &dump->filter, collect, dump);
    return reading_end(view, dump->options->directory);
}

static void print_message(const struct dump *dump, const struct part *part,
                          const struct stored_message *found) {
    if (dump->options->body) {
        fwrite(found->message->body.data, 1, found->message->body.size, stdout);
        return;
    }
    json_t *object = stored_message_to_json_cut(
        found, dump->grid != NULL ? MESSAGE_TABLE_PAYLOAD_MAX : SIZE_MAX);
    if (dump->options->queue == NULL)
        object = message_json_with_owner(object, part->vhost, part->name, part->is_exchange);
    if (dump->grid != NULL)
        message_table_add(dump->grid, object, dump->now);
    else
        print_json(stdout, object, JSON_COMPACT);
    json_decref(object);
}

/* Rows are held a while, so that those of a short table share their widths. */
static void print_slice(struct dump *dump, const struct part *part) {
    if (dump->count > 0 && terminal_width(stdout) > 0)
        progress_clear();
    for (size_t i = 0; i < dump->count; i++) {
        print_message(dump, part, &dump->slice[i]);
        message_release(dump->slice[i].message);
        bytes_free(dump->slice[i].held_by);
        bytes_free(dump->slice[i].finish);
    }
    dump->printed += dump->count;
    dump->count = dump->bytes = 0;
    if (dump->grid != NULL && dump->printed - dump->flushed >= SLICE_COUNT) {
        grid_flush(dump->grid);
        dump->flushed = dump->printed;
    }
}

static bool print_subqueues(struct dump *dump) {
    bool readable = true;
    for (size_t i = 0; i < dump->plan.count; i++) {
        struct part *part = &dump->plan.parts[i];
        while (readable && !part->scan.finished && dump->wanted > 0 &&
               dump->answered != part->scan.subqueue.owner && !ferror(stdout)) {
            readable = read_slice(dump, &part->scan);
            print_slice(dump, part);
            /* A pager shares the terminal, and must not be drawn over. */
            if (dump->printed == 0 || !output_is_piped())
                progress_show("read", dump->seen, dump->plan.messages);
        }
    }
    progress_clear();
    return readable;
}

static bool run_dump(struct dump *dump) {
    const struct options *options = dump->options;
    if (!options->json && !options->body)
        dump->grid = message_table_new(stdout);
    bool readable = print_subqueues(dump);
    if (dump->grid != NULL)
        grid_finish(dump->grid);
    bool lacks_body = readable && options->body && dump->printed == 0 && options->limit > 0;
    if (lacks_body)
        complain("no message matches");
    if (dump->damaged > 0)
        complain("left out %" PRIu64 " damaged message%s: see --verify", dump->damaged,
                 dump->damaged == 1 ? "" : "s");
    return readable && !lacks_body && dump->damaged == 0;
}

bool list_messages(const struct options *options) {
    struct dump *dump = must_calloc(1, sizeof *dump);
    dump->options = options;
    dump->filter = options->filter;
    dump->wanted = options->limit;
    bool listed = plan_make(&dump->plan, options);
    filter_set_now(&dump->filter, dump->plan.now);
    listed = listed && run_dump(dump);
    plan_free(&dump->plan);
    free(dump);
    return listed;
}
