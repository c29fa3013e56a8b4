/* The clock of the turns. It runs with the steady one, and never back, even over a restart. */
#include "server/broker/backlog/groups/state.h"

uint64_t groups_now(const struct groups *groups) {
    return groups_clock(groups)->steady * NS_PER_MS + groups->clock_offset;
}

uint64_t groups_horizon(struct groups *groups) {
    uint64_t now = groups_now(groups);
    groups->horizon = max_u64(groups->horizon, now - min_u64(groups->rate.interval, now));
    return groups->horizon;
}

uint64_t groups_new_stamp(struct groups *groups) {
    groups_horizon(groups);
    return ++groups->horizon;
}

uint64_t groups_stamp_after(struct groups *groups, uint64_t stamp) {
    if (groups->rate.interval == 0)
        return groups_new_stamp(groups);
    return max_u64(rate_next_stamp(groups->rate, stamp, groups_now(groups)), groups->stamp_min);
}

/* The stamps so far may be those of arrivals, or of another rate. The horizon passes them all,
 * which gives each group one delivery at once. */
void groups_set_rate(struct groups *groups, struct rate rate) {
    uint64_t now = groups_now(groups);
    groups->rate = rate;
    groups->horizon = max_u64(max_u64(groups->horizon, groups->stamp_min), now);
    /* Room for the new stamps of that interval. */
    groups->stamp_min = groups->horizon + 1000 * NS_PER_MS;
    groups->clock_offset += groups->stamp_min - now;
}

void groups_wake_at(struct groups *groups, uint64_t stamp) {
    struct broker_clock *clock = groups_clock(groups);
    uint64_t wait = time_until(stamp + groups->rate.interval, groups_now(groups));
    timer_fire_by(&clock->steady_timers, &groups->timer,
                  clock->steady + max_u64((wait + NS_PER_MS - 1) / NS_PER_MS, 1));
}
