#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/unit/replication/sim.h"

struct sim sim;

static uint64_t random_state;

void sim_seed(uint64_t seed) {
    random_state = seed * UINT64_C(0x9e3779b97f4a7c15);
}

uint64_t random_below(uint64_t end) {
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (random_state >> 24) % end;
}

bool one_in(uint64_t count) {
    return random_below(count) == 0;
}

__attribute__((format(printf, 1, 0))) static void print(const char *format, va_list arguments) {
    fprintf(stderr, "%8.3f ", (double)sim.now_us / 1e6);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void trace(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (sim.is_traced)
        print(format, arguments);
    va_end(arguments);
}

void violation(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print(format, arguments);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

bool host_runs(const struct host *host) {
    return host->replica != NULL && host->paused_until_us <= sim.now_us;
}

/* A leader has sent its batch by now, so a failure here leaves it on the others alone. */
static int before_commit(void *context) {
    const struct host *host = context;
    if (host->fails_next_commit)
        return EROFS;
    return host->full_until_us > sim.now_us ? ENOSPC : 0;
}

/* Small slices and a short journal make every kind of catching up common. */
void host_start(struct host *host) {
    static const char *const names[CLUSTER_SIZE] = {"node0", "node1", "node2"};
    static uint64_t last_id;
    trace("%s starts", names[host->index]);
    host->hooks = (struct store_hooks){.unsynced = true,
                                       .threadless = true,
                                       .stepped = true,
                                       .reclaim_budget = 2 + random_below(8),
                                       .slice_size = (size_t)2000 << random_below(6),
                                       .before_commit = before_commit,
                                       .context = host};
    struct replica_options options = {
        .store = {.directory = host->directory, .hooks = &host->hooks},
        .node = names[host->index],
        .new_id = ++last_id,
        .journal_size = one_in(2) ? 1000 : 100000,
        .slice_size = (size_t)200 << random_below(8),
    };
    struct store_error error;
    host->replica = replica_open(&options, &error);
    if (host->replica == NULL)
        violation("%s", error.text);
    host->life++;
    host->replica_id = replica_member(host->replica)->replica;
    struct replicator_options rules = {.self = host->index,
                                       .replica = host->replica,
                                       .nonce = ++last_id,
                                       .timeout_us = TIMEOUT_US,
                                       .world = network_world(host)};
    memcpy((void *)rules.names, (const void *)names, sizeof names);
    host->node = replicator_new(&rules, sim.now_us);
}

void host_crash(struct host *host) {
    if (host->replica == NULL)
        return;
    trace("node%zu crashes", host->index);
    replica_close(host->replica);
    replicator_free(host->node);
    broker_forget(host);
    network_drop_host(host);
    host->replica = NULL;
    host->node = NULL;
    host->fails_next_commit = false;
    host->paused_until_us = 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void host_wipe(struct host *host) {
    host_crash(host);
    trace("node%zu is wiped", host->index);
    nftw(host->directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    host->replica_id = 0;
}

/* Whatever the node's role, and across its changes. */
static void compact_now_and_then(struct host *host) {
    struct store *store = replica_store(host->replica);
    if (one_in(400))
        store_compact(store);
    if (host->slow_until_us <= sim.now_us && store_step_compaction(store))
        trace("node%zu is compacting, and has done so %" PRIu64 " times", host->index,
              store_compaction(store).count);
}

void host_tick(struct host *host) {
    if (host->replica == NULL && host->down_until_us <= sim.now_us)
        host_start(host);
    if (!host_runs(host))
        return;
    replicator_set_time(host->node, sim.now_us, sim.now_us / 1000);
    compact_now_and_then(host);
    bool has_written = host->slow_until_us <= sim.now_us && (sim.is_calm || !one_in(4)) &&
                       store_step_writer(replica_store(host->replica));
    replicator_turn(host->node);
    const char *fatal = replicator_fatal_error(host->node);
    if (fatal != NULL && !host->fails_next_commit)
        violation("node%zu has failed: %s", host->index, fatal);
    if (fatal != NULL) {
        host_crash(host);
        return;
    }
    if (has_written)
        check_position(host);
    broker_tick(host);
}
