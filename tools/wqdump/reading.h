/* Short views of the store, whose failures are told to the user. */
#pragma once

#include "storage/view.h"

/* NULL after a complaint. */
struct view *reading_begin(const char *directory);
/* Closes the view. False after a complaint, if it met a fault. */
bool reading_end(struct view *view, const char *directory);
/* The time on the broker's clock. */
uint64_t reading_now(const struct view *view);

/* How long after `earlier` the time `later` is; 0 if a clock was set back. */
static inline uint64_t time_between(uint64_t earlier, uint64_t later) {
    return later > earlier ? later - earlier : 0;
}

/* Whether it is a queue, or an exchange that holds messages back. */
bool holds_messages(const struct definition *definition);
