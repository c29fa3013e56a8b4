#include "server/broker/backlog/key_probe.h"

#include <sys/resource.h>

#include "server/broker/backlog/internal.h"

/* The keys of a queue this short take a few pages, which its own commits keep in the cache. */
enum { WARM_KEYS_MAX = 4096 };
/* A probe costs a trip to the reader thread. So while probes find their pages in memory, ever more
 * lookups go without one: a quarter of the run of such probes, which keeps faults here rare. */
enum { WARM_PROBES_PER_SKIP = 4, SKIPS_MAX = 128 };

struct key_probe {
    struct read read;
    struct backlogs *backlogs;
    struct key_probe **running; /* NULL once it is abandoned */
    struct key_hash key;
    bool was_warm;
    size_t count;
    struct {
        uint64_t id;
        bool spilled;
    } owners[];
};

bool backlog_keys_may_be_cold(const struct backlog *backlog) {
    return backlog->settings.deduplication_window_ms > 0 || backlog->ready.count > WARM_KEYS_MAX;
}

static long disk_faults(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_majflt;
}

static void run_probe(struct store_read *job, struct view *view) {
    struct key_probe *probe = CONTAINER_OF(job, struct key_probe, read.job);
    struct key_record record;
    long faults = disk_faults();
    for (size_t i = 0; i < probe->count; i++)
        view_find_key(view, probe->owners[i].id, probe->owners[i].spilled, probe->key, &record);
    probe->was_warm = disk_faults() == faults;
}

static void finish_probe(struct read *read) {
    const struct key_probe *probe = CONTAINER_OF(read, struct key_probe, read);
    struct backlogs *backlogs = probe->backlogs;
    backlogs->warm_probes = probe->was_warm ? backlogs->warm_probes + 1 : 0;
    backlogs->probes_to_skip = min_u64(backlogs->warm_probes / WARM_PROBES_PER_SKIP, SKIPS_MAX);
    if (probe->running != NULL)
        *probe->running = NULL;
}

struct key_probe *key_probe_new(struct backlogs *backlogs, struct key_hash key, size_t count) {
    if (backlogs->probes_to_skip > 0) {
        backlogs->probes_to_skip--;
        return NULL;
    }
    struct key_probe *probe = must_malloc(sizeof *probe + count * sizeof *probe->owners);
    *probe = (struct key_probe){
        .read = {.job.run = run_probe, .done = finish_probe}, .backlogs = backlogs, .key = key};
    return probe;
}

void key_probe_add(struct key_probe *probe, const struct backlog *backlog) {
    probe->owners[probe->count].id = backlog->id;
    probe->owners[probe->count++].spilled = !backlog->stored;
}

void key_probe_start(struct key_probe *probe, struct key_probe **running) {
    probe->running = running;
    *running = probe;
    read_start(probe->backlogs->committer, &probe->read);
}

void key_probe_abandon(struct key_probe *probe) {
    *probe->running = NULL;
    probe->running = NULL;
}
