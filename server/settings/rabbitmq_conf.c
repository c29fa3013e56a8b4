#include "server/settings/rabbitmq_conf.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "server/settings/rabbitmq_unused.h"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* Keeps the first failure, so that the steps need no checks between them. */
struct translation {
    struct settings *settings;
    struct rabbitmq_lines lines;
    struct setting_error *error;
    bool failed;
};

/* Keys whose value is a setting's. Of the rows for one setting, the last that is set holds. */
static const struct direct_key {
    const char *key, *flag;
    const char *synonyms; /* "theirs=ours theirs=ours " */
    const char *unit;     /* that of a bare number */
} direct_keys[] = {
#define LEVELS "notice=info warn=warning critical=error alert=error emergency=error none=error "
    {"management.load_definitions", "definitions"},
    {"load_definitions", "definitions"},
    {"definitions.local.path", "definitions"},
    {"definitions.skip_if_unchanged", "definitions-skip-if-unchanged"},
    {"default_user", "default-user"},
    {"default_pass", "default-password"},
    {"default_vhost", "default-vhost"},
    {"default_queue_type", "default-queue-type"},
    {"loopback_users.guest", "guest-from-anywhere", "true=false false=true "},
    {"management.listener.ip", "http-bind"},
    {"management.listener.port", "http-port"},
    {"management.tcp.ip", "http-bind"},
    {"management.tcp.port", "http-port"},
    {"management.ssl.ip", "https-bind"},
    {"management.ssl.port", "https-port"},
    {"management.http.max_body_size", "max-http-body"},
    {"prometheus.tcp.ip", "metrics-bind"},
    {"prometheus.tcp.port", "metrics-port"},
    {"prometheus.tcp.listener", "metrics-port", "none=off "},
    {"heartbeat", "heartbeat"},
    {"handshake_timeout", "login-timeout", .unit = "ms"},
    {"consumer_timeout", "consumer-timeout", "undefined=0 false=0 ", "ms"},
    {"frame_max", "frame-max", "0=128MiB "},
    {"max_message_size", "max-message-size"},
    {"channel_max", "max-channels", "0=65535 "},
    {"connection_max", "max-connections", "infinity=4294967295 "},
    {"consumer_max_per_channel", "max-consumers", "infinity=4294967295 "},
    {"cluster_queue_limit", "max-queues", "infinity=4294967295 "},
    {"cluster_exchange_limit", "max-exchanges", "infinity=4294967295 "},
    {"vm_memory_high_watermark.absolute", "memory-limit"},
    {"disk_free_limit.absolute", "disk-reserve"},
    {"log.file.level", "log-level", LEVELS},
    {"log.default.level", "log-level", LEVELS},
    {"log.console.level", "log-level", LEVELS},
    {"log.console.formatter", "log-format", "plaintext=text "},
};

/* Marks the line as understood. */
static const struct rabbitmq_line *take(struct translation *to, const char *key) {
    struct rabbitmq_line *line = rabbitmq_lines_find(&to->lines, key);
    if (line != NULL)
        line->used = true;
    return line;
}

static bool is(const struct rabbitmq_line *line, const char *value) {
    return line != NULL && strcmp(line->value, value) == 0;
}

static void refuse(struct translation *to, const struct rabbitmq_line *line, const char *why) {
    if (!to->failed)
        setting_fail(to->error, "%s: %s: %s", line->place, line->key, why);
    to->failed = true;
}

/* `line` takes the blame for a bad value, and may be NULL for a constant. */
static void set(struct translation *to, const struct rabbitmq_line *line, const char *flag,
                const char *value) {
    struct setting_error cause;
    if (!setting_parse(setting_find(flag), to->settings, value, &cause) && line != NULL)
        refuse(to, line, cause.text);
}

/* Whether the key is `yes`. Any third value is refused, lest a misspelling open a door. */
static bool choose(struct translation *to, const char *key, const char *yes, const char *no,
                   bool otherwise) {
    const struct rabbitmq_line *line = take(to, key);
    if (line != NULL && !is(line, yes) && !is(line, no)) {
        char why[128];
        snprintf(why, sizeof why, "expected %s or %s", yes, no);
        refuse(to, line, why);
    }
    return line != NULL ? is(line, yes) : otherwise;
}

