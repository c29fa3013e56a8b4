/* The model knows nothing of batches, windows or marks: only what the manual allows. */
#include <inttypes.h>

#include "base/clock.h"
#include "tests/unit/broker/sim.h"

/* Each fate as it was before a step changed it, since the last step that is known to be on disk. */
static struct undo {
    uint64_t step;
    struct copy *copy;
    struct fate fate;
} * undos;
static size_t undo_count, undo_capacity;

void fate_set(struct copy *copy, struct fate fate) {
    undos = array_grow(undos, undo_count, &undo_capacity, sizeof *undos);
    undos[undo_count++] = (struct undo){sim.step, copy, copy->fate};
    copy->fate = fate;
    trace("  " COPY_FORMAT ": places %#x, holder %u, %" PRIu64 " returns", COPY_ARGS(copy),
          fate.places, fate.holder != NULL ? fate.holder->number : 0, fate.returns);
}

bool model_undo_step(void) {
    uint64_t step = undo_count > 0 ? undos[undo_count - 1].step : 0;
    if (step <= sim.synced_step)
        return false;
    for (; undo_count > 0 && undos[undo_count - 1].step == step; undo_count--)
        undos[undo_count - 1].copy->fate = undos[undo_count - 1].fate;
    return true;
}

void model_note_synced(uint64_t step) {
    if (step > sim.synced_step)
        sim.synced_step = step;
    if (undo_count > 0 && undos[undo_count - 1].step <= sim.synced_step)
        undo_count = 0;
}

bool counts_returns(const struct family *family) {
    return family->rules.delivery_limit != QUEUE_UNSET ||
           family->rules.retry_type != RETRY_DISABLED;
}

static unsigned places_of(enum side side) {
    return side == SIDE_WORK ? QUEUED | PARKED : DEAD;
}

static unsigned grave_of(const struct family *family) {
    return family->rules.has_dead_letter_exchange ? DEAD : GONE;
}

static bool job_matches(const struct copy *copy) {
    return sim.job.running != NULL && copy->family == sim.job.family &&
           (sim.job.group == GROUP_COUNT || copy->task->number % GROUP_COUNT == sim.job.group);
}

static bool job_changes(void) {
    return sim.job.action != JOB_BROWSE && !sim.job.dry_run;
}

void model_allow_new_ttl(struct copy *copy) {
    uint64_t ttl_ms = copy->family->rules.message_ttl_ms;
    copy->expires_from = min_u64(copy->expires_from, time_after(now_ms(), ttl_ms));
    /* A TTL of 0 sets no time: the message goes to a consumer that had room, however late. */
    bool may_be_zero = ttl_ms == 0 || copy->longest_ttl_ms == 0;
    copy->longest_ttl_ms = may_be_zero ? 0 : max_u64(copy->longest_ttl_ms, ttl_ms);
}

static void widen_for_job(struct copy *copy, struct fate *fate) {
    if (!job_matches(copy) || !job_changes() || !(fate->places & places_of(sim.job.side)))
        return;
    if (sim.job.action == JOB_REMOVE) {
        fate->places |= GONE;
    } else if (fate->holder == NULL) {
        bool buries = sim.job.action == JOB_MOVE && sim.job.side == SIDE_WORK;
        fate->places |= buries ? DEAD : QUEUED;
        fate->may_be_reset = copy->may_be_moved = true;
        fate->position = 0;
        model_allow_new_ttl(copy);
    }
}

