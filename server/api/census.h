/* The sums over the vhosts that a request covers, taken by its walk. */
#pragma once

#include "server/api/request.h"

/* Is given the sums of one vhost. */
typedef void census_visitor(struct request *request, struct vhost *vhost,
                            const struct totals *totals);

/* Sets `request->walk`. */
void census_start(struct request *request, census_visitor *visit);
