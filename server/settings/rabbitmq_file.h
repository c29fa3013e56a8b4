/* The syntax of rabbitmq.conf: lines of `key = value`, with `include` and $(VARIABLE). */
#pragma once

#include "server/settings/setting_values.h"

struct rabbitmq_line {
    char *key, *value;
    char *place; /* "FILE:LINE" */
    bool used;   /* for the caller */
};

/* Starts zeroed. It has each key once, with the value that was read last. */
struct rabbitmq_lines {
    struct rabbitmq_line *items;
    size_t count, capacity;
};

/* Adds a file, or the *.conf files of a folder in the order of their names. */
bool rabbitmq_lines_read(struct rabbitmq_lines *lines, const char *path,
                         struct setting_error *error);
/* NULL if the key is not set. */
struct rabbitmq_line *rabbitmq_lines_find(const struct rabbitmq_lines *lines, const char *key);
void rabbitmq_lines_free(struct rabbitmq_lines *lines);