static bool widen(struct copy *copy, size_t possibly_ready) {
    const struct queue_settings *rules = &copy->family->rules;
    struct fate fate = copy->fate;
    delay_job_widen(copy, &fate);
    if (fate.places & IN_EXCHANGE && now_ms() >= fate.not_before)
        fate.places |= QUEUED;
    widen_for_job(copy, &fate);
    if (fate.holder == NULL && fate.places & QUEUED) {
        if (now_ms() >= copy->expires_from ||
            (possibly_ready > rules->max_length && rules->overflow != OVERFLOW_REJECT_PUBLISH))
            fate.places |= grave_of(copy->family);
        if (fate.returns > rules->delivery_limit)
            fate.places |= rules->has_dead_letter_exchange ? DEAD : PARKED;
    }
    /* A dead letter loses its own expiration, but one that is moved by hand keeps it. */
    if (fate.holder == NULL && fate.places & DEAD && copy->may_be_moved &&
        copy->task->expiration_ms != MESSAGE_NEVER_EXPIRES)
        fate.places |= GONE;
    if (fate.places == copy->fate.places && fate.may_be_reset == copy->fate.may_be_reset &&
        fate.position == copy->fate.position && fate.not_before == copy->fate.not_before)
        return false;
    fate_set(copy, fate);
    return true;
}

void model_widen(void) {
    for (bool has_changed = true; has_changed;) {
        size_t possibly_ready[FAMILY_COUNT] = {0};
        EACH_COPY (copy)
            possibly_ready[copy->family - sim.families] +=
                copy->fate.holder == NULL && copy->fate.places & QUEUED;
        has_changed = false;
        EACH_COPY (copy)
            if (copy->fate.places != GONE)
                has_changed |= widen(copy, possibly_ready[copy->family - sim.families]);
    }
}

enum likelihood { NO, MAYBE, YES };

static enum likelihood is_duplicate(const struct copy *copy) {
    enum likelihood found = NO;
    if (!copy->family->rules.deduplicate || copy->task->key == 0)
        return NO;
    EACH_COPY (other) {
        const struct fate *fate = &other->fate;
        if (other->family != copy->family || other->task->key != copy->task->key)
            continue;
        bool is_in_window = now_ms() <= fate->window_until;
        if (!(fate->places & ~places_of(SIDE_WORK)) || (is_in_window && fate->window_is_sure))
            return YES;
        if (fate->places & places_of(SIDE_WORK) || is_in_window)
            found = MAYBE;
    }
    return found;
}

static unsigned birthplaces(struct copy *copy, bool is_full) {
    const struct family *family = copy->family;
    if (copy->task->way == WAY_DELAY)
        return IN_EXCHANGE;
    enum likelihood duplicate = is_duplicate(copy);
    if (copy->has_missed || duplicate == YES)
        return GONE;
    unsigned places = duplicate == MAYBE || copy->may_miss ? GONE : 0;
    if (!is_full)
        return places | QUEUED;
    copy->task->is_refused = true;
    return places | (family->rules.overflow == OVERFLOW_REJECT_PUBLISH ? GONE : grave_of(family));
}

void model_publish(struct task *task, const bool is_full[FAMILY_COUNT]) {
    static uint64_t last_position;
    task->born_step = sim.step;
    for (size_t i = 0; i < FAMILY_COUNT; i++) {
        struct copy *copy = task->copies[i];
        if (copy == NULL)
            continue;
        copy->tenant = copy->family->rules.group_header.size > 0 ? task->tenant : 0;
        sim.entered += !copy->may_miss;
        sim.entered_maybe += copy->may_miss;
        uint64_t lifetime = copy->longest_ttl_ms = copy->family->rules.message_ttl_ms;
        lifetime = task->expiration_ms < lifetime ? task->expiration_ms : lifetime;
        copy->expires_from =
            lifetime == UINT64_MAX ? lifetime : now_ms() + task->delay_ms + lifetime;
        fate_set(copy, (struct fate){
                           .places = birthplaces(copy, is_full[i]),
                           .position = task->way == WAY_DELAY ? 0 : ++last_position,
                           .not_before = task->way == WAY_DELAY ? now_ms() + task->delay_ms : 0,
                       });
        sim_history_note_birth(copy);
    }
}

static void give_back(const struct copy *copy, struct fate *fate, enum retry_type kind) {
    const struct queue_settings *rules = &copy->family->rules;
    if (++fate->returns == rules->delivery_limit && fate->places == QUEUED)
        groups_note_suspect(copy->family);
    if (!(rules->retry_type & kind))
        return;
    uint64_t wait_ms = rules->retry_min_ms * fate->returns;
    fate->not_before = now_ms() + (wait_ms < rules->retry_max_ms ? wait_ms : rules->retry_max_ms);
    if (!keeps_its_place(copy))
        fate->position = 0;
}

