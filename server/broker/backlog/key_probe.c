#include "server/broker/backlog/key_probe.h"

#include <stdlib.h>
#include <sys/resource.h>

#include "server/broker/backlog/internal.h"

/* The keys of a queue this short take a few pages, which its own commits keep in the cache. */
enum { WARM_KEYS_MAX = 4096 };
/* A probe costs a trip to the reader thread. So once this many in a row have found their pages in
 * memory, a number of lookups go without one after each that does the same. */
enum { WARM_RUN = 1024, SKIPS = 128 };

struct key_probe {
    struct backlog_read base; /* with a backlog only for an entry */
    struct backlogs *backlogs;
    struct key_probe **running; /* or NULL */
    struct entry *entry;        /* or NULL */
    bool was_warm;
};

bool backlog_keys_may_be_cold(const struct backlog *backlog) {
    uint64_t count = backlog->ready.count + backlog->unacked.count;
    const struct subqueue *others[] = {backlog->delayed, backlog->waiting, backlog->parked};
    for (size_t i = 0; i < ARRAY_COUNT(others); i++)
        count += others[i] != NULL ? others[i]->queued.count : 0;
    return backlog->settings.deduplication_window_ms > 0 || count > WARM_KEYS_MAX;
}

void backlog_list_key(const struct backlog *backlog, struct key_hash key, struct key_list *keys) {
    keys->items = array_grow(keys->items, keys->count, &keys->capacity, sizeof *keys->items);
    keys->items[keys->count++] = (struct listed_key){backlog->id, !backlog->stored, key};
}

static long disk_faults(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_majflt;
}

static void run_probe(struct store_read *job, struct view *view) {
    struct key_probe *probe = CONTAINER_OF(job, struct key_probe, base.read.job);
    long faults = disk_faults();
    key_list_touch(&probe->base.read.keys, view);
    probe->was_warm = disk_faults() == faults;
}

static struct key_probe *probe_new(struct backlogs *backlogs, struct key_list keys) {
    if (keys.count == 0 || backlogs->probes_to_skip > 0) {
        backlogs->probes_to_skip -= keys.count > 0;
        free(keys.items);
        return NULL;
    }
    struct key_probe *probe = must_malloc(sizeof *probe);
    *probe =
        (struct key_probe){.base.read = {.job.run = run_probe, .keys = keys}, .backlogs = backlogs};
    return probe;
}

static void note_warmth(const struct key_probe *probe) {
    struct backlogs *backlogs = probe->backlogs;
    backlogs->warm_probes = probe->was_warm ? backlogs->warm_probes + 1 : 0;
    backlogs->probes_to_skip = backlogs->warm_probes >= WARM_RUN ? SKIPS : 0;
}

static void finish_probe(struct read *read) {
    const struct key_probe *probe = CONTAINER_OF(read, struct key_probe, base.read);
    note_warmth(probe);
    if (probe->running != NULL)
        *probe->running = NULL;
}

bool key_probe_start(struct backlogs *backlogs, struct key_list keys, struct key_probe **running) {
    struct key_probe *probe = probe_new(backlogs, keys);
    if (probe == NULL)
        return false;
    probe->base.read.done = finish_probe;
    probe->running = running;
    *running = probe;
    read_start(backlogs->committer, &probe->base.read);
    return true;
}

static void finish_probe_for_entry(struct backlog_read *base) {
    const struct key_probe *probe = CONTAINER_OF(base, struct key_probe, base);
    note_warmth(probe);
    entry_set(probe->entry, ENTRY_FETCHING, false);
    if (entry_is(probe->entry, ENTRY_ABANDONED))
        entry_free(probe->entry);
}

bool key_probe_start_for(struct entry *entry, struct key_list keys) {
    struct key_probe *probe = probe_new(entry->subqueue->backlog->all, keys);
    entry_set(entry, ENTRY_PROBED, true);
    if (probe == NULL)
        return false;
    entry_set(entry, ENTRY_FETCHING, true);
    probe->entry = entry;
    probe->base.backlog = entry->subqueue->backlog;
    probe->base.done = finish_probe_for_entry;
    backlog_start_read(&probe->base);
    return true;
}

void key_probe_abandon(struct key_probe *probe) {
    *probe->running = NULL;
    probe->running = NULL;
}
