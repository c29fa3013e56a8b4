/* Reading the settings again, for SIGHUP. */
#pragma once

#include "server/settings/settings.h"

/* Notes what each setting was given as, before the server puts its ports and paths in. */
void settings_note_given(struct settings *settings);
/* Replaces those of `settings` that may change while it runs, with their values in `fresh`. These
 * own no memory. Logs each change, and each that needs a restart. */
void settings_take_changes(struct settings *settings, const struct settings *fresh);
