#include "tools/wqperf/report.h"

#include <inttypes.h>

#include "base/memory.h"
#include "tools/common/grid.h"
#include "tools/common/text.h"

static const struct {
    const char *name;
    double percent;
} percentiles[] = {{"min", 0},  {"p50", 50},    {"p75", 75}, {"p95", 95},
                   {"p99", 99}, {"p999", 99.9}, {"max", 100}};

struct count_row {
    const char *name;
    uint64_t total;
    const uint64_t *measured; /* for a rate; NULL if it has none */
    bool applies;
};

struct latency_row {
    const char *name;
    const struct latencies *latencies;
};

struct result {
    struct count_row counts[9];
    struct latency_row latencies[2];
    uint64_t measured_us;
};

static uint64_t rate_of(uint64_t count, uint64_t microseconds) {
    return microseconds > 0 ? (uint64_t)((double)count * MICROSECONDS / (double)microseconds) : 0;
}

static double milliseconds_at(const struct latencies *latencies, double percent) {
    return (double)latencies_percentile(latencies, percent) / 1000;
}

static void print_rate(const char *name, uint64_t count, uint64_t microseconds) {
    char text[TEXT_SHORT_SIZE];
    fprintf(stderr, "  %s %9s/s", name, format_count(rate_of(count, microseconds), text));
}

void report_progress(struct load *load, struct progress_report *last) {
    const struct options *options = load->options;
    uint64_t passed = load->now - last->at;
    if (options->interval_seconds == 0 || passed < options->interval_seconds * MICROSECONDS)
        return;
    fprintf(stderr, "%4" PRIu64 "s", (load->now - load->started_at) / MICROSECONDS);
    if (options->producers > 0)
        print_rate("sent", load->tally.sent - last->tally.sent, passed);
    if (options->producers > 0 && options->confirm_window > 0)
        print_rate("confirmed", load->tally.confirmed - last->tally.confirmed, passed);
    if (options->consumers > 0)
        print_rate("received", load->tally.received - last->tally.received, passed);
    if (load->recent_delivery.count > 0)
        fprintf(stderr, "  p50 %.3f ms  p99 %.3f ms", milliseconds_at(&load->recent_delivery, 50),
                milliseconds_at(&load->recent_delivery, 99));
    fputs(load->blocked ? "  blocked\n" : "\n", stderr);
    memset(&load->recent_delivery, 0, sizeof load->recent_delivery);
    *last = (struct progress_report){load->now, load->tally};
}

static void print_as_json(const struct result *result) {
    json_t *object = json_pack("{sf}", "seconds", (double)result->measured_us / MICROSECONDS);
    json_t *rates = json_object();
    json_t *latencies = json_object();
    for (size_t i = 0; i < ARRAY_COUNT(result->counts); i++) {
        const struct count_row *row = &result->counts[i];
        json_object_set_new(object, row->name, json_integer((json_int_t)row->total));
        if (row->measured != NULL)
            json_object_set_new(
                rates, row->name,
                json_integer((json_int_t)rate_of(*row->measured, result->measured_us)));
    }
    for (size_t i = 0; i < ARRAY_COUNT(result->latencies); i++) {
        const struct latency_row *row = &result->latencies[i];
        json_t *figures = row->latencies->count > 0 ? json_object() : json_null();
        for (size_t j = 0; row->latencies->count > 0 && j < ARRAY_COUNT(percentiles); j++)
            json_object_set_new(figures, percentiles[j].name,
                                json_real(milliseconds_at(row->latencies, percentiles[j].percent)));
        json_object_set_new(latencies, row->name, figures);
    }
    json_object_set_new(object, "per_second", rates);
    json_object_set_new(object, "latency_ms", latencies);
    print_json(stdout, object, JSON_COMPACT | JSON_REAL_PRECISION(10));
    json_decref(object);
}

static void print_counts(const struct result *result) {
    static const struct grid_column columns[] = {{.heading = "MESSAGES"},
                                                 {"TOTAL", .right_aligned = true},
                                                 {"PER SECOND", .right_aligned = true}};
    struct grid *grid = grid_new(stdout, columns, ARRAY_COUNT(columns));
    for (size_t i = 0; i < ARRAY_COUNT(result->counts); i++) {
        const struct count_row *row = &result->counts[i];
        if (!row->applies && row->total == 0)
            continue;
        grid_text(grid, row->name);
        grid_count(grid, row->total);
        grid_colour(grid, row->measured == NULL && row->total > 0 ? COLOUR_RED : COLOUR_NONE);
        if (row->measured != NULL)
            grid_count(grid, rate_of(*row->measured, result->measured_us));
        else
            grid_text(grid, "");
    }
    grid_finish(grid);
}

static void print_latencies(const struct result *result) {
    struct grid_column columns[1 + ARRAY_COUNT(percentiles)] = {{.heading = "MILLISECONDS"}};
    for (size_t i = 0; i < ARRAY_COUNT(percentiles); i++)
        columns[1 + i] = (struct grid_column){percentiles[i].name, .right_aligned = true};
    putchar('\n');
    struct grid *grid = grid_new(stdout, columns, ARRAY_COUNT(columns));
    for (size_t i = 0; i < ARRAY_COUNT(result->latencies); i++) {
        const struct latency_row *row = &result->latencies[i];
        if (row->latencies->count == 0)
            continue;
        grid_text(grid, row->name);
        for (size_t j = 0; j < ARRAY_COUNT(percentiles); j++)
            grid_format(grid, "%.3f", milliseconds_at(row->latencies, percentiles[j].percent));
    }
    grid_finish(grid);
}

void report_result(const struct load *load) {
    const struct options *options = load->options;
    const struct tally *tally = &load->tally;
    bool delayed = options->delay_max_ms > 0;
    struct result result = {
        .counts =
            {
                {"sent", tally->sent, &load->measured.sent, options->producers > 0},
                {"confirmed", tally->confirmed, &load->measured.confirmed, false},
                {"received", tally->received, &load->measured.received, options->consumers > 0},
                {"nacked", tally->nacked, NULL, false},
                {"returned", tally->returned, NULL, false},
                {"duplicates", tally->duplicates, NULL, false},
                {"early", tally->early, NULL, delayed},
                {"lost", load->lost, NULL, true},
                {"damaged", tally->damaged, NULL, options->consumers > 0},
            },
        .latencies = {{delayed ? "lateness" : "delivery", &load->delivery},
                      {"confirm", &load->confirm}},
        .measured_us = load->measured_us,
    };
    if (options->json) {
        print_as_json(&result);
        return;
    }
    print_counts(&result);
    if (load->delivery.count > 0 || load->confirm.count > 0)
        print_latencies(&result);
}
