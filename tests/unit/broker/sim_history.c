/* The histories against the model: each finished message has exactly one record.
 *
 * A copy enters a queue by its birth, or from its family's other queue, whose record then says so.
 * Each entry must show as the live message or as a record, and nothing else may. */
#include <inttypes.h>

#include "protocol/table.h"
#include "server/broker/backlog/history.h"
#include "tests/unit/broker/sim.h"

/* What the histories show of one copy. */
struct trail {
    int records[SIDE_COUNT], arrivals[SIDE_COUNT]; /* from the other side */
    int endings;                                   /* records that name no next queue */
    uint64_t last_id[SIDE_COUNT];
};

static struct expectation {
    bool is_born;    /* into its work queue, as of its task's `born_step` */
    bool is_excused; /* its queues were deleted, and their histories with them */
    int records;     /* the most that were ever on disk */
} expected[ARRAY_COUNT(sim.copies)];

static struct trail trails[ARRAY_COUNT(sim.copies)];
static uint64_t ttl_ms, max_bytes;

struct reading {
    struct view *view;
    bool is_at_rest, awaits_purged;
    struct family *family;
    enum side side;
    uint64_t count;
};

void sim_history_choose(void) {
    sim.history = !one_in(3) ? HISTORY_OFF : one_in(4) ? HISTORY_PARTIAL : HISTORY_WHOLE;
    bool is_partial = sim.history == HISTORY_PARTIAL;
    ttl_ms = is_partial && one_in(2) ? 1 + below(3000) : UINT32_MAX;
    max_bytes = is_partial && one_in(2) ? 1 + below(20000) : INT64_MAX;
}

void sim_history_put_arguments(struct buffer *table) {
    if (sim.history == HISTORY_OFF)
        return;
    table_put_integer(table, "x-history-ttl", (int64_t)ttl_ms);
    table_put_integer(table, "x-history-max-bytes", (int64_t)max_bytes);
}

void sim_history_note_birth(const struct copy *copy) {
    expected[copy - sim.copies].is_born = copy->fate.places == QUEUED;
}

void sim_history_note_deletion(const struct copy *copy) {
    expected[copy - sim.copies].is_excused = true;
}

void sim_history_erase(void) {
    if (sim.history != HISTORY_PARTIAL)
        return;
    struct family *family = &sim.families[below(FAMILY_COUNT)];
    struct backlog *backlog = queue_backlog(queue_of(family, (enum side)below(SIDE_COUNT)));
    history_erase_message(backlog, below((unsigned)history_end(backlog)));
    step_end();
}

static bool names(struct amqp_bytes went_to, const char *queue) {
    for (struct cursor rest = cursor_over(went_to); rest.left > 0;)
        if (bytes_are(take_short_string(&rest), queue))
            return true;
    return false;
}

static bool note_record(void *context, struct stored_message *found) {
    struct reading *reading = context;
    struct finish finish;
    REQUIRE(found->message != NULL && finish_decode(found->finish, &finish), "a bad record");
    const struct copy *copy = copy_of(found->message, reading->family);
    struct trail *trail = &trails[copy - sim.copies];
    enum side side = reading->side;
    REQUIRE(trail->last_id[side] != found->message->id, COPY_FORMAT " has finished twice",
            COPY_ARGS(copy));
    REQUIRE(finish.outcome > FINISH_REJECTED ||
                (copy->was_delivered && found->deliveries > 0 && finish.holder.encoded.size > 0),
            COPY_FORMAT " was %s by nobody", COPY_ARGS(copy), finish_outcome_name(finish.outcome));
    bool went_on = names(finish.went_to, reading->family->names[!side]);
    trail->last_id[side] = found->message->id;
    trail->records[side]++;
    trail->arrivals[!side] += went_on;
    trail->endings += !went_on;
    reading->count++;
    message_release(found->message);
    return true;
}

