/* The invariants of docs/replication.md, checked against what is really in the stores. */
#include <inttypes.h>
#include <xxhash.h>

#include "storage/view_internal.h"
#include "tests/unit/replication/sim.h"

enum { HISTORY_MAX = 4096 };

static uint64_t confirmed[HISTORY_MAX];
static size_t confirmed_count;

static struct {
    struct position position;
    uint64_t digest;
} contents[HISTORY_MAX];
static size_t content_count;

static void digest_keys(void *context, struct view *view) {
    uint64_t *digest = context;
    const struct key anything = {0};
    for (struct item item = {0}; db_seek_after(&view->db, &anything, item.key, &item);)
        if (item.key.data[0] != AREA_JOURNAL)
            *digest =
                XXH3_64bits_withSeed(item.value.data, item.value.size,
                                     XXH3_64bits_withSeed(item.key.data, item.key.size, *digest));
}

static uint64_t digest_of(const struct host *host) {
    uint64_t digest = 0;
    replica_read(host->replica, digest_keys, &digest);
    return digest;
}

void check_position(struct host *host) {
    struct position position = replica_state(host->replica)->position;
    if (!position_is_whole(position)) {
        if (sim.view.set[host->index] == host->replica_id && sim.last_confirmed != 0)
            violation("G: node%zu is in the set, and is not whole", host->index);
        return;
    }
    uint64_t digest = digest_of(host);
    for (size_t i = content_count; i > 0; i--) {
        if (position_compare(contents[i - 1].position, position) != 0)
            continue;
        if (contents[i - 1].digest != digest)
            violation("D: node%zu has another content at %" PRIu32 ":%" PRIu64, host->index,
                      position.epoch, position.number);
        return;
    }
    contents[content_count].position = position;
    contents[content_count++].digest = digest;
}

struct search {
    size_t from; /* among the confirmed tasks */
    uint64_t missing;
};

static void find_tasks(void *context, struct view *view) {
    struct search *search = context;
    for (size_t i = search->from; i < confirmed_count && search->missing == 0; i++) {
        struct key key = key_id(AREA_DEFINITION, confirmed[i]);
        struct amqp_bytes value;
        if (!db_get(&view->db, &key, &value))
            search->missing = confirmed[i];
    }
}

/* The first confirmed task from that one on that its disk lacks, or 0. */
static uint64_t missing_from(const struct host *host, size_t from) {
    struct search search = {.from = from};
    struct view *view = NULL;
    if (host->replica != NULL)
        replica_read(host->replica, find_tasks, &search);
    else if ((view = view_open(host->directory, &(struct store_error){0})) != NULL)
        find_tasks(&search, view);
    else if (from < confirmed_count)
        search.missing = confirmed[from];
    view_close(view);
    return search.missing;
}

static void check_members(size_t from) {
    for (const struct host *host = sim.hosts; host < sim.hosts + CLUSTER_SIZE; host++) {
        bool is_member = host->replica_id != 0 && sim.view.set[host->index] == host->replica_id;
        uint64_t missing = is_member ? missing_from(host, from) : 0;
        if (missing != 0)
            violation("A: node%zu is in the set, and lacks task %" PRIu64, host->index, missing);
    }
}

static size_t count_listed(void) {
    return (size_t)(sim.view.set[0] != 0) + (sim.view.set[1] != 0) + (sim.view.set[2] != 0);
}

void check_confirm(uint64_t task) {
    confirmed[confirmed_count++] = sim.last_confirmed = task;
    if (count_listed() < 2)
        violation("E: task %" PRIu64 " was confirmed with one node in the set", task);
    check_members(confirmed_count - 1);
}

void check_set(void) {
    check_members(0);
}

void check_leader(const struct host *host) {
    uint64_t missing = missing_from(host, 0);
    if (missing != 0)
        violation("B: node%zu serves without task %" PRIu64, host->index, missing);
}

bool cluster_is_whole(void) {
    for (const struct host *host = sim.hosts; host < sim.hosts + CLUSTER_SIZE; host++)
        if (host->replica == NULL || sim.view.set[host->index] != host->replica_id ||
            position_compare(replica_state(host->replica)->position,
                             replica_state(sim.hosts[0].replica)->position) != 0 ||
            replicator_report(host->node).problem != NULL)
            return false;
    return true;
}

void check_stores_equal(void) {
    check_members(0);
    for (size_t i = 1; i < CLUSTER_SIZE; i++)
        if (digest_of(&sim.hosts[i]) != digest_of(&sim.hosts[0]))
            violation("node%zu and node0 differ at the end", i);
}
