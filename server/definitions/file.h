/* The definitions file that the settings name. The functions here log why they fail. */
#pragma once

#include "server/auth/auth.h"

struct definitions_file;

/* Loads it wholly or not at all, into the open batch, unless it is to be skipped as unchanged.
 * `is_new` is what broker_is_new said before auth_start. NULL on failure. */
struct definitions_file *definitions_file_load(const struct settings *settings,
                                               struct broker *broker, struct auth *auth,
                                               bool is_new);
/* Call it before the broker closes. Accepts NULL. */
void definitions_file_free(struct definitions_file *file);

/* Whether it would load. Changes nothing. */
bool definitions_file_check(const struct settings *settings, struct broker *broker,
                            struct auth *auth);
