/* Jobs take turns, a step at a time. Only those that change the same queue wait for one another,
 * since each would otherwise miss a message that the other is moving, or take it twice. */
#include "server/broker/jobs/jobs.h"

#include <stdlib.h>

#include "server/broker/jobs/internal.h"

/* Deliveries wait for the same reader thread. */
enum { READING_MAX = 2 };

struct jobs *jobs_new(struct committer *committer, struct channels *channels,
                      const struct broker_clock *clock) {
    struct jobs *jobs = must_malloc(sizeof *jobs);
    *jobs = (struct jobs){.committer = committer, .channels = channels, .clock = clock};
    TAILQ_INIT(&jobs->running);
    return jobs;
}

void jobs_free(struct jobs *jobs) {
    for (struct job *first = TAILQ_FIRST(&jobs->running), *next; first != NULL; first = next) {
        next = TAILQ_NEXT(first, link);
        for (struct job *job = first, *behind; job != NULL; job = behind) {
            behind = job->behind;
            job_free(job);
        }
    }
    free(jobs);
}

/* The last of the jobs that this one must wait for, or NULL. */
static struct job *last_in_line(const struct jobs *jobs, const struct job_request *request) {
    if (request->action == JOB_BROWSE)
        return NULL;
    struct job *job;
    TAILQ_FOREACH (job, &jobs->running, link)
        if (job->request.queue == request->queue && job->request.action != JOB_BROWSE)
            break;
    while (job != NULL && job->behind != NULL)
        job = job->behind;
    return job;
}

struct job *job_start(struct jobs *jobs, const struct job_request *request) {
    struct job *job = job_new(jobs, request);
    struct job *ahead = last_in_line(jobs, request);
    if (ahead != NULL)
        ahead->behind = job;
    else
        TAILQ_INSERT_TAIL(&jobs->running, job, link);
    return job;
}

static struct job *next_to_step(const struct jobs *jobs) {
    if (jobs->reading == READING_MAX)
        return NULL;
    struct job *job;
    TAILQ_FOREACH (job, &jobs->running, link)
        if (job_can_step(job))
            return job;
    return NULL;
}

bool jobs_have_work(const struct jobs *jobs) {
    return next_to_step(jobs) != NULL;
}

void jobs_turn(struct jobs *jobs) {
    struct job *job = next_to_step(jobs);
    if (job == NULL)
        return;
    TAILQ_REMOVE(&jobs->running, job, link);
    if (job_step(job)) {
        TAILQ_INSERT_TAIL(&jobs->running, job, link);
        return;
    }
    if (job->behind != NULL)
        TAILQ_INSERT_TAIL(&jobs->running, job->behind, link);
    if (!job->is_cancelled)
        job->request.finished(job->request.context, &job->result);
    job_free(job);
    commit_note_progress(jobs->committer);
}