static void read_history(struct reading *reading, uint64_t owner) {
    struct scan scan = {.subqueue = {owner, SUBQUEUE_FINISHED},
                        .with_spilled = reading->is_at_rest,
                        .sequence_end = UINT64_MAX};
    reading->count = 0;
    reading->awaits_purged |= view_history(reading->view, owner, false).awaits_purged;
    view_scan(reading->view, &scan, note_record, reading);
}

static bool read_defined(void *context, const struct definition *definition) {
    struct reading *reading = context;
    EACH_FAMILY (family) {
        reading->family = family;
        for (reading->side = 0; reading->side < SIDE_COUNT; reading->side++)
            if (definition->kind == DEFINITION_QUEUE &&
                bytes_are(table_text(definition->fields, "name"), family->names[reading->side]))
                read_history(reading, definition->id);
    }
    return true;
}

static void read_running(struct reading *reading) {
    struct queue *queue = queue_of(reading->family, reading->side);
    struct queue_counts counts = queue_counts(queue);
    read_history(reading, queue_identity(queue)->id);
    REQUIRE(counts.finished == reading->count && counts.finished_bytes <= max_bytes &&
                !reading->awaits_purged,
            "the history of %s has %" PRIu64 " messages, and counts %" PRIu64 " in %" PRIu64
            " bytes",
            reading->family->names[reading->side], reading->count, counts.finished,
            counts.finished_bytes);
}

static int births_on(const struct copy *copy, enum side side) {
    const struct trail *trail = &trails[copy - sim.copies];
    bool is_live = copy->sighting.place & (side == SIDE_WORK ? QUEUED | PARKED : DEAD);
    return trail->records[side] + is_live - trail->arrivals[side];
}

static void check_whole(const struct copy *copy, bool is_at_rest) {
    struct expectation *expectation = &expected[copy - sim.copies];
    const struct trail *trail = &trails[copy - sim.copies];
    int records = trail->records[SIDE_WORK] + trail->records[SIDE_DEAD];
    REQUIRE(records >= expectation->records, COPY_FORMAT " has lost a record", COPY_ARGS(copy));
    if (copy->family->durable)
        expectation->records = records;
    if (!copy->is_durable) {
        bool has_ended = is_at_rest && expectation->is_born && copy->fate.places == GONE;
        REQUIRE(!has_ended || trail->endings == 1, COPY_FORMAT " is gone without a record",
                COPY_ARGS(copy));
        return;
    }
    int in_work = births_on(copy, SIDE_WORK);
    int in_dead = births_on(copy, SIDE_DEAD);
    REQUIRE(in_work >= expectation->is_born && in_dead >= 0,
            COPY_FORMAT " has left a queue without a record", COPY_ARGS(copy));
    REQUIRE(in_work + in_dead <= 1, COPY_FORMAT " has a record too many", COPY_ARGS(copy));
    expectation->is_born = in_work == 1;
}

void check_histories(struct view *view, bool is_at_rest) {
    struct reading reading = {view, .is_at_rest = is_at_rest};
    memset(trails, 0, sim.copy_count * sizeof *trails);
    if (!is_at_rest)
        view_definitions(view, 0, read_defined, &reading);
    for (unsigned i = 0; is_at_rest && i < FAMILY_COUNT * SIDE_COUNT; i++) {
        reading.family = &sim.families[i / SIDE_COUNT];
        reading.side = (enum side)(i % SIDE_COUNT);
        read_running(&reading);
    }
    EACH_COPY (copy) {
        struct expectation *expectation = &expected[copy - sim.copies];
        const struct trail *trail = &trails[copy - sim.copies];
        REQUIRE(trail->endings + (copy->sighting.place != 0) <= 1,
                COPY_FORMAT " has gone on after its end", COPY_ARGS(copy));
        REQUIRE(sim.history != HISTORY_OFF || trail->endings == 0, "a history that is off is kept");
        if (!is_at_rest && (!copy->is_durable || copy->task->born_step > sim.synced_step))
            expectation->is_born = false;
        /* The copying of purged messages goes on after the restart, and is checked then. */
        if (sim.history == HISTORY_WHOLE && !expectation->is_excused && !reading.awaits_purged)
            check_whole(copy, is_at_rest);
    }
}
