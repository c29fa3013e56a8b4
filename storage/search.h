/* Scanning for a filter's matches without reading all the other messages. */
#pragma once

#include "storage/filter.h"
#include "storage/view.h"

/* Like view_scan, but may pass over messages that cannot match. The visitor must still apply the
 * filter. It can return unfinished without a visit, having passed over many. */
void view_search(struct view *view, struct scan *scan, const struct filter *filter,
                 scan_visitor *visit, void *context);