static void apply_direct(struct translation *to, const struct direct_key *row) {
    const struct rabbitmq_line *line = take(to, row->key);
    if (line == NULL)
        return;
    char value[PATH_MAX];
    bool is_number = line->value[strspn(line->value, "0123456789")] == '\0';
    snprintf(value, sizeof value, "%s%s", line->value, is_number && row->unit ? row->unit : "");
    for (const char *pair = row->synonyms; pair && *pair; pair = strchr(pair, ' ') + 1) {
        const char *ours = strchr(pair, '=') + 1;
        size_t length = (size_t)(ours - 1 - pair);
        if (strlen(line->value) == length && strncasecmp(line->value, pair, length) == 0)
            snprintf(value, sizeof value, "%.*s", (int)strcspn(ours, " "), ours);
    }
    if (strncmp(value, "encrypted:", strlen("encrypted:")) == 0)
        refuse(to, line, "wqd cannot decrypt values");
    set(to, line, row->flag, value);
}

/* Memory and disk */

static double machine_memory(struct translation *to) {
    const struct rabbitmq_line *given = take(to, "total_memory_available_override_value");
    if (given != NULL) {
        struct settings parsed = {0};
        struct setting_error cause;
        if (!setting_parse(setting_find("memory-limit"), &parsed, given->value, &cause))
            refuse(to, given, cause.text);
        return (double)parsed.memory_limit;
    }
    double total = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    FILE *file = fopen("/sys/fs/cgroup/memory.max", "re");
    char text[32];
    double allowed = file != NULL && fgets(text, sizeof text, file) ? strtod(text, NULL) : 0;
    if (file != NULL)
        fclose(file);
    return allowed > 0 && allowed < total ? allowed : total;
}

static void apply_share(struct translation *to, const char *key, const char *flag, double most) {
    const struct rabbitmq_line *line = take(to, key);
    double memory = machine_memory(to);
    if (line == NULL)
        return;
    char *end, bytes[32];
    double share = strtod(line->value, &end);
    if (*end != '\0' || !(share > 0 && share <= most))
        refuse(to, line, "expected a share of the machine's memory, such as 0.6");
    snprintf(bytes, sizeof bytes, "%.0f", share * memory);
    set(to, line, flag, bytes);
}

/* Listeners */

static const char *port_of(const struct rabbitmq_line *line) {
    const char *colon = strrchr(line->value, ':');
    return colon != NULL ? colon + 1 : line->value;
}

/* `family`.NAME = [ADDRESS:]PORT. Of several addresses, wqd listens on the first. */
static void apply_listeners(struct translation *to, const char *family, const char *port_flag,
                            const char *bind_flag, struct buffer *ignored) {
    const struct rabbitmq_line *first = NULL;
    size_t length = strlen(family);
    for (size_t i = 0; i < to->lines.count; i++) {
        struct rabbitmq_line *line = &to->lines.items[i];
        if (strncmp(line->key, family, length) != 0 || line->key[length] != '.')
            continue;
        line->used = true;
        if (first == NULL) {
            first = line;
        } else if (strcmp(port_of(first), port_of(line)) != 0) {
            refuse(to, line, "wqd has one port of each kind, and an earlier line sets another");
        } else {
            put_bytes(ignored, bytes_of(ignored->size > 0 ? ", " : ""));
            put_bytes(ignored, bytes_of(line->key));
        }
    }
    if (first != NULL)
        set(to, first, port_flag, port_of(first));
    if (first != NULL && port_of(first) != first->value) {
        char address[128];
        snprintf(address, sizeof address, "%.*s", (int)(port_of(first) - 1 - first->value),
                 first->value);
        set(to, first, bind_flag, address);
    }
    const struct rabbitmq_line *whole = take(to, family);
    if (whole != NULL)
        set(to, whole, port_flag, is(whole, "none") ? "off" : whole->value);
}

/* Unless it is set, RabbitMQ's plain management port is 15672 whatever the AMQP port, and is off
 * beside a TLS one. */
static void apply_management_port(struct translation *to) {
    struct settings *settings = to->settings;
    if (choose(to, "management.listener.ssl", "true", "false", false)) {
        const struct rabbitmq_line *port = take(to, "management.listener.port");
        const struct rabbitmq_line *address = take(to, "management.listener.ip");
        set(to, port, "https-port", port != NULL ? port->value : "15672");
        if (address != NULL)
            set(to, address, "https-bind", address->value);
        if (take(to, "management.tcp.port") == NULL)
            settings->http_port = PORT_OFF;
    }
    if (settings->http_port != PORT_UNSET)
        return;
    if (settings->https_port != PORT_UNSET)
        settings->http_port = PORT_OFF;
    else if (settings->port != 5672)
        settings->http_port = 15672;
}

/* TLS and logins */

