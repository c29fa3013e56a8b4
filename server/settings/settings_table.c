#include "server/settings/settings_table.h"

#include <assert.h>
#include <ctype.h>
#include <stdio.h>

#define FIELD(name) offsetof(struct settings, name), sizeof((struct settings){0}.name)

/* Rows name only the columns that they use. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

const struct setting setting_table[] = {
    {"config", SETTING_PATH, FIELD(config), "FILE", "Read settings from this file",
     .heading = "Storage options"},
    {"rabbitmq-conf", SETTING_RABBITMQ_CONFS, FIELD(rabbitmq_conf_count), "FILE",
     "Start from this rabbitmq.conf or conf.d folder; repeatable"},
    {"data-dir", SETTING_PATH, FIELD(data_dir), "DIR", "Where the store is; created if missing",
     .initial = "wqd-data"},
    {"persist", SETTING_CHOICE, FIELD(persist), "marked|all",
     "Which messages of a durable queue are stored", .initial = "marked"},
    {"default-queue-type", SETTING_CHOICE, FIELD(default_queue_type), "classic|quorum",
     "That of a new vhost which names none", .initial = "classic"},
    {"definitions", SETTING_PATH, FIELD(definitions), "FILE",
     "Import this definitions file at start"},
    {"definitions-skip-if-unchanged", SETTING_SWITCH, FIELD(definitions_skip_if_unchanged), NULL,
     "Import it only when its content has changed"},
    {"skip-unsupported", SETTING_SWITCH, FIELD(skip_unsupported), NULL,
     "Import it without what wqd lacks, such as streams"},
    {"memory-limit", SETTING_SIZE, FIELD(memory_limit), "SIZE", "Memory budget for messages",
     .initial = "512MiB", .least = 1 << 20, .reloads = true},
    {"disk-reserve", SETTING_SIZE, FIELD(disk_reserve), "SIZE",
     "Disk space held back for acks and deletes", .initial = "50MB", .under_run = "4MiB",
     .least = 1},

    {"bind", SETTING_ADDRESS, FIELD(bind), "ADDRESS", "Address to listen on; 0.0.0.0 or :: for all",
     .initial = "127.0.0.1", .heading = "Network options"},
    {"port", SETTING_PORT, FIELD(port), "PORT", "AMQP port; 0 picks a free one, and off none",
     .initial = "5672", .under_run = "0"},
    {"http-port", SETTING_PORT, FIELD(http_port), "PORT",
     "Management port; the AMQP port + 10000 if not set", .under_run = "0"},
    {"metrics-port", SETTING_PORT, FIELD(metrics_port), "PORT",
     "Also serve Prometheus metrics here, without a login"},
    {"tls-port", SETTING_PORT, FIELD(tls_port), "PORT", "Also serve AMQP over TLS here"},
    {"https-port", SETTING_PORT, FIELD(https_port), "PORT", "Also serve management over TLS here"},
    {"amqp-bind", SETTING_ADDRESS, FIELD(amqp_bind), "ADDRESS", "Another address for --port"},
    {"http-bind", SETTING_ADDRESS, FIELD(http_bind), "ADDRESS", "Another address for --http-port"},
    {"metrics-bind", SETTING_ADDRESS, FIELD(metrics_bind), "ADDRESS",
     "Another address for --metrics-port"},
    {"tls-bind", SETTING_ADDRESS, FIELD(tls_bind), "ADDRESS", "Another address for --tls-port"},
    {"https-bind", SETTING_ADDRESS, FIELD(https_bind), "ADDRESS",
     "Another address for --https-port"},
    {"tls-cert", SETTING_PATH, FIELD(tls_cert), "FILE",
     "Certificate chain in PEM; read again on SIGHUP"},
    {"tls-key", SETTING_PATH, FIELD(tls_key), "FILE", "Private key in PEM"},
    {"tls-ca", SETTING_PATH, FIELD(tls_ca), "FILE", "Authorities that sign client certificates"},
    {"tls-require-certificate", SETTING_SWITCH, FIELD(tls_require_certificate), NULL,
     "Refuse an AMQPS client that shows no certificate"},
    {"heartbeat", SETTING_SECONDS, FIELD(heartbeat_s), "TIME",
     "Heartbeat proposed to clients; 0 for none", .initial = "60s", .most = UINT16_MAX,
     .reloads = true},

    {"user", SETTING_USERS, FIELD(user_count), "NAME:PASSWORD",
     "Create this user if missing, with full access; repeatable", .heading = "Access options"},
    {"vhost", SETTING_VHOSTS, FIELD(vhost_count), "NAME",
     "Create this vhost if missing; repeatable"},
    {"default-user", SETTING_NAME, FIELD(default_user), "NAME", "The user that a new store has",
     .initial = "guest"},
    {"default-password", SETTING_PASSWORD, FIELD(default_password), "PASSWORD",
     "That user's password", .initial = "guest"},
    {"default-vhost", SETTING_NAME, FIELD(default_vhost), "NAME", "The vhost that a new store has",
     .initial = "/"},
    {"no-default-user", SETTING_SWITCH, FIELD(no_default_user), NULL,
     "Give a new store no default user"},
    {"login-by", SETTING_CHOICE, FIELD(login_by), "either|password|certificate",
     "How AMQP clients may log in", .initial = "either"},
    {"certificate-user", SETTING_CHOICE, FIELD(certificate_user), "either|subject|common-name",
     "The part of a certificate that names its user", .initial = "either"},
    {"guest-from-anywhere", SETTING_SWITCH, FIELD(guest_from_anywhere), NULL,
     "Let guest log in from beyond loopback"},

    {"cluster", SETTING_TEXT, FIELD(cluster), "HOST,HOST,HOST",
     "Be one of these three nodes; each is HOST or HOST:PORT", .heading = "Cluster options"},
    {"node", SETTING_TEXT, FIELD(node), "HOST", "Which of them this is"},
    {"cluster-secret-file", SETTING_PATH, FIELD(cluster_secret_file), "FILE",
     "The secret that the nodes share"},
    {"cluster-timeout", SETTING_DURATION, FIELD(cluster_timeout_ms), "TIME",
     "Silence after which a leader is replaced", .initial = "1500ms", .least = 600, .most = 60000},
    {"leave-cluster", SETTING_SWITCH, FIELD(leave_cluster), NULL,
     "Run a node's store alone from now on"},
    {"nodes", SETTING_CHOICE, FIELD(nodes), "1|3", "For `wqd run`: one broker, or a cluster",
     .initial = "1"},
    {"etcd-program", SETTING_PATH, FIELD(etcd_program), "FILE", "The etcd that each node runs",
     .initial = "etcd"},
    {"etcd", SETTING_TEXT, FIELD(etcd), "URL,...", "Use this etcd, and run none"},
    {"etcd-prefix", SETTING_NAME, FIELD(etcd_prefix), "PREFIX",
     "Where the cluster's key lies in etcd", .initial = "/wqd"},
    {"etcd-ca", SETTING_PATH, FIELD(etcd_ca), "FILE",
     "Authorities that sign that etcd's certificate"},
    {"etcd-cert", SETTING_PATH, FIELD(etcd_cert), "FILE", "Certificate to show that etcd, in PEM"},
    {"etcd-key", SETTING_PATH, FIELD(etcd_key), "FILE", "Its private key in PEM"},

    {"login-timeout", SETTING_DURATION, FIELD(login_timeout_ms), "TIME",
     "Time that a client has to log in", .initial = "10s", .least = 1, .most = 86400000,
     .heading = "Limit options", .reloads = true},
    {"consumer-timeout", SETTING_DURATION, FIELD(consumer_timeout_ms), "TIME",
     "Time to ack, where a queue sets none; 0 for no limit", .initial = "0", .reloads = true},
    {"frame-max", SETTING_SIZE, FIELD(frame_max), "SIZE", "Largest frame", .initial = "128KiB",
     .least = 4096, .most = 128 << 20, .reloads = true},
    {"max-message-size", SETTING_SIZE, FIELD(max_message_size), "SIZE", "Largest message body",
     .initial = "128MiB", .least = 1, .most = 1 << 30, .reloads = true},
    {"max-header-size", SETTING_SIZE, FIELD(max_header_size), "SIZE",
     "Largest set of properties of a message", .initial = "128KiB", .least = 1, .most = 128 << 20,
     .reloads = true},
    {"max-table-depth", SETTING_COUNT, FIELD(max_table_depth), "N",
     "Deepest nesting of tables and arrays", .initial = "64", .least = 1, .most = 1000,
     .reloads = true},
    {"max-transaction-size", SETTING_SIZE, FIELD(max_transaction_size), "SIZE",
     "Most that an open transaction holds", .initial = "256MiB", .least = 1, .reloads = true},
    {"max-connections", SETTING_COUNT, FIELD(max_connections), "N", "Most AMQP connections",
     .initial = "100000", .least = 1, .reloads = true},
    {"max-channels", SETTING_COUNT, FIELD(max_channels), "N", "Most channels of a connection",
     .initial = "2047", .least = 1, .most = UINT16_MAX, .reloads = true},
    {"max-consumers", SETTING_COUNT, FIELD(max_consumers), "N", "Most consumers of a channel",
     .initial = "100000", .least = 1, .reloads = true},
    {"max-unacked", SETTING_COUNT, FIELD(max_unacked), "N", "Most unacked deliveries of a channel",
     .initial = "2000000", .least = 1, .reloads = true},
    {"max-queues", SETTING_COUNT, FIELD(max_queues), "N", "Most queues", .initial = "1000000",
     .least = 1, .reloads = true},
    {"max-exchanges", SETTING_COUNT, FIELD(max_exchanges), "N", "Most exchanges",
     .initial = "1000000", .least = 1, .reloads = true},
    {"max-bindings", SETTING_COUNT, FIELD(max_bindings), "N", "Most bindings", .initial = "5000000",
     .least = 1, .reloads = true},
    {"max-http-body", SETTING_SIZE, FIELD(max_http_body), "SIZE", "Largest HTTP request body",
     .initial = "32MiB", .least = 1, .most = 1 << 30, .reloads = true},
    {"max-http-connections", SETTING_COUNT, FIELD(max_http_connections), "N",
     "Most HTTP connections", .initial = "1000", .least = 1, .reloads = true},

    {"log-level", SETTING_CHOICE, FIELD(log_level), "debug|info|warning|error",
     "Least severe event to log", .initial = "info", .under_run = "warning",
     .heading = "Other options", .reloads = true},
    {"log-format", SETTING_CHOICE, FIELD(log_format), "text|json", "Form of a log line",
     .initial = "text", .reloads = true},
    {"test-controls", SETTING_SWITCH, FIELD(test_controls), NULL,
     "Allow `wqctl test`, which can crash and reset the broker", .under_run = "true"},
    {NULL},
};

static_assert(sizeof setting_table / sizeof setting_table[0] <= SETTINGS_MAX, "raise SETTINGS_MAX");

static bool is_named(const struct setting *setting, const char *name) {
    const char *flag = setting->flag;
    for (; *flag != '\0'; flag++, name++) {
        if (*flag != (*name == '_' ? '-' : tolower((unsigned char)*name)))
            return false;
    }
    return *name == '\0';
}

const struct setting *setting_find(const char *name) {
    for (const struct setting *setting = setting_table; setting->flag != NULL; setting++) {
        if (is_named(setting, name))
            return setting;
    }
    return NULL;
}

static void print_option(const char *flag, const char *argument, const char *help,
                         const char *initial) {
    enum { HELP_COLUMN = 31 };
    int width = printf("  --%s%s%s", flag, argument ? " " : "", argument ? argument : "");
    if (width + 2 > HELP_COLUMN) {
        putchar('\n');
        width = 0;
    }
    printf("%*s%s", HELP_COLUMN - width, "", help);
    if (initial != NULL)
        printf(" (default: %s)", initial);
    putchar('\n');
}

void settings_print_help(void) {
    puts("Usage: wqd [OPTION]...\n"
         "       wqd run [OPTION]... -- COMMAND [ARGUMENT]...\n"
         "\n"
         "A durable work-queue server that speaks AMQP 0-9-1.\n"
         "\n"
         "Each option is also a variable and a key in the configuration file: --http-port,\n"
         "WQD_HTTP_PORT, http_port. A flag beats a variable, which beats the file. A SIZE is\n"
         "written as 4096, 50MB or 512MiB, and a TIME as 500ms, 10s or 2m. SIGHUP applies\n"
         "changes to the limit options, the memory limit, the heartbeat and the log.\n"
         "\n"
         "Commands:\n"
         "  run                          Run COMMAND with a throwaway broker, at $AMQP_URL");
    for (const struct setting *setting = setting_table; setting->flag != NULL; setting++) {
        if (setting->heading != NULL)
            printf("\n%s:\n", setting->heading);
        print_option(setting->flag, setting->argument, setting->help, setting->initial);
    }
    print_option("check-config", NULL, "Check the settings and exit", NULL);
    print_option("help", NULL, "Show this help", NULL);
    print_option("version", NULL, "Show the version", NULL);
}
