#include "server/standby/forwards.h"

#include <event2/event_struct.h>
#include <stdlib.h>

#include "base/memory.h"

/* A leader that hands over has last words, which may come after the news that it has. */
enum { GRACE_US = 100 * 1000 };

struct forwards {
    struct cluster *cluster;
    LIST_HEAD(, forward) list;
    uint32_t epoch; /* that it has a leader for, or 0 */
    uint64_t term;  /* counts the changes of that */
    struct event sweep;
};

void forward_cancel(struct forward *forward) {
    if (forward->all == NULL)
        return;
    LIST_REMOVE(forward, link);
    dial_cancel(forward->dial);
    forward->all = NULL;
}

static void end(struct forward *forward) {
    forward_cancel(forward);
    forward->end(forward);
}

static void on_dialled(void *context, struct stream stream, const char *failure) {
    struct forward *forward = context;
    forward->dial = NULL;
    if (failure == NULL) {
        forward->begin(forward, stream);
        return;
    }
    log_debug("cannot pass a client on to the leader: %s", failure);
    end(forward);
}

bool forwards_have_leader(const struct forwards *forwards) {
    return replicator_serving_leader(cluster_replicator(forwards->cluster)) != NO_NODE;
}

bool forward_is_current(const struct forward *forward) {
    if (forward->all == NULL)
        return false;
    forwards_review(forward->all);
    return forward->term == forward->all->term && forwards_have_leader(forward->all);
}

bool forward_start(struct forwards *forwards, struct forward *forward, enum purpose purpose) {
    if (!forwards_have_leader(forwards))
        return false;
    forwards_review(forwards);
    size_t leader = replicator_serving_leader(cluster_replicator(forwards->cluster));
    forward->all = forwards;
    forward->term = forwards->term;
    forward->dial = dial_start(cluster_dialer(forwards->cluster), leader, purpose,
                               (struct amqp_bytes){0}, on_dialled, forward);
    LIST_INSERT_HEAD(&forwards->list, forward, link);
    return true;
}

static void sweep(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct forwards *forwards = context;
    for (struct forward *next = LIST_FIRST(&forwards->list); next != NULL;) {
        struct forward *forward = next;
        next = LIST_NEXT(forward, link);
        if (forward->term != forwards->term)
            end(forward);
    }
}

void forwards_review(struct forwards *forwards) {
    const struct replicator *node = cluster_replicator(forwards->cluster);
    uint32_t epoch = replicator_is_lost(node) ? 0 : replicator_epoch(node);
    if (epoch == forwards->epoch)
        return;
    forwards->epoch = epoch;
    forwards->term++;
    if (!evtimer_pending(&forwards->sweep, NULL))
        evtimer_add(&forwards->sweep, &(struct timeval){.tv_usec = GRACE_US});
}

struct forwards *forwards_new(struct cluster *cluster) {
    struct forwards *forwards = must_malloc(sizeof *forwards);
    *forwards = (struct forwards){.cluster = cluster};
    evtimer_assign(&forwards->sweep, cluster_network(cluster)->base, sweep, forwards);
    return forwards;
}

void forwards_free(struct forwards *forwards) {
    event_del(&forwards->sweep);
    free(forwards);
}