void model_settle(const struct held *held, enum disposition disposition, bool counts) {
    struct copy *copy = held->copy;
    const struct queue_settings *rules = &copy->family->rules;
    struct fate fate = copy->fate;
    bool is_in_work = held->side == SIDE_WORK && fate.places != GONE;
    fate.holder = NULL;
    copy->awaits_job = false;
    if (disposition == DISPOSITION_ACK) {
        if (is_in_work && rules->deduplication_window_ms > 0) {
            fate.window_until = now_ms() + rules->deduplication_window_ms;
            fate.window_is_sure = !(fate.places & GONE);
        }
        fate.places = GONE;
        copy->was_acked = !held->has_disposition;
    } else if (disposition == DISPOSITION_DISCARD) {
        fate.places = (fate.places & GONE) | (is_in_work ? grave_of(copy->family) : GONE);
    } else if (is_in_work && counts && counts_returns(copy->family)) {
        give_back(copy, &fate,
                  disposition == DISPOSITION_NACK_REQUEUE ? RETRY_RETURNED : RETRY_FAILED);
    }
    fate_set(copy, fate);
}

static void take_away(struct copy *copy, unsigned places) {
    struct fate fate = copy->fate;
    if (!(fate.places & places))
        return;
    fate.places = (fate.places & ~places) | GONE;
    copy->awaits_job = false;
    fate_set(copy, fate);
}

void model_purge(const struct family *family, enum side side) {
    EACH_COPY (copy)
        if (copy->family == family && copy->fate.holder == NULL)
            take_away(copy, places_of(side));
}

void model_delete(const struct family *family) {
    EACH_COPY (copy) {
        if (copy->family != family)
            continue;
        take_away(copy, places_of(SIDE_WORK) | places_of(SIDE_DEAD));
        sim_history_note_deletion(copy);
        struct fate fate = copy->fate;
        fate.window_is_sure = false;
        if (copy->fate.window_is_sure)
            fate_set(copy, fate);
        if (fate.places == UNBORN && copy->task->way != WAY_DELAY) {
            copy->may_miss = true;
            copy->has_missed = copy->task->is_transactional;
        }
    }
    memset((void *)sim.hashed, 0, sizeof sim.hashed);
    sim.deleted_step = sim.step;
}

static bool job_is_certain(const struct copy *copy) {
    const struct queue_settings *rules = &copy->family->rules;
    bool is_unlimited = rules->max_length == QUEUE_UNSET;
    if (sim.job.action == JOB_BROWSE)
        return is_unlimited && copy->expires_from == UINT64_MAX;
    if (sim.job.dry_run || sim.job.action == JOB_REMOVE)
        return !sim.job.dry_run;
    if (copy->fate.holder != NULL)
        return false;
    if (sim.job.side == SIDE_WORK)
        return sim.job.action == JOB_MOVE;
    return is_unlimited && !rules->deduplicate && !copy->may_be_moved;
}

void model_start_job(void) {
    EACH_COPY (copy)
        copy->awaits_job = job_matches(copy) && copy->fate.returns == 0 &&
                           copy->fate.not_before == 0 && job_is_certain(copy) &&
                           copy->fate.places == (sim.job.side == SIDE_WORK ? QUEUED : DEAD);
}

void model_finish_job(void) {
    if (sim.job.action == JOB_REMOVE)
        check_store_after_removal();
    EACH_COPY (copy) {
        if (!copy->awaits_job)
            continue;
        REQUIRE(job_changes(), "browsing has missed " COPY_FORMAT, COPY_ARGS(copy));
        struct fate fate = copy->fate;
        fate.places &= ~places_of(sim.job.side);
        REQUIRE(fate.places != 0, "a repair has missed " COPY_FORMAT, COPY_ARGS(copy));
        fate_set(copy, fate);
    }
    sim.job.running = NULL;
    sim.job.is_finished = false;
}
