#include "server/settings/settings.h"

#include "server/settings/rabbitmq_conf.h"
#include "server/settings/reload.h"
#include "server/settings/settings_file.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/argv.h"

enum { EXIT_WRONG_CALL = 2 };

/* A setting's id is OPTION_SETTING plus its row. */
enum { OPTION_HELP, OPTION_VERSION, OPTION_CHECK, OPTION_SETTING };

struct command_line {
    bool run;
    bool check_only;
    bool has[SETTINGS_MAX];
};

static void set_defaults(struct settings *settings, bool under_run) {
    *settings = (struct settings){0};
    for (const struct setting *setting = setting_table; setting->flag != NULL; setting++) {
        const char *text = under_run && setting->under_run ? setting->under_run : setting->initial;
        struct setting_error error;
        setting_clear(setting, settings);
        if (text != NULL && !setting_parse(setting, settings, text, &error))
            abort();
    }
}

void settings_init(struct settings *settings) {
    set_defaults(settings, false);
}

void settings_free(struct settings *settings) {
    for (const struct setting *setting = setting_table; setting->flag != NULL; setting++)
        setting_clear(setting, settings);
}

static struct argv_reader *open_flags(int argc, char **argv) {
    struct argv_reader *reader = argv_open(argc, argv, ARGV_WORDS_END_OPTIONS);
    argv_add(reader, OPTION_HELP, "help", 'h', ARGV_NO_VALUE);
    argv_add(reader, OPTION_VERSION, "version", 0, ARGV_NO_VALUE);
    argv_add(reader, OPTION_CHECK, "check-config", 0, ARGV_NO_VALUE);
    for (int row = 0; setting_table[row].flag != NULL; row++) {
        const struct setting *setting = &setting_table[row];
        argv_add(reader, OPTION_SETTING + row, setting->flag, 0,
                 setting->type == SETTING_SWITCH ? ARGV_MAY_HAVE_VALUE : ARGV_NEEDS_VALUE);
    }
    return reader;
}

static int wrong_call(const char *problem, const char *argument) {
    /* What follows "=" may be a password. */
    log_refusal("%s '%.*s'; see `wqd --help`", problem, (int)strcspn(argument, "="), argument);
    return EXIT_WRONG_CALL;
}

static int take_setting(struct settings *settings, struct command_line *line, int row,
                        const char *value) {
    const struct setting *setting = &setting_table[row];
    struct setting_error error;
    if (!line->has[row])
        setting_clear(setting, settings);
    line->has[row] = true;
    if (setting_parse(setting, settings, value != NULL ? value : "true", &error))
        return SETTINGS_PROCEED;
    log_refusal("--%s: %s", setting->flag, error.text);
    return EXIT_WRONG_CALL;
}

static int take_flag(struct settings *settings, struct command_line *line, struct argv_item item) {
    switch (item.id) {
    case OPTION_HELP:
        settings_print_help();
        return EXIT_SUCCESS;
    case OPTION_VERSION:
        puts("wqd " WQD_VERSION);
        return EXIT_SUCCESS;
    case OPTION_CHECK:
        line->check_only = true;
        return SETTINGS_PROCEED;
    case ARGV_LACKS_VALUE:
        return wrong_call("a value is missing after", (const char *)item.typed.data);
    case ARGV_UNKNOWN:
        return wrong_call("unknown option", (const char *)item.typed.data);
    default:
        return take_setting(settings, line, item.id - OPTION_SETTING, item.value);
    }
}

static int read_flags(struct settings *settings, struct command_line *line, int argc, char **argv) {
    struct argv_reader *reader = open_flags(argc, argv);
    int status = SETTINGS_PROCEED;
    for (struct argv_item item;
         status == SETTINGS_PROCEED && (item = argv_next(reader)).id != ARGV_END;)
        status = take_flag(settings, line, item);
    int word = argv_close(reader);
    if (status != SETTINGS_PROCEED)
        return status;
    if (!line->run && word < argc)
        return wrong_call("unexpected argument", argv[word]);
    if (line->run && word == argc)
        return wrong_call("a command is missing after", "run");
    settings->command = line->run ? argv + word : NULL;
    return SETTINGS_PROCEED;
}

