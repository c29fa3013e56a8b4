#include "server/api/sampling/trends.h"

enum { MARK_PERIOD_MS = 30 * 1000 };

/* Ready messages at two moments, a period apart, and at the last sample. */
struct marks {
    uint64_t older, newer, last;
    uint64_t newer_at;
};

struct past {
    struct record record;
    struct marks ready;
    uint64_t dropped, dropped_at;
};

/* Samples pause while nothing moves, so the last one holds for all the time since. */
static struct marks marks_at(struct marks marks, uint64_t now) {
    if (now < marks.newer_at + MARK_PERIOD_MS)
        return marks;
    bool paused = now >= marks.newer_at + (uint64_t)2 * MARK_PERIOD_MS;
    return (struct marks){paused ? marks.last : marks.newer, marks.last, marks.last, now};
}

void trends_sample(struct trends *trends, struct queue_state state, uint64_t now) {
    if (state.ready == 0 && state.dropped == 0)
        return;
    struct past *past = records_find(&trends->records, state.id);
    if (past == NULL) {
        past = records_add(&trends->records, state.id, sizeof *past);
        past->ready.last = trends->has_past ? 0 : state.ready;
    }
    past->record.kept = true;
    past->ready = marks_at(past->ready, now);
    past->ready.last = state.ready;
    if (state.dropped > past->dropped)
        past->dropped_at = now;
    past->dropped = state.dropped;
}

bool trends_end_round(struct trends *trends, size_t count) {
    trends->has_past = true;
    return records_sweep(&trends->records, count);
}

struct trend trends_find(const struct trends *trends, struct queue_state state, uint64_t now) {
    const struct past *past = records_find(&trends->records, state.id);
    if (past == NULL)
        return (struct trend){trends->has_past ? state.ready : 0, state.dropped > 0 ? now : 0};
    struct marks ready = marks_at(past->ready, now);
    bool grows = state.ready > ready.older && state.ready >= ready.newer;
    return (struct trend){grows ? state.ready - ready.older : 0,
                          state.dropped > past->dropped ? now : past->dropped_at};
}

void trends_free(struct trends *trends) {
    records_free(&trends->records);
}
