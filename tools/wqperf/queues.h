/* The queues and the exchange of a run, managed over its control connection. */
#pragma once

#include "tools/wqperf/load.h"

/* Names and declares them, and notes their backlog. */
bool queues_prepare(struct load *load);
/* Sets `load->lost` to the messages that neither arrived nor are still queued. The workers'
 * connections are closed by now. */
void queues_count_lost(struct load *load);
/* Deletes them if the options say so, and frees their names. */
void queues_finish(struct load *load);
