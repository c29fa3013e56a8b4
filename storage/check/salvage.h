/* Rebuilds a damaged store. */
#pragma once

#include "storage/check/verify.h"

/* Copies every readable definition and persistent message into a sound, synced store in
 * `new_directory`, which must be new or empty. `findings` learns what was left behind, and counts
 * what was not. False if no store was made. */
bool store_salvage(const char *directory, const char *new_directory, struct findings *findings,
                   struct store_error *error);