/* NULL when unset, empty, or an address that Kubernetes gave to a service named wqd. */
static const char *variable_value(const char *name) {
    const char *value = getenv(name);
    return value == NULL || *value == '\0' || strncmp(value, "tcp://", 6) == 0 ? NULL : value;
}

static bool read_variables(struct settings *settings, const struct command_line *line,
                           struct setting_error *error) {
    for (size_t row = 0; setting_table[row].flag != NULL; row++) {
        const struct setting *setting = &setting_table[row];
        char name[64];
        snprintf(name, sizeof name, "WQD_%s", setting->flag);
        for (char *letter = name; *letter != '\0'; letter++)
            *letter = (char)(*letter == '-' ? '_' : toupper(*letter));

        const char *value = variable_value(name);
        if (value == NULL || line->has[row])
            continue;
        struct setting_error cause;
        setting_clear(setting, settings);
        if (!setting_parse(setting, settings, value, &cause))
            return setting_fail(error, "%s: %s", name, cause.text);
    }
    return true;
}

static bool read_file(struct settings *settings, const char *path, struct setting_error *error) {
    if (path == NULL)
        return true;
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return setting_fail(error, "cannot read %s: %s", path, strerror(errno));
    bool read = settings_read_file(settings, file, path, error);
    fclose(file);
    return read;
}

static bool check_readable(const char *key, const char *path, struct setting_error *error) {
    return path == NULL || access(path, R_OK) == 0 ||
           setting_fail(error, "%s: cannot read %s: %s", key, path, strerror(errno));
}

static bool check_ports_differ(const struct settings *settings, struct setting_error *error) {
    const int ports[] = {settings->port, settings->http_port, settings->metrics_port,
                         settings->tls_port, settings->https_port};
    for (size_t i = 0; i < sizeof ports / sizeof ports[0]; i++) {
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (ports[i] > 0 && ports[i] == ports[earlier])
                return setting_fail(error, "port %d is set for two listeners", ports[i]);
        }
    }
    return true;
}

static bool check_cluster(struct settings *settings, struct setting_error *error) {
    if (settings->nodes == RUN_THREE_NODES && (settings->command == NULL || settings->data_dir))
        return setting_fail(error, "--nodes 3 is for `wqd run` without --data-dir; see --cluster");
    if (settings->cluster == NULL)
        return settings->node == NULL || settings->leave_cluster ||
               setting_fail(error, "--node needs --cluster");
    if (settings->leave_cluster)
        return setting_fail(error, "--leave-cluster runs the store alone: leave out --cluster");
    if (settings->command != NULL)
        return setting_fail(error, "`wqd run` joins no cluster; for a throwaway one use --nodes 3");
    if (settings->node == NULL || settings->cluster_secret_file == NULL)
        return setting_fail(error, "--cluster needs --node and --cluster-secret-file");
    if ((settings->etcd_cert == NULL) != (settings->etcd_key == NULL))
        return setting_fail(error, "--etcd-cert and --etcd-key go together");
    return node_list_parse(&settings->members, settings->cluster, settings->node, error) &&
           check_readable("cluster_secret_file", settings->cluster_secret_file, error) &&
           check_readable("etcd_ca", settings->etcd_ca, error) &&
           check_readable("etcd_cert", settings->etcd_cert, error) &&
           check_readable("etcd_key", settings->etcd_key, error);
}

