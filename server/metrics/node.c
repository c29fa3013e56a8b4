#include "server/metrics/node.h"

#include "server/broker/broker.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"

void node_start(struct node *node) {
    node->started_ms = clock_monotonic_ms();
    char host[HOST_NAME_MAX + 1] = "localhost";
    gethostname(host, sizeof host);
    const struct node_list *members = &node->settings->members;
    snprintf(node->name, sizeof node->name, "wqd@%s",
             node->cluster != NULL ? members->addresses[members->self].name : host);
    snprintf(node->cluster_name, sizeof node->cluster_name, "wqd@%s",
             node->cluster != NULL ? members->addresses[0].name : host);
}

uint64_t node_uptime_ms(const struct node *node) {
    return clock_monotonic_ms() - node->started_ms;
}

void counts_add(struct queue_counts *sum, const struct queue_counts *counts) {
    sum->ready += counts->ready;
    sum->unacked += counts->unacked;
    sum->delayed += counts->delayed;
    sum->parked += counts->parked;
    sum->consumers += counts->consumers;
}

void totals_add_queue(struct totals *totals, const struct queue_counts *counts,
                      const struct message_counters *counters) {
    totals->queues++;
    counts_add(&totals->counts, counts);
    totals->counters.published += counters->published;
    totals->counters.delivered += counters->delivered;
    totals->counters.delivered_no_ack += counters->delivered_no_ack;
    totals->counters.got += counters->got;
    totals->counters.got_no_ack += counters->got_no_ack;
    totals->counters.got_empty += counters->got_empty;
    totals->counters.redelivered += counters->redelivered;
    totals->counters.acked += counters->acked;
}

uint64_t oldest_age_ms(const struct broker *broker, const struct queue_counts *counts) {
    uint64_t now = broker_now(broker);
    uint64_t since = counts->oldest_enqueued_at;
    return since == 0 || since > now ? 0 : now - since;
}

static uint64_t resident_bytes(void) {
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    if (file == NULL)
        return 0;
    char *next = fgets(line, sizeof line, file) != NULL ? strchr(line, ' ') : NULL;
    fclose(file);
    if (next == NULL)
        return 0;
    /* Pages of the store's map are the kernel's cache, which it takes back at need. */
    uint64_t resident = strtoull(next, &next, 10);
    uint64_t of_files = strtoull(next, NULL, 10);
    return (resident - of_files) * (uint64_t)getpagesize();
}

static uint64_t open_files(void) {
    DIR *directory = opendir("/proc/self/fd");
    if (directory == NULL)
        return 0;
    uint64_t count = 0;
    for (const struct dirent *entry; (entry = readdir(directory)) != NULL;)
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count - 1; /* One was the directory's own. */
}

struct process_stats process_stats(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct timespec used = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (struct process_stats){
        .resident_bytes = resident_bytes(),
        .open_files = open_files(),
        .open_files_max = limit.rlim_cur,
        .cpu_seconds = (double)used.tv_sec + (double)used.tv_nsec / 1e9,
    };
}
