#include "tools/wqctl/migrate/migrate.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/common/terminal.h"
#include "tools/wqctl/field.h"
#include "tools/wqctl/interruption.h"
#include "tools/wqctl/migrate/definitions.h"
#include "tools/wqctl/migrate/mover.h"
#include "tools/wqctl/migrate/report.h"
#include "tools/wqctl/request.h"

/* Later passes take what arrived in a queue after its turn, such as another's dead letters. */
enum { PASSES = 3, FOLLOW_PAUSE_US = 200 * 1000 };

static bool can_move(const struct backlog *backlog) {
    return backlog->obstacle == NULL && !backlog->failed;
}

static bool list_queues(const struct peer *source, struct backlogs *backlogs,
                        const json_t *copied) {
    json_t *queues = request_get(&source->call, "queues$A");
    backlogs_update(backlogs, queues, copied);
    bool listed = queues != NULL;
    json_decref(queues);
    return listed;
}

static void count_all(struct mover *mover, struct backlogs *backlogs) {
    mover->total = mover->moved;
    for (size_t i = 0; i < backlogs->count; i++) {
        struct backlog *backlog = &backlogs->items[i];
        if (can_move(backlog))
            mover_count(mover, backlog);
        mover->total += can_move(backlog) ? backlog->ready : 0;
    }
}

/* Returns whether any queue can still move. */
static bool move_each(struct mover *mover, struct backlogs *backlogs) {
    bool any = false;
    for (size_t i = 0; i < backlogs->count && !interrupted(); i++) {
        struct backlog *backlog = &backlogs->items[i];
        if (can_move(backlog) && backlog->ready > 0)
            mover_count(mover, backlog);
        if (can_move(backlog) && backlog->ready > 0)
            mover_move(mover, backlog);
        any = any || can_move(backlog);
    }
    return any;
}

static void move_all(struct mover *mover, struct backlogs *backlogs, bool follow) {
    for (unsigned pass = 0; follow || pass < PASSES; pass++) {
        uint64_t before = mover->moved;
        bool going = move_each(mover, backlogs);
        if (going && follow && mover->moved == before)
            usleep(FOLLOW_PAUSE_US);
        count_all(mover, backlogs);
        if (!going || interrupted() || (!follow && mover->moved == before))
            return;
    }
}

/* RabbitMQ's figures are a few seconds old, so they may show the deliveries of a run just killed.
 * And a quorum queue counts this run's consumer until it has worked off the last acks. */
static bool may_be_stale(const struct backlogs *backlogs) {
    for (size_t i = 0; i < backlogs->count; i++) {
        const struct backlog *backlog = &backlogs->items[i];
        if (can_move(backlog) && (backlog->consumers > 0) == (backlog->moved > 0) &&
            field_count(backlog->queue, "messages_unacknowledged") > 0)
            return true;
    }
    return false;
}

static bool list_what_remains(struct mover *mover, struct backlogs *backlogs,
                              const json_t *copied) {
    const struct peer *source = mover->source;
    for (int waited = 0; list_queues(source, backlogs, copied); waited++) {
        if (source->is_wqd || waited == STATISTICS_WAIT_S || !may_be_stale(backlogs))
            return true;
        sleep(1);
        count_all(mover, backlogs);
        mover_disconnect(mover);
    }
    return false;
}

static bool migrate_backlogs(struct peer *source, struct peer *target, const json_t *copied) {
    bool dry_run = call_has(&source->call, OPT_DRY_RUN);
    struct backlogs backlogs = {0};
    struct mover mover = {.source = source, .target = target};
    if (!list_queues(source, &backlogs, copied))
        return false;
    /* Through a data directory, AMQP would need a new user. wqd's listing is exact without it. */
    if (!dry_run || source->user != NULL)
        count_all(&mover, &backlogs);
    report_cautions(source, &backlogs);
    if (!dry_run)
        move_all(&mover, &backlogs, call_has(&source->call, OPT_FOLLOW));
    mover_disconnect(&mover);

    bool sound = dry_run || list_what_remains(&mover, &backlogs, copied);
    for (size_t i = 0; i < backlogs.count; i++)
        sound = sound && !backlogs.items[i].failed;
    bool emptied = report_counts(source, &backlogs, copied);
    backlogs_free(&backlogs);
    bool would_be_refused = json_array_size(field(copied, "skipped")) > 0 &&
                            !call_has(&source->call, OPT_SKIP_UNSUPPORTED);
    return sound && (dry_run ? !would_be_refused : emptied);
}

int run_migrate(const struct call *call) {
    const char *from = call_text(call, OPT_FROM, NULL), *to = call_text(call, OPT_TO, NULL);
    if ((from == NULL) == (to == NULL))
        return complain_of_usage("migrate takes either --from or --to");
    if (call_has(call, OPT_DRY_RUN) && call_has(call, OPT_FOLLOW))
        return complain_of_usage("give --dry-run or --follow, not both");
    signal(SIGPIPE, SIG_IGN);
    struct peer source, target = {0};
    bool opened =
        peer_open(&source, call, from, "source") && peer_open(&target, call, to, "target");
    json_t *copied = opened ? copy_definitions(&source, &target) : NULL;
    interruption_catch();
    bool complete = copied != NULL && migrate_backlogs(&source, &target, copied);
    json_decref(copied);
    peer_close(&source);
    peer_close(&target);
    return complete ? EXIT_SUCCESS : EXIT_FAILURE;
}
