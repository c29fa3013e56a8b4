/* Plays the simulation in sim.h: a time of faults, and then a calm in which all must heal. */
#include <stdio.h>

#include "base/log.h"
#include "tests/unit/replication/sim.h"
#include "tests/unit/support/seeds.h"

enum { STORM_US = 30 * 1000 * 1000, CALM_US = 60 * 1000 * 1000, TICKS_PER_FAULT = 50 };

/* One lost disk is survived. A second must wait until there are three copies again. */
static bool may_wipe;

static uint64_t a_while(void) {
    return sim.now_us + random_below(one_in(3) ? TIMEOUT_US : 4 * TIMEOUT_US);
}

static void harm_host(struct host *host) {
    switch (random_below(8)) {
    case 0:
        host_crash(host);
        host->down_until_us = a_while();
        break;
    case 1:
        host->fails_next_commit = host->replica != NULL;
        host->down_until_us = a_while();
        break;
    case 2:
        trace("node%zu pauses", host->index);
        host->paused_until_us = a_while();
        break;
    case 3:
        trace("node%zu has a slow disk", host->index);
        host->slow_until_us = a_while();
        break;
    case 4:
        trace("node%zu has a full disk", host->index);
        host->full_until_us = a_while();
        break;
    case 5:
        if (may_wipe)
            host_wipe(host);
        may_wipe = false;
        break;
    case 6:
        trace("node%zu is cut off", host->index);
        host->no_etcd_until_us = sim.cut_until_us[(host->index + 1) % CLUSTER_SIZE] =
            sim.cut_until_us[(host->index + 2) % CLUSTER_SIZE] = a_while();
        break;
    default:
        if (host_runs(host) && replicator_may_serve(host->node) && one_in(2))
            replicator_resign(host->node, replicator_choose_successor(host->node, NO_NODE));
        else if (host_runs(host) && replicator_may_serve(host->node))
            replicator_report_damage(host->node);
    }
}

static void harm(void) {
    size_t index = one_in(3) ? sim.view.leader : random_below(CLUSTER_SIZE);
    uint64_t choice = random_below(24);
    if (choice < 3) {
        trace("the link without node%zu is cut", index);
        sim.cut_until_us[index] = a_while();
    } else if (choice < 6) {
        trace("etcd stalls");
        sim.etcd_slow_until_us = a_while();
    } else if (choice < 7) {
        for (size_t i = 0; i < CLUSTER_SIZE; i++) {
            host_crash(&sim.hosts[i]);
            sim.hosts[i].down_until_us = a_while();
        }
    } else {
        harm_host(&sim.hosts[index]);
    }
}

static void tick(void) {
    sim.now_us += TICK_US;
    network_tick();
    size_t first = random_below(CLUSTER_SIZE);
    for (size_t i = 0; i < CLUSTER_SIZE; i++)
        host_tick(&sim.hosts[(first + i) % CLUSTER_SIZE]);
}

static void heal(void) {
    trace("all is calm");
    sim.is_calm = true;
    for (size_t i = 0; i < CLUSTER_SIZE; i++)
        if (sim.hosts[i].fails_next_commit)
            host_crash(&sim.hosts[i]);
    uint64_t confirmed_before = sim.last_confirmed;
    for (uint64_t until_us = sim.now_us + CALM_US;
         sim.last_confirmed == confirmed_before || !cluster_is_whole(); tick())
        if (sim.now_us > until_us)
            violation("the cluster has not healed");
}

static void play(uint64_t seed, const char *directory, bool is_traced) {
    log_configure(is_traced ? LOG_LEVEL_DEBUG : LOG_LEVEL_ERROR + 1, LOG_FORMAT_TEXT);
    sim_seed(seed);
    sim = (struct sim){.now_us = 10 * TIMEOUT_US, .is_traced = is_traced};
    for (size_t i = 0; i < CLUSTER_SIZE; i++) {
        sim.hosts[i].index = i;
        snprintf(sim.hosts[i].directory, PATH_MAX, "%s/node%zu", directory, i);
    }
    for (uint64_t until_us = sim.now_us + STORM_US; sim.now_us < until_us; tick()) {
        may_wipe = may_wipe || cluster_is_whole();
        if (one_in(TICKS_PER_FAULT))
            harm();
    }
    heal();
    check_stores_equal();
    for (size_t i = 0; i < CLUSTER_SIZE; i++)
        host_crash(&sim.hosts[i]);
    network_free();
}

int main(int count, char **arguments) {
    (void)count;
    return seeds_play(play, arguments[0]);
}
