/* Reads the whole store, as wqdump does, and holds it against the model. */
#include <inttypes.h>

#include "protocol/table.h"
#include "storage/check/verify.h"
#include "storage/search.h"
#include "tests/unit/broker/sim.h"

enum { SEARCHED_ONE_IN = 16 };

struct survey {
    struct view *view;
    bool with_spilled;
    uint64_t owner;
    const struct family *family; /* NULL in the delaying exchange */
    enum side side;
    struct scan from_start; /* of the subqueue that is being read */
};

static void sight_copy(struct copy *copy, unsigned place, const struct stored_message *found) {
    REQUIRE(copy->sighting.place == 0, COPY_FORMAT " is stored twice", COPY_ARGS(copy));
    REQUIRE(copy->is_durable != found->place.spilled, COPY_FORMAT " is stored in the wrong space",
            COPY_ARGS(copy));
    copy->sighting = (struct sighting){place, found->state, found->returns, found->place.due_at, 0};
    if (found->state == MESSAGE_UNACKED)
        copy->sighting.holder_number = (unsigned)(holder_decode(found->held_by).peer.data[0] - '0');
}

struct sought {
    struct place place;
    bool is_found;
};

static bool note_sought(void *context, struct stored_message *found) {
    struct sought *sought = context;
    sought->is_found |= found->place.sequence == sought->place.sequence;
    message_release(found->message);
    return true;
}

/* The shortcuts of a search must lead to whatever a plain scan finds. */
static void check_search(const struct survey *survey, const struct stored_message *found) {
    struct scan scan = survey->from_start;
    struct sought sought = {.place = found->place};
    struct filter filter = {.id_count = 1, .ids = {found->message->id}};
    while (!scan.finished)
        view_search(survey->view, &scan, &filter, note_sought, &sought);
    REQUIRE(sought.is_found, "task %zu is not found by its id", task_of(found->message)->number);
}

/* A message in the delaying exchange stands for all its copies. */
static bool sight(void *context, struct stored_message *found) {
    const struct survey *survey = context;
    unsigned place = survey->side == SIDE_DEAD        ? DEAD
                     : found->state == MESSAGE_PARKED ? PARKED
                                                      : QUEUED;
    if (survey->family != NULL)
        sight_copy(copy_of(found->message, survey->family), place, found);
    else
        EACH (copy, task_of(found->message)->copies, FAMILY_COUNT)
            if (*copy != NULL)
                sight_copy(*copy, IN_EXCHANGE, found);
    if ((found->message->id + sim.step) % SEARCHED_ONE_IN == 0)
        check_search(survey, found);
    message_release(found->message);
    return true;
}

static void survey_subqueue(void *context, uint16_t number, const struct subqueue_record *record) {
    struct survey *survey = context;
    struct scan scan = {.subqueue = {survey->owner, number},
                        .schedule = record->schedule,
                        .with_spilled = survey->with_spilled,
                        .sequence_end = UINT64_MAX,
                        .ordered_from = record->next_sequence - record->ordered_count,
                        .ordered_end = record->next_sequence};
    survey->from_start = scan;
    view_scan(survey->view, &scan, sight, survey);
}

static bool survey_owner(void *context, const struct definition *definition) {
    struct survey *survey = context;
    struct amqp_bytes name = table_text(definition->fields, "name");
    if ((definition->kind != DEFINITION_QUEUE && definition->kind != DEFINITION_EXCHANGE) ||
        bytes_are(name, "tap"))
        return true;
    survey->owner = definition->id;
    survey->family = NULL;
    EACH_FAMILY (family) {
        for (enum side side = 0; side < SIDE_COUNT; side++) {
            if (bytes_are(name, family->names[side])) {
                survey->family = family;
                survey->side = side;
            }
        }
    }
    view_subqueues(survey->view, survey->owner, survey_subqueue, survey);
    return true;
}

static void report_problem(void *context, const char *text) {
    (void)context;
    sim_fail("the store is not sound: %s", text);
}

static void verify(struct view *view) {
    REQUIRE(view_verify(view, &(struct findings){.problem = report_problem}), "no verdict");
}