/* All ports share one certificate, so a second is left over, to be named as having no effect. */
static void apply_tls_file(struct translation *to, const char *name, const char *flag) {
    static const char *const families[] = {"ssl_options", "management.ssl",
                                           "management.listener.ssl_opts"};
    const struct rabbitmq_line *chosen = NULL;
    for (size_t i = 0; i < ARRAY_COUNT(families); i++) {
        char key[64];
        snprintf(key, sizeof key, "%s.%s", families[i], name);
        const struct rabbitmq_line *line = rabbitmq_lines_find(&to->lines, key);
        if (line != NULL && (chosen == NULL || is(chosen, line->value)))
            chosen = take(to, key);
    }
    if (chosen != NULL)
        set(to, chosen, flag, chosen->value);
}

static void apply_tls(struct translation *to) {
    apply_tls_file(to, "certfile", "tls-cert");
    apply_tls_file(to, "keyfile", "tls-key");
    bool verifies = choose(to, "ssl_options.verify", "verify_peer", "verify_none", false);
    bool demands = choose(to, "ssl_options.fail_if_no_peer_cert", "true", "false", true);
    if (!verifies || to->settings->tls_port < 0)
        return;
    const struct rabbitmq_line *authorities = take(to, "ssl_options.cacertfile");
    if (authorities != NULL)
        set(to, authorities, "tls-ca", authorities->value);
    to->settings->tls_require_certificate = demands;
}

static void apply_logins(struct translation *to) {
    bool by_password = false, by_certificate = false;
    for (size_t i = 0; i < to->lines.count; i++) {
        struct rabbitmq_line *line = &to->lines.items[i];
        if (strncmp(line->key, "auth_mechanisms.", strlen("auth_mechanisms.")) != 0)
            continue;
        line->used = true;
        if (is(line, "EXTERNAL"))
            by_certificate = true;
        else if (is(line, "PLAIN") || is(line, "AMQPLAIN"))
            by_password = true;
        else if (!is(line, "ANONYMOUS"))
            refuse(to, line, "wqd has PLAIN, AMQPLAIN and EXTERNAL");
    }
    /* Without a word on them, RabbitMQ takes passwords alone, and wqd.conf may yet name a CA. */
    if (by_certificate != by_password || to->settings->tls_ca != NULL)
        to->settings->login_by = !by_certificate ? LOGIN_BY_PASSWORD
                                 : by_password   ? LOGIN_BY_EITHER
                                                 : LOGIN_BY_CERTIFICATE;
    bool by_common_name =
        choose(to, "ssl_cert_login_from", "common_name", "distinguished_name", false);
    if (by_certificate)
        to->settings->certificate_user = by_common_name ? NAMED_BY_COMMON_NAME : NAMED_BY_SUBJECT;

    const struct rabbitmq_line *loopback = take(to, "loopback_users");
    if (is(loopback, "none"))
        to->settings->guest_from_anywhere = true;
    else if (loopback != NULL)
        refuse(to, loopback, "expected none");
}

bool rabbitmq_conf_apply(struct settings *settings, char *const *paths, size_t path_count,
                         struct buffer *ignored, struct setting_error *error) {
    struct translation to = {.settings = settings, .error = error};
    for (size_t i = 0; i < path_count && !to.failed; i++)
        to.failed = !rabbitmq_lines_read(&to.lines, paths[i], error);

    /* RabbitMQ listens on every address. A throwaway broker stays on loopback. */
    if (settings->data_dir != NULL)
        set(&to, NULL, "bind", access("/proc/net/if_inet6", F_OK) == 0 ? "::" : "0.0.0.0");
    apply_share(&to, "vm_memory_high_watermark.relative", "memory-limit", 1);
    apply_share(&to, "disk_free_limit.relative", "disk-reserve", 1000);
    for (size_t i = 0; i < ARRAY_COUNT(direct_keys); i++)
        apply_direct(&to, &direct_keys[i]);
    settings->no_default_user = settings->definitions != NULL;
    apply_listeners(&to, "listeners.tcp", "port", "amqp-bind", ignored);
    apply_listeners(&to, "listeners.ssl", "tls-port", "tls-bind", ignored);
    apply_management_port(&to);
    apply_tls(&to);
    apply_logins(&to);
    if (is(rabbitmq_lines_find(&to.lines, "log.console"), "true"))
        take(&to, "log.console");

    bool valid = !to.failed && rabbitmq_check_unused(&to.lines, ignored, error);
    rabbitmq_lines_free(&to.lines);
    return valid;
}
