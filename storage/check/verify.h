/* Checks a whole store: its pages, checksums, counts and cross-references. */
#pragma once

#include "storage/view.h"

/* What a check or a salvage has found. The callbacks run with the store open, so must not block. */
struct findings {
    /* One line for each thing that is wrong. Names in it are not escaped. */
    void (*problem)(void *context, const char *text);
    void (*progress)(void *context, const char *step, uint64_t done, uint64_t total); /* or NULL */
    void *context;

    uint64_t problems;
    uint64_t queues, messages; /* that are sound; transient ones are not counted */
};

/* Checks the records of one snapshot, and returns whether they are sound. It trusts the pages, as
 * the broker does. */
bool view_verify(struct view *view, struct findings *findings);

/* Checks the pages first, so no file can crash it. False if there is no store to check; whether it
 * is sound is in `findings`. Not for a store that this process has open. */
bool store_verify(const char *directory, struct findings *findings, struct store_error *error);