static void survey(struct view *view, bool with_spilled) {
    verify(view);
    EACH_COPY (copy)
        copy->sighting = (struct sighting){0};
    view_definitions(view, 0, survey_owner, &(struct survey){view, .with_spilled = with_spilled});
    REQUIRE(view_fault(view) == NULL, "%s", view_fault(view));
}

void check_store_is_sound(void) {
    verify(store_begin_view(sim.store));
    store_end_view(sim.store);
}

/* What is wrong with the stored copy, or NULL. */
static const char *mismatch(const struct copy *copy) {
    const struct sighting *seen = &copy->sighting;
    const struct fate *fate = &copy->fate;
    if (seen->place == 0)
        return !copy->is_durable || fate->places & (UNBORN | GONE) ? NULL : "is lost";
    if (!(fate->places & seen->place))
        return "is where it should not be";
    if (seen->holder_number != (fate->holder != NULL ? fate->holder->number : 0))
        return "has the wrong holder";
    if (seen->place == DEAD || (fate->may_be_reset && seen->returns == 0))
        return NULL;
    if (counts_returns(copy->family) && seen->returns != fate->returns)
        return "has the wrong count of returns";
    return seen->due_at != 0 && seen->due_at < fate->not_before ? "is due early" : NULL;
}

static const struct copy *first_mismatch(void) {
    EACH_COPY (copy)
        if (mismatch(copy) != NULL)
            return copy;
    return NULL;
}

static struct fate fate_as_seen(const struct copy *copy) {
    const struct sighting *seen = &copy->sighting;
    struct fate fate = copy->fate;
    fate.places = seen->place != 0 ? seen->place : GONE;
    fate.returns = counts_returns(copy->family) && seen->place != DEAD ? seen->returns : 0;
    fate.not_before = seen->state == MESSAGE_DELAYED ? seen->due_at : 0;
    fate.may_be_reset = false;
    return fate;
}

void check_store_at_rest(void) {
    struct view *view = store_begin_view(sim.store);
    survey(view, true);
    check_histories(view, true);
    store_end_view(sim.store);
    EACH_COPY (copy) {
        const struct sighting *seen = &copy->sighting;
        REQUIRE(mismatch(copy) == NULL, COPY_FORMAT " %s", COPY_ARGS(copy), mismatch(copy));
        REQUIRE(seen->due_at == 0 || seen->due_at > now_ms(), COPY_FORMAT " is late",
                COPY_ARGS(copy));
        if (seen->place != 0 ||
            (copy->is_durable && copy->fate.places & ~(unsigned)(UNBORN | GONE)))
            fate_set(copy, fate_as_seen(copy));
    }
}

void check_store_after_removal(void) {
    survey(store_begin_view(sim.store), true);
    store_end_view(sim.store);
    EACH_COPY (copy)
        REQUIRE(!copy->awaits_job ||
                    copy->sighting.place != (sim.job.side == SIDE_WORK ? QUEUED : DEAD),
                "a removal has ended with " COPY_FORMAT " still stored", COPY_ARGS(copy));
}

/* The store must be as the model was between two steps, and no earlier than promised. So what was
 * confirmed is there, what was acked is not, and no move or transaction is there in part. */
void check_store_after_stop(bool is_crash) {
    struct store_error error;
    struct view *view = view_open(sim.options.data_directory, &error);
    REQUIRE(view != NULL, "%s", error.text);
    survey(view, false);
    check_histories(view, false);
    view_close(view);
    for (const struct copy *wrong; (wrong = first_mismatch()) != NULL;) {
        trace(COPY_FORMAT " %s, so going back", COPY_ARGS(wrong), mismatch(wrong));
        REQUIRE(model_undo_step(),
                "the store is as at no time since step %" PRIu64 ", by which " COPY_FORMAT " %s",
                sim.synced_step, COPY_ARGS(wrong), mismatch(wrong));
    }
    EACH_COPY (copy) {
        copy->fate = fate_as_seen(copy);
        copy->fate.holder = NULL;
        copy->has_crashed |= is_crash;
        copy->awaits_job = false;
        if (!copy->family->durable)
            copy->fate.window_until = 0;
    }
    if (sim.deleted_step > sim.synced_step)
        memset((void *)sim.hashed, 0, sizeof sim.hashed);
}
