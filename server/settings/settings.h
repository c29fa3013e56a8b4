/* What the operator chose, from flags, WQD_* variables, the configuration file and RabbitMQ's, in
 * that order of precedence. SIGHUP changes those whose rows say so, and only the event thread may
 * look at these. The others are constant.
 *
 * A new setting is a field here and a row in settings_table.c. */
#pragma once

#include "base/log.h"
#include "server/settings/nodes.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A port that nobody chose, and one that was turned off. Port 0 asks for a free one. */
enum { PORT_UNSET = -1, PORT_OFF = -2 };

enum login_by { LOGIN_BY_EITHER, LOGIN_BY_PASSWORD, LOGIN_BY_CERTIFICATE };

/* Which part of a client's certificate is the name of its user. */
enum certificate_user { NAMED_BY_EITHER, NAMED_BY_SUBJECT, NAMED_BY_COMMON_NAME };

enum default_queue_type { DEFAULT_CLASSIC, DEFAULT_QUORUM };

enum persist_mode {
    PERSIST_MARKED, /* A durable queue stores the messages with delivery mode 2. */
    PERSIST_ALL,    /* A durable queue stores every message. */
};

enum { SETTINGS_MAX = 96 };

enum run_nodes { RUN_ONE_NODE, RUN_THREE_NODES };

struct setting_user {
    char *name;
    char *password;
};

/* Text is NULL when unset. Sizes are in bytes. No limit is 0. */
struct settings {
    char *config;
    char **rabbitmq_confs;
    size_t rabbitmq_conf_count;
    char *data_dir;
    char *bind;
    char *amqp_bind, *http_bind, *metrics_bind, *tls_bind, *https_bind; /* Unset: `bind`. */
    int port;
    int http_port;    /* Unset: `port` + 10000, or a free one if that cannot be. */
    int metrics_port; /* Unset: no such listener, as for the next two. */
    int tls_port;
    int https_port;
    char *tls_cert;
    char *tls_key;
    char *tls_ca;
    bool tls_require_certificate;
    enum login_by login_by;
    enum certificate_user certificate_user;

    struct setting_user *users; /* Created if missing, with full access. */
    size_t user_count;
    char **vhosts; /* Created if missing. */
    size_t vhost_count;
    char *default_user; /* These three are what a new store starts with. */
    char *default_password;
    char *default_vhost;
    bool no_default_user;
    bool guest_from_anywhere;
    char *definitions; /* A file to import at start. */
    bool definitions_skip_if_unchanged;
    bool skip_unsupported;

    char *cluster; /* With `node`, it is parsed into `members`. */
    char *node;
    struct node_list members;
    char *cluster_secret_file;
    uint64_t cluster_timeout_ms;
    bool leave_cluster;
    enum run_nodes nodes;
    char *etcd; /* URLs. Unset: the nodes run their own. */
    char *etcd_program;
    char *etcd_prefix;
    char *etcd_ca;
    char *etcd_cert;
    char *etcd_key;

    enum persist_mode persist;
    enum default_queue_type default_queue_type;
    uint64_t consumer_timeout_ms;
    bool test_controls;
    enum log_level log_level;
    enum log_format log_format;

    uint32_t heartbeat_s; /* 0 proposes none. */
    uint64_t login_timeout_ms;
    uint32_t frame_max;
    uint64_t max_message_size;
    uint32_t max_header_size;
    uint32_t max_table_depth;
    uint32_t max_channels; /* For each connection; at most 65535. */
    uint32_t max_connections;
    uint32_t max_queues;
    uint32_t max_exchanges;
    uint32_t max_bindings;
    uint32_t max_consumers; /* For each channel. */
    uint32_t max_unacked;   /* For each channel. */
    uint64_t max_transaction_size;
    uint64_t memory_limit;
    uint64_t disk_reserve;
    uint64_t max_http_body;
    uint32_t max_http_connections;

    /* For `wqd run`: the command and its arguments, borrowed from argv. Otherwise NULL. */
    char **command;

    /* For SIGHUP: the command line, which is borrowed, and a hash of each row's value. */
    int argc;
    char **argv;
    uint64_t given[SETTINGS_MAX];
};

/* Fills in every default. Release with settings_free. */
void settings_init(struct settings *settings);
void settings_free(struct settings *settings);

enum { SETTINGS_PROCEED = -1, SETTINGS_CHECK = -2 };

/* Initialises `settings` from the command line, the environment and the file, and configures the
 * log. Returns SETTINGS_PROCEED, SETTINGS_CHECK for --check-config, or the status to exit with once
 * it has printed the help, the version or an error. Release with settings_free either way. */
int settings_load(struct settings *settings, int argc, char **argv);
/* Reads the same sources again, and changes what may change. Logs what it did. If they are not
 * valid it changes nothing. */
void settings_reload(struct settings *settings);
