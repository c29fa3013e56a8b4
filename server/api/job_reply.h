/* What a job that changes messages has done, as the body of a reply. */
#pragma once

#include "protocol/json.h"
#include "server/broker/jobs/job.h"

/* Adds the counts, destinations, holders and warnings to `reply`. */
void job_result_to_json(const struct job_result *result, json_t *reply);
/* Adds a sentence to the reply's "warnings", which a tool shows as it is. */
void reply_add_warning(json_t *reply, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
