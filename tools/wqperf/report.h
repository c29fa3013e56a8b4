/* What wqperf prints: progress on standard error, and the result on standard output. */
#pragma once

#include "tools/wqperf/load.h"

/* The state of things at the last line of progress. */
struct progress_report {
    uint64_t at;
    struct tally tally;
};

/* Prints a line if one is due. */
void report_progress(struct load *load, struct progress_report *last);
void report_result(const struct load *load);
