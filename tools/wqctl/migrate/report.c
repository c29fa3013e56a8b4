#include "tools/wqctl/migrate/report.h"

#include "base/memory.h"
#include "tools/common/terminal.h"
#include "tools/common/text.h"
#include "tools/wqctl/field.h"
#include "tools/wqctl/listing.h"
#include "tools/wqctl/request.h"

static void caution(const struct backlog *backlog, bool applies, const char *text) {
    if (applies)
        complain("note: queue '%s' in vhost '%s' %s", backlog->name, backlog->vhost, text);
}

void report_cautions(const struct peer *source, const struct backlogs *backlogs) {
    for (size_t i = 0; i < backlogs->count; i++) {
        const struct backlog *backlog = &backlogs->items[i];
        const json_t *queue = backlog->queue;
        if (backlog->obstacle != NULL || backlog->ready == 0)
            continue;
        caution(backlog, backlog->consumers > 0,
                "has consumers, which go on taking messages; stop them if order matters");
        caution(backlog, queue_has_setting(queue, "message-ttl"),
                "has a TTL, which starts again at the target");
        caution(backlog, queue_has_setting(queue, "expires"),
                "expires, with its messages, unless a consumer comes to the target in time");
        caution(backlog, json_is_false(field(queue, "durable")),
                "is transient, so a restart of the target loses it");
        caution(backlog, queue_has_setting(queue, "message-deduplication"),
                "deduplicates, so the target may drop a message whose key it remembers");
        caution(backlog, !source->is_wqd && backlog_is_fragile(backlog),
                "drops a message that comes back, so it moves one at a time; stop wqctl only with "
                "Ctrl-C");
    }
}

static const char *note_of(const struct backlog *backlog) {
    if (backlog->obstacle != NULL)
        return backlog->obstacle;
    if (backlog->failed)
        return "stopped by an error";
    return backlog->target_is_full && backlog->ready > 0 ? "the target is full" : "";
}

static json_t *row_of(const struct peer *source, const struct backlog *backlog) {
    const json_t *queue = backlog->queue;
    bool would_move = call_has(&source->call, OPT_DRY_RUN) && *note_of(backlog) == '\0';
    /* RabbitMQ's figures are a few seconds old, and would count wqctl's own deliveries. */
    bool is_current = source->is_wqd || backlog->consumers > 0 || backlog->moved == 0;
    return json_pack("{ss ss sI sI sI sI sI sI ss}", "vhost", backlog->vhost, "name", backlog->name,
                     "moved", (json_int_t)(would_move ? backlog->ready : backlog->moved), "left",
                     (json_int_t)(would_move ? 0 : backlog->ready), "unacked",
                     (json_int_t)(is_current ? field_count(queue, "messages_unacknowledged") : 0),
                     "delayed", (json_int_t)field_count(queue, "messages_delayed"), "parked",
                     (json_int_t)field_count(queue, "messages_parked"), "duplicates",
                     (json_int_t)backlog->duplicates, "note", note_of(backlog));
}

static void add_delaying_exchanges(const struct peer *source, json_t *rows) {
    json_t *exchanges = request_get(&source->call, "exchanges$A"), *exchange;
    size_t index;
    json_array_foreach (exchanges, index, exchange) {
        json_int_t delayed = (json_int_t)field_count(exchange, "messages_delayed");
        if (delayed > 0)
            json_array_append_new(rows,
                                  json_pack("{sO sO sI ss}", "vhost", field(exchange, "vhost"),
                                            "name", field(exchange, "name"), "delayed", delayed,
                                            "note", "an exchange"));
    }
    json_decref(exchanges);
}

static uint64_t sum(const json_t *rows, const char *key) {
    uint64_t total = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        total += field_count(json_array_get(rows, i), key);
    return total;
}

static void print_table(const json_t *rows, bool dry_run) {
    const struct listing table = {{
        {"VHOST", .path = "vhost"},
        {"QUEUE", .path = "name"},
        {dry_run ? "TO MOVE" : "MOVED", "moved", .kind = CELL_COUNT},
        {"DUPLICATES", "duplicates", CELL_COUNT, true},
        {"LEFT", "left", .kind = CELL_COUNT},
        {"UNACKED", "unacked", CELL_COUNT, true},
        {"DELAYED", "delayed", CELL_COUNT, true},
        {"PARKED", "parked", CELL_COUNT, true},
        {"NOTE", "note", .optional = true},
    }};
    if (json_array_size(rows) > 0)
        listing_print(&table, rows);
}

static void print_summary(const json_t *rows, const json_t *copied, bool dry_run) {
    static const char *const lists[] = {"vhosts",    "users",  "policies",
                                        "exchanges", "queues", "bindings"};
    char text[TEXT_SHORT_SIZE];
    printf("%s:", dry_run ? "would copy" : "copied");
    for (size_t i = 0; i < ARRAY_COUNT(lists); i++) {
        size_t count = json_array_size(field(copied, lists[i]));
        const json_t *skipped = field(copied, "skipped");
        for (size_t k = 0; k < json_array_size(skipped); k++)
            count -= strcmp(field_text(json_array_get(skipped, k), "list"), lists[i]) == 0;
        printf("%s %s %s", i > 0 ? "," : "", lists[i], format_count(count, text));
    }
    uint64_t moved = sum(rows, "moved");
    printf("\n%s %s message%s\n", dry_run ? "would move" : "moved", format_count(moved, text),
           moved == 1 ? "" : "s");
}

static bool advise(uint64_t count, const char *advice) {
    char text[TEXT_SHORT_SIZE];
    if (count > 0)
        complain("%s %s", format_count(count, text), advice);
    return count > 0;
}

bool report_counts(const struct peer *source, const struct backlogs *backlogs,
                   const json_t *copied) {
    json_t *rows = json_array();
    uint64_t readdressed = 0;
    for (size_t i = 0; i < backlogs->count; i++) {
        json_array_append_new(rows, row_of(source, &backlogs->items[i]));
        readdressed += backlogs->items[i].readdressed;
    }
    add_delaying_exchanges(source, rows);

    bool dry_run = call_has(&source->call, OPT_DRY_RUN);
    progress_clear();
    if (call_has(&source->call, OPT_JSON)) {
        listing_print_json(rows);
    } else {
        print_table(rows, dry_run);
        print_summary(rows, copied, dry_run);
    }
    fflush(stdout);
    advise(readdressed, "went through the default exchange; x-original-* headers keep their route");
    bool has_dropped =
        advise(sum(rows, "duplicates"), "of the moved were dropped by the target as duplicates");
    bool remains = advise(sum(rows, "left"), "ready at the source; see above, or run this again");
    remains |= advise(sum(rows, "unacked"), "unacked at the source; stop its workers first");
    remains |= advise(sum(rows, "delayed"), "delayed at the source; --follow moves them when due");
    remains |=
        advise(sum(rows, "parked"), "parked at the source; `wqctl redrive` makes them ready");
    json_decref(rows);
    return !remains && !has_dropped;
}
