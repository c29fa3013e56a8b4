/* Cancelling and rescheduling one delayed task by its message_id, beside any other job. */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "tests/unit/broker/sim.h"

enum { NEW_DELAY_MAX_MS = 1500 };

static struct delay_job {
    struct job *running; /* or NULL */
    enum job_action action;
    struct task *task;
    const struct family *family; /* of a backoff; NULL for the delaying exchange */
    uint64_t due_at, done;
    bool is_finished;
} job;

static bool is_meant(const struct copy *copy) {
    return job.running != NULL && copy->task == job.task &&
           (job.family == NULL || copy->family == job.family);
}

static void allow_earlier_expiry(struct copy *copy) {
    model_allow_new_ttl(copy);
    copy->expires_from =
        min_u64(copy->expires_from, time_after(now_ms(), copy->task->expiration_ms));
}

void delay_job_widen(struct copy *copy, struct fate *fate) {
    if (!is_meant(copy) || !(fate->places & (job.family != NULL ? QUEUED : IN_EXCHANGE)))
        return;
    if (job.action == JOB_REMOVE) {
        fate->places |= GONE;
        return;
    }
    fate->not_before = min_u64(fate->not_before, job.due_at);
    if (job.family == NULL)
        allow_earlier_expiry(copy);
}

static void note_finished(void *context, const struct job_result *result) {
    (void)context;
    REQUIRE(!result->failed || result->error.code == AMQP_NOT_FOUND, "%s", result->error.text);
    REQUIRE(result->done <= 1, "task %zu was found more than once", job.task->number);
    job.done = result->done;
    job.is_finished = true;
}

/* NULL if none was ever delayed and not seen since. */
static struct copy *any_delayed_copy(void) {
    struct copy *chosen = NULL;
    unsigned count = 0;
    EACH_COPY (copy)
        if (copy->fate.not_before != 0 && copy->fate.places & (IN_EXCHANGE | QUEUED) &&
            task_has_message_id(copy->task) && one_in(++count))
            chosen = copy;
    return chosen;
}

void delay_job_start(void) {
    struct copy *copy = job.running == NULL ? any_delayed_copy() : NULL;
    if (copy == NULL)
        return;
    bool is_in_exchange = copy->fate.places & IN_EXCHANGE;
    job = (struct delay_job){
        .action = is_in_exchange && one_in(2) ? JOB_REMOVE : JOB_RESCHEDULE,
        .task = copy->task,
        .family = is_in_exchange ? NULL : copy->family,
        .due_at = now_ms() + (one_in(2) ? 0 : below(NEW_DELAY_MAX_MS)),
    };
    struct job_request request = {
        .action = job.action,
        .queue = is_in_exchange
                     ? exchange_delay_queue(vhost_exchange_named(sim_vhost(), bytes_of("later")))
                     : queue_of(copy->family, SIDE_WORK),
        .due_at = job.due_at,
        .finished = note_finished,
    };
    char property[48];
    struct store_error error;
    snprintf(property, sizeof property, "message_id=%zu", job.task->number);
    filter_add(&request.filter, "property", property, &error);
    trace("job %d of %s, for %" PRIu64 " ms", job.action, property, job.due_at);
    job.running = job_start(broker_jobs(sim.broker), &request);
    step_end();
}

/* The answer rules out the rest, so the later checks catch one that was false. */
static struct fate fate_after_answer(const struct copy *copy) {
    struct fate fate = copy->fate;
    if (job.done == 0) {
        if (job.family == NULL)
            fate.places &= ~(unsigned)IN_EXCHANGE;
    } else if (job.action == JOB_REMOVE) {
        fate.places &= fate.places & IN_EXCHANGE ? GONE : 0;
    } else if (job.due_at > now_ms()) {
        fate.not_before = job.due_at;
        if (job.family == NULL)
            fate.places &= IN_EXCHANGE;
    }
    return fate;
}

void delay_job_take_answer(void) {
    if (!job.is_finished)
        return;
    unsigned copies = 0;
    EACH_COPY (copy) {
        if (!is_meant(copy))
            continue;
        struct fate fate = fate_after_answer(copy);
        REQUIRE(fate.places != 0, "the answer %" PRIu64 " is not true of " COPY_FORMAT, job.done,
                COPY_ARGS(copy));
        fate_set(copy, fate);
        copies++;
    }
    /* One drop stands for all the copies that it would have become. */
    if (job.action == JOB_REMOVE && job.done > 0)
        sim.entered -= copies - 1;
    job = (struct delay_job){0};
}

bool delay_job_is_running(void) {
    return job.running != NULL;
}

void delay_job_cancel(void) {
    if (job.running != NULL)
        job_cancel(job.running);
    job = (struct delay_job){0};
}
