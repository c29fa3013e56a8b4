/* What a request asks of a job. Each function sets the request's error when it fails. */
#pragma once

#include "server/api/request.h"
#include "server/broker/jobs/job.h"

/* The route's queue, or the one that holds what its exchange delays. */
bool query_subject(struct request *request, struct queue **queue);
/* `value` must outlive the filter. */
bool query_add_to_filter(struct request *request, const char *part, const char *value,
                         struct filter *filter);
/* Every parameter but `others`, which ends with NULL, must be part of a filter: a misspelt one
 * would pick everything. */
bool query_filter(struct request *request, const char *const *others, struct filter *filter);
/* Leaves `*limit` alone if there is none. */
bool query_limit(struct request *request, uint64_t *limit);
/* Only true and false are taken, as a trial that is not understood would be carried out. */
bool query_dry_run(struct request *request, bool *dry_run);
/* Leaves `*as_of` alone if there is none. It lies in the request. */
bool query_as_of(struct request *request, struct amqp_bytes *as_of);
/* The parameter `after`, which is a text from position_to_json. */
bool query_position(struct request *request, struct job_position *position);
json_t *position_to_json(const struct job_position *position);
