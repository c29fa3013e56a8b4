/* Every setting, described once. Flags, variables, the file and --help all read this table. */
#pragma once

#include "server/settings/settings.h"

enum setting_type {
    SETTING_PATH,           /* char * */
    SETTING_TEXT,           /* char * */
    SETTING_ADDRESS,        /* char * */
    SETTING_NAME,           /* char * */
    SETTING_PASSWORD,       /* char * */
    SETTING_SWITCH,         /* bool */
    SETTING_CHOICE,         /* An enum, in the order of the words in `argument`. */
    SETTING_PORT,           /* int */
    SETTING_COUNT,          /* uint32_t */
    SETTING_SIZE,           /* uint32_t or uint64_t, in bytes */
    SETTING_SECONDS,        /* uint32_t */
    SETTING_DURATION,       /* uint64_t, in milliseconds */
    SETTING_USERS,          /* Repeatable. */
    SETTING_VHOSTS,         /* Repeatable. */
    SETTING_RABBITMQ_CONFS, /* Repeatable. */
};

struct setting {
    const char *flag; /* "http-port", which is also http_port and WQD_HTTP_PORT. */
    enum setting_type type;
    size_t offset; /* Of its field in struct settings. */
    size_t width;
    const char *argument; /* How --help shows the value. */
    const char *help;
    const char *initial;   /* The default, as a user would write it. */
    const char *under_run; /* Replaces the default under `wqd run`. */
    uint64_t least;
    uint64_t most;       /* 0 for whatever the field holds. */
    bool reloads;        /* SIGHUP can change it. Only for a number or a choice. */
    const char *heading; /* Starts a part of --help. */
};

/* Ends with a NULL flag. */
extern const struct setting setting_table[];

/* Ignores letter case, and takes '_' for '-'. NULL if there is no such setting. */
const struct setting *setting_find(const char *name);

void settings_print_help(void);
