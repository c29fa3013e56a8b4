#include "server/api/census.h"

#include "server/api/principal.h"

struct census {
    struct request *request;
    census_visitor *visit;
    struct totals totals;
};

static void enter_vhost(void *context, struct vhost *vhost) {
    (void)vhost;
    struct census *census = context;
    census->totals = (struct totals){0};
}

static void count_queue(void *context, struct queue *queue) {
    struct census *census = context;
    struct queue_counts counts = queue_counts(queue);
    totals_add_queue(&census->totals, &counts, queue_counters(queue));
}

static void count_exchange(void *context, struct exchange *exchange) {
    struct census *census = context;
    census->totals.exchanges++;
    census->totals.counts.delayed += exchange_describe(exchange).delayed;
}

static void leave_vhost(void *context, struct vhost *vhost) {
    struct census *census = context;
    census->visit(census->request, vhost, &census->totals);
}

void census_start(struct request *request, census_visitor *visit) {
    struct census *census = pool_keep(&request->pool, must_malloc(sizeof *census));
    *census = (struct census){request, .visit = visit};
    principal_start_walk(request, (struct walk_plan){enter_vhost, count_queue, count_exchange,
                                                     .leave = leave_vhost, .context = census});
}
