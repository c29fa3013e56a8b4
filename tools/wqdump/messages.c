/* A queue's messages, read a slice at a time and printed with the store closed. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "storage/message_json.h"
#include "tools/wqdump/commands.h"
#include "tools/wqdump/message_table.h"
#include "tools/wqdump/reading.h"

enum { SLICE_COUNT = 1000, SLICE_BYTES = 1 << 20, SLICE_MS = 20 };

/* The best match so far for the name that was asked for. */
struct search {
    const struct options *options;
    uint64_t id;
    int rank;
    bool ambiguous;
};

struct dump {
    const struct options *options;
    struct filter filter;                 /* that of the options, with its times fixed */
    struct scan scans[SUBQUEUE_LAST + 1]; /* of the subqueues that held messages at the start */
    size_t scan_count;
    uint64_t total, seen, wanted, printed, damaged;
    struct grid *grid; /* NULL unless it is a table */

    /* The slice, which owns its messages and holders. */
    struct stored_message slice[SLICE_COUNT];
    size_t count, bytes;
    uint64_t until_ms, now;
};

/* A queue beats an exchange of the same name, and the default vhost beats the others. */
static bool consider(void *context, const struct definition *definition) {
    struct search *search = context;
    const struct options *options = search->options;
    struct amqp_bytes vhost = table_text(definition->fields, "vhost");
    bool is_queue = definition->kind == DEFINITION_QUEUE;
    if (!holds_messages(definition) || (is_queue && options->exchange) ||
        !bytes_are(table_text(definition->fields, "name"), options->queue) ||
        (options->vhost != NULL && !bytes_are(vhost, options->vhost)))
        return true;
    int rank = 1 + 2 * is_queue + bytes_are(vhost, "/");
    if (rank >= search->rank)
        *search = (struct search){options, definition->id, rank, rank == search->rank};
    return true;
}

static bool explain_search(const struct search *search) {
    const struct options *options = search->options;
    const char *kind = options->exchange ? "delaying exchange" : "durable queue";
    if (search->ambiguous)
        complain("several vhosts have a '%s': choose one with --vhost", options->queue);
    else if (search->rank == 0 && options->vhost != NULL)
        complain("there is no %s '%s' in vhost '%s'", kind, options->queue, options->vhost);
    else if (search->rank == 0)
        complain("there is no %s '%s' in %s", kind, options->queue, options->directory);
    return search->rank > 0 && !search->ambiguous;
}

/* What is published later is left out, so that a dump ends however fast the queue grows. */
static void add_subqueue(void *context, uint16_t number, const struct subqueue_record *record) {
    struct dump *dump = context;
    if (record->count == 0)
        return;
    dump->total += record->count;
    dump->scans[dump->scan_count++] = (struct scan){.subqueue.number = number,
                                                    .schedule = record->schedule,
                                                    .sequence_end = record->next_sequence};
}

static int delivery_rank(const struct scan *scan) {
    uint16_t number = scan->subqueue.number;
    if (!subqueue_is_ready(number))
        return number - (SUBQUEUE_LAST + 1);
    return number % SUBQUEUE_PARKED * 2 + !subqueue_is_grouped(number);
}

static int in_delivery_order(const void *left, const void *right) {
    return delivery_rank(right) - delivery_rank(left);
}

static bool plan(struct dump *dump) {
    const char *directory = dump->options->directory;
    struct view *view = reading_begin(directory);
    if (view == NULL)
        return false;
    filter_set_now(&dump->filter, reading_now(view));
    struct search search = {.options = dump->options};
    view_definitions(view, 0, consider, &search);
    view_subqueues(view, search.id, add_subqueue, dump);
    for (size_t i = 0; i < dump->scan_count; i++)
        dump->scans[i].subqueue.owner = search.id;
    qsort(dump->scans, dump->scan_count, sizeof *dump->scans, in_delivery_order);
    return reading_end(view, directory) && explain_search(&search);
}

static bool subqueue_can_match(const struct filter *filter, uint16_t number) {
    return filter->states == 0 || (filter->states & subqueue_states(number)) != 0;
}

static bool collect(void *context, struct stored_message *found) {
    struct dump *dump = context;
    dump->seen++;
    dump->damaged += found->message == NULL;
    if (found->message != NULL && filter_matches(&dump->filter, found)) {
        found->held_by = bytes_copy(found->held_by);
        dump->slice[dump->count++] = *found;
        dump->bytes += message_footprint(found->message);
        dump->wanted--;
    } else {
        message_release(found->message);
    }
    return dump->wanted > 0 && dump->count < SLICE_COUNT && dump->bytes < SLICE_BYTES &&
           clock_monotonic_ms() < dump->until_ms;
}

static bool read_slice(struct dump *dump, struct scan *scan) {
    struct view *view = reading_begin(dump->options->directory);
    if (view == NULL)
        return false;
    dump->now = reading_now(view);
    dump->until_ms = clock_monotonic_ms() + SLICE_MS;
    view_scan(view, scan, collect, dump);
    return reading_end(view, dump->options->directory);
}

static void print_message(const struct dump *dump, const struct stored_message *found) {
    if (dump->options->json) {
        json_t *object = stored_message_to_json(found);
        print_json(stdout, object, JSON_COMPACT);
        json_decref(object);
    } else if (dump->options->body) {
        fwrite(found->message->body.data, 1, found->message->body.size, stdout);
    } else {
        message_table_add(dump->grid, found, dump->now);
    }
}

static void print_slice(struct dump *dump) {
    if (dump->count > 0 && terminal_width(stdout) > 0)
        progress_clear();
    for (size_t i = 0; i < dump->count; i++) {
        print_message(dump, &dump->slice[i]);
        message_release(dump->slice[i].message);
        bytes_free(dump->slice[i].held_by);
    }
    dump->printed += dump->count;
    dump->count = dump->bytes = 0;
}

/* Rows are held a while, so that those of a short table share their widths. */
static bool print_subqueues(struct dump *dump) {
    uint64_t flushed = 0;
    bool readable = true;
    for (size_t i = 0; i < dump->scan_count; i++) {
        struct scan *scan = &dump->scans[i];
        scan->finished = !subqueue_can_match(&dump->filter, scan->subqueue.number);
        while (readable && !scan->finished && dump->wanted > 0 && !ferror(stdout)) {
            readable = read_slice(dump, scan);
            print_slice(dump);
            if (dump->grid != NULL && dump->printed - flushed >= SLICE_COUNT) {
                grid_flush(dump->grid);
                flushed = dump->printed;
            }
            /* A pager shares the terminal, and must not be drawn over. */
            if (dump->printed == 0 || !output_is_piped())
                progress_show("read", dump->seen, dump->total);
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
    dump->wanted = options->filter.id_count == 1 && options->limit > 0 ? 1 : options->limit;
    bool listed = plan(dump) && run_dump(dump);
    free(dump);
    return listed;
}