static bool check_together(struct settings *settings, struct setting_error *error) {
    bool serves_tls = settings->tls_port >= 0 || settings->https_port >= 0;
    bool has_tls_file = settings->tls_cert || settings->tls_key || settings->tls_ca;
    if ((serves_tls || has_tls_file) && (settings->tls_cert == NULL || settings->tls_key == NULL))
        return setting_fail(error, "TLS needs both --tls-cert and --tls-key");
    if (settings->port == PORT_OFF && settings->tls_port < 0)
        return setting_fail(error, "with the plain AMQP port off, set --tls-port");
    if ((settings->tls_require_certificate || settings->login_by == LOGIN_BY_CERTIFICATE) &&
        settings->tls_ca == NULL)
        return setting_fail(error, "client certificates need --tls-ca (ssl_options.cacertfile)");
    if (has_tls_file && !serves_tls)
        log_warning("the certificate is not used: set --tls-port or --https-port");
    return check_ports_differ(settings, error) && check_cluster(settings, error) &&
           check_readable("tls_cert", settings->tls_cert, error) &&
           check_readable("tls_key", settings->tls_key, error) &&
           check_readable("tls_ca", settings->tls_ca, error) &&
           check_readable("definitions", settings->definitions, error);
}

/* `settings` names the files, and is replaced. The flags are read again to lie over the rest. */
static bool read_all_sources(struct settings *settings, struct command_line *line, int argc,
                             char **argv, struct buffer *ignored, struct setting_error *error) {
    struct settings named = *settings;
    set_defaults(settings, line->run);
    if (line->run)
        setting_clear(setting_find("data-dir"), settings);
    bool read =
        (ignored == NULL || rabbitmq_conf_apply(settings, named.rabbitmq_confs,
                                                named.rabbitmq_conf_count, ignored, error)) &&
        read_file(settings, named.config ? named.config : variable_value("WQD_CONFIG"), error) &&
        read_variables(settings, line, error);
    settings_free(&named);

    /* Only the flag gives a throwaway broker a lasting store. The variable is how wqctl finds
     * another broker, such as a real one or that of an enclosing `wqd run`. */
    if (line->run)
        setting_clear(setting_find("data-dir"), settings);
    memset(line->has, 0, sizeof line->has);
    read_flags(settings, line, argc, argv);
    return read;
}

/* Follows the first reading of the flags. */
static bool read_sources(struct settings *settings, struct command_line *line, int argc,
                         char **argv, struct buffer *ignored, struct setting_error *error) {
    /* Any source may name RabbitMQ's files, which lie under them all, so that takes two passes. */
    bool valid = read_all_sources(settings, line, argc, argv, NULL, error) &&
                 (settings->rabbitmq_conf_count == 0 ||
                  read_all_sources(settings, line, argc, argv, ignored, error));
    settings->argc = argc;
    settings->argv = argv;
    settings_note_given(settings);
    return valid;
}

int settings_load(struct settings *settings, int argc, char **argv) {
    struct command_line line = {.run = argc > 1 && strcmp(argv[1], "run") == 0};
    if (line.run) {
        argc--;
        argv++;
    }
    *settings = (struct settings){0};
    int status = read_flags(settings, &line, argc, argv);
    if (status != SETTINGS_PROCEED)
        return status;

    struct setting_error error;
    struct buffer ignored = {0};
    bool valid = read_sources(settings, &line, argc, argv, &ignored, &error);
    log_configure(settings->log_level, settings->log_format);
    if (valid && ignored.size > 0)
        log_warning("these keys of rabbitmq.conf have no effect in wqd: %.*s", BYTES_ARGS(ignored));
    buffer_free(&ignored);
    if (!valid || !check_together(settings, &error)) {
        log_refusal("%s", error.text);
        return EXIT_FAILURE;
    }
    return line.check_only ? SETTINGS_CHECK : SETTINGS_PROCEED;
}

void settings_reload(struct settings *settings) {
    struct command_line line = {.run = settings->command != NULL};
    struct settings fresh = {0};
    struct setting_error error;
    struct buffer ignored = {0};
    read_flags(&fresh, &line, settings->argc, settings->argv);
    if (read_sources(&fresh, &line, settings->argc, settings->argv, &ignored, &error))
        settings_take_changes(settings, &fresh);
    else
        log_warning("keeping the settings in use: %s", error.text);
    buffer_free(&ignored);
    settings_free(&fresh);
}
