#include "server/http/figures.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "server/broker/declare.h"
#include "server/session/sessions.h"

/* With the subject, it makes the key of a series. */
enum series_kind { DEPTHS, MESSAGES, ROUTING, TRAFFIC, CHURN, SERIES_KINDS_MAX = 8 };

static void add_queue_totals(void *context, struct queue *queue) {
    struct totals *totals = context;
    struct queue_counts counts = queue_counts(queue);
    totals->queues++;
    totals->counts.ready += counts.ready;
    totals->counts.unacked += counts.unacked;
    totals->counts.delayed += counts.delayed;
    totals->counts.parked += counts.parked;
    totals->counts.consumers += counts.consumers;

    const struct message_counters *counters = queue_counters(queue);
    totals->counters.published += counters->published;
    totals->counters.delivered += counters->delivered;
    totals->counters.delivered_no_ack += counters->delivered_no_ack;
    totals->counters.got += counters->got;
    totals->counters.got_no_ack += counters->got_no_ack;
    totals->counters.got_empty += counters->got_empty;
    totals->counters.redelivered += counters->redelivered;
    totals->counters.acked += counters->acked;
}

void add_vhost_totals(void *context, struct vhost *vhost) {
    vhost_each_queue(vhost, add_queue_totals, context);
}

uint64_t subject_named(struct amqp_bytes vhost, struct amqp_bytes name) {
    return key_hash_of(vhost).low ^ key_hash_of(name).high;
}

uint64_t uptime_ms(const struct request *request) {
    return clock_monotonic_ms() - request->http->started_ms;
}

uint64_t oldest_age_ms(const struct request *request, const struct queue_counts *counts) {
    uint64_t now = broker_now(request->broker);
    uint64_t since = counts->oldest_enqueued_at;
    return since == 0 || since > now ? 0 : now - since;
}

static void put_series(struct request *request, uint64_t subject, enum series_kind kind,
                       const struct figure *figures, size_t count, json_t *object) {
    struct series series = {.key = subject * SERIES_KINDS_MAX + kind,
                            .levels = kind == DEPTHS,
                            .age_ms = uptime_ms(request),
                            .now_ms = clock_monotonic_ms()};
    rates_put(request->http->rates, &series, figures, count, object);
}

static json_t *new_member(json_t *object, const char *key) {
    json_t *member = json_object();
    json_object_set_new_nocheck(object, key, member);
    return member;
}

void put_depths(struct request *request, uint64_t subject, const struct queue_counts *counts,
                json_t *object) {
    const struct figure figures[] = {
        {"messages", counts->ready + counts->unacked},
        {"messages_ready", counts->ready},
        {"messages_unacknowledged", counts->unacked},
    };
    put_series(request, subject, DEPTHS, figures, ARRAY_COUNT(figures), object);
    set_count(object, "messages_delayed", counts->delayed);
    set_count(object, "messages_parked", counts->parked);
}

void put_message_stats(struct request *request, uint64_t subject,
                       const struct message_counters *counters, json_t *object) {
    const struct figure figures[] = {
        {"publish", counters->published},
        {"confirm", counters->confirmed},
        {"return_unroutable", counters->returned},
        {"drop_unroutable", counters->dropped_unroutable},
        {"deliver", counters->delivered},
        {"deliver_no_ack", counters->delivered_no_ack},
        {"get", counters->got},
        {"get_no_ack", counters->got_no_ack},
        {"get_empty", counters->got_empty},
        {"deliver_get",
         counters->delivered + counters->delivered_no_ack + counters->got + counters->got_no_ack},
        {"redeliver", counters->redelivered},
        {"ack", counters->acked},
    };
    put_series(request, subject, MESSAGES, figures, ARRAY_COUNT(figures),
               new_member(object, "message_stats"));
}

void put_routing_stats(struct request *request, uint64_t subject, uint64_t in, uint64_t out,
                       json_t *object) {
    const struct figure figures[] = {{"publish_in", in}, {"publish_out", out}};
    put_series(request, subject, ROUTING, figures, ARRAY_COUNT(figures),
               new_member(object, "message_stats"));
}

void put_traffic(struct request *request, uint64_t subject, uint64_t received, uint64_t sent,
                 json_t *object) {
    const struct figure figures[] = {{"recv_oct", received}, {"send_oct", sent}};
    put_series(request, subject, TRAFFIC, figures, ARRAY_COUNT(figures), object);
}

void put_churn(struct request *request, json_t *object) {
    const struct session_totals *totals = sessions_totals(request->http->options.sessions);
    const struct figure figures[] = {
        {"connection_created", totals->connections_opened},
        {"connection_closed", totals->connections_opened - totals->connections},
        {"channel_created", totals->channels_opened},
        {"channel_closed", totals->channels_opened - totals->channels},
    };
    put_series(request, 0, CHURN, figures, ARRAY_COUNT(figures), object);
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

struct process_figures process_figures(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct timespec used = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (struct process_figures){
        .resident_bytes = resident_bytes(),
        .open_files = open_files(),
        .open_files_max = limit.rlim_cur,
        .cpu_seconds = (double)used.tv_sec + (double)used.tv_nsec / 1e9,
    };
}
