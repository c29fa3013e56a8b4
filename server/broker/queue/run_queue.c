/* Which queues have work to do, and how much of it a turn allows. */
#include <stdlib.h>

#include "server/broker/queue/internal.h"

enum { WORK_PER_TURN = 1000, WORK_PER_COPY = 2 };

static void move_to(struct queue *queue, struct run_queue *run_queue) {
    if (queue->run_queue == run_queue)
        return;
    if (queue->run_queue != NULL)
        TAILQ_REMOVE(queue->run_queue, queue, run_link);
    queue->run_queue = run_queue;
    if (run_queue != NULL)
        TAILQ_INSERT_TAIL(run_queue, queue, run_link);
}

void queue_wake(struct queue *queue) {
    if (queue->identity != NULL)
        move_to(queue, &queue->all->runnable);
}

void queue_unschedule(struct queue *queue) {
    move_to(queue, NULL);
}

static void wake_all(struct run_queue *run_queue) {
    while (!TAILQ_EMPTY(run_queue))
        queue_wake(TAILQ_FIRST(run_queue));
}

bool queue_may_step(struct queue *queue) {
    struct queues *all = queue->all;
    if (all->work_budget == 0) {
        move_to(queue, &all->yielded);
        return false;
    }
    if (!commit_is_lighter_than(all->committer, BATCH_LIMIT + BATCH_LIMIT / 2)) {
        move_to(queue, &all->throttled);
        return false;
    }
    all->work_budget--;
    return true;
}

bool queue_may_route(struct queue *queue) {
    if (disk_admits_copies(queue->all->committer))
        return queue_may_step(queue);
    move_to(queue, &queue->all->throttled);
    return false;
}

void queues_credit_work(struct queues *queues, size_t copies) {
    queues->work_budget += WORK_PER_COPY * copies;
}

static void on_seal(struct commit_participant *participant, struct pending_batch *sealed) {
    (void)sealed;
    wake_all(&CONTAINER_OF(participant, struct queues, participant)->throttled);
}

static void on_committed(struct commit_participant *participant, const struct pending_batch *done) {
    (void)done;
    wake_all(&CONTAINER_OF(participant, struct queues, participant)->throttled);
}

struct queues *queues_new(struct committer *committer, struct backlogs *backlogs,
                          const struct broker_options *options, struct broker_clock *clock) {
    struct queues *queues = must_malloc(sizeof *queues);
    *queues = (struct queues){
        .committer = committer,
        .backlogs = backlogs,
        .options = options,
        .clock = clock,
        .participant = {.seal = on_seal, .committed = on_committed},
        .work_budget = WORK_PER_TURN,
    };
    TAILQ_INIT(&queues->runnable);
    TAILQ_INIT(&queues->yielded);
    TAILQ_INIT(&queues->throttled);
    commit_register(committer, &queues->participant);
    return queues;
}

void queues_free(struct queues *queues) {
    free(queues->due_targets.items);
    free(queues);
}

void queues_set_router(struct queues *queues, const struct router *router) {
    queues->router = router;
}

void queues_begin_turn(struct queues *queues) {
    queues->work_budget = WORK_PER_TURN;
    if (!TAILQ_EMPTY(&queues->yielded))
        commit_note_progress(queues->committer);
    wake_all(&queues->yielded);
}

bool queues_have_work(const struct queues *queues) {
    return !TAILQ_EMPTY(&queues->runnable) || !TAILQ_EMPTY(&queues->yielded);
}

bool queues_are_throttled(const struct queues *queues) {
    return !TAILQ_EMPTY(&queues->throttled) ||
           !commit_has_batch(queues->committer, queues->paced_batch);
}

void queues_stop(struct queues *queues) {
    queues->is_stopping = true;
}

void queues_set_draining(struct queues *queues, bool is_draining) {
    queues->is_draining = is_draining;
}

bool queues_are_draining(const struct queues *queues) {
    return queues->is_draining;
}

void queues_report(const struct queues *queues, struct broker_stats *stats) {
    memcpy(stats->dead_lettered, queues->dead_lettered, sizeof stats->dead_lettered);
    stats->drops = queues->drops;
    stats->messages.throttled = queues->throttled_deliveries;
    stats->duplicates = queues->drops.dropped[DROP_DUPLICATE];
    stats->messages.dropped_unroutable += queues->drops.dropped[DROP_UNROUTABLE];
}
