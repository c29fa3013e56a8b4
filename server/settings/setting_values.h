/* A setting's value, from the text that a user wrote to its field in struct settings. */
#pragma once

#include "server/settings/settings_table.h"

/* Never holds a password. */
struct setting_error {
    char text[1024];
};

/* Records the cause and returns false. */
bool setting_fail(struct setting_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Replaces the value, or adds to it if the setting is repeatable. */
bool setting_parse(const struct setting *setting, struct settings *settings, const char *text,
                   struct setting_error *error);

/* Frees what the field owns, and leaves it unset. */
void setting_clear(const struct setting *setting, struct settings *settings);

bool setting_is_repeatable(const struct setting *setting);
