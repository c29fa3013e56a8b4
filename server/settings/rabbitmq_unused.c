#include "server/settings/rabbitmq_unused.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/memory.h"

#define OWN_USERS "wqd checks logins against its own users only"

/* Ignoring one of these would let in someone whom RabbitMQ keeps out, or leave out users that the
 * file promises. Keys and values are patterns, with alternatives between bars. */
static const struct guarded_key {
    const char *keys;
    const char *harmless; /* the values that describe what wqd does anyway */
    const char *why;
} guarded_keys[] = {
    {"auth_backends.*", "internal|rabbit_auth_backend_internal", OWN_USERS},
    {"auth_ldap.*|auth_oauth2.*|auth_http.*|auth_cache.*", "", OWN_USERS},
    {"management.oauth_enabled|management.disable_basic_auth", "false", OWN_USERS},
    {"loopback_users.*", "false", "only guest can be kept to loopback"},
    {"default_permissions.*", "[.][*]",
     "the default user may do everything; put the user in a definitions file"},
    {"default_user_tags.administrator", "true",
     "the default user is an administrator; put the user in a definitions file"},
    {"default_users.*|default_policies.*|default_limits.*", "",
     "wqd gives a new vhost nothing; put this in a definitions file"},
    {"credential_validator.*", "rabbit_credential_validator_accept_everything",
     "wqd has no rules for passwords"},
    {"definitions.import_backend", "local_filesystem|local|rabbit_definitions_import_local_*",
     "wqd loads definitions from a file only"},
    {"definitions.https.url", "", "wqd loads definitions from a file only"},
    {"ssl_options.crl_check|management*.crl_check", "false", "wqd reads no revocation lists"},
    {"trust_store.*", "", "wqd trusts the authorities in ssl_options.cacertfile only"},
    {"management*.fail_if_no_peer_cert", "false", "management logins are by password"},
    {"management.restrictions.operator_policy_changes.disabled", "false",
     "an administrator can always change operator policies"},
    {"prometheus.authentication.enabled|prometheus.ssl.port", "false",
     "the metrics port has neither logins nor TLS; the management port's /metrics has both"},
    {"proxy_protocol", "false", "wqd does not speak the PROXY protocol"},
};

static const char inert_keys[] =
    /* Erlang and clustering */
    "erlang.*|distribution.*|net_ticktime|hipe_compile|sysmon_handler.*|background_gc_*|"
    "credentials_obfuscation.*|cluster_*|node_tags.*|mirroring_*|queue_*_locator|mnesia_*|raft.*|"
    "metadata_store.*|delegate_count|default_worker_pool_size|prevent_startup_if_node_was_reset|"
    /* Tuning */
    "num_acceptors.*|tcp_listen_options*|socket_writer.*|reverse_dns_lookups|initial_frame_max|"
    "ssl_handshake_timeout|vm_memory_high_watermark_paging_ratio|vm_memory_calculation_strategy|"
    "memory_monitor_interval|collect_statistics*|queue_index_*|message_store_*|classic_queue.*|"
    "quorum_queue.*|vhost_restart_strategy|channel_max_per_node|session_max_*|link_max_*|"
    "ranch_connection_max|vhost_max|runtime_parameters.*|password_hashing_module|"
    /* What wqd lacks, or does in one way */
    "log.*|management.*|management_agent.*|prometheus.*|definitions.*|ssl_options*|"
    "ssl_allow_poodle_attack|ssl_cert_login_san_*|default_user_tags.*|anonymous_login_*|product.*|"
    "motd_file|deprecated_features.*|exchange_types.*|queue_types.*|message_interceptors.*|"
    "stream.*|mqtt.*|stomp.*|web_mqtt.*|web_stomp.*|web_amqp.*|amqp1_0.*|shovel.*|federation.*|"
    "event_exchange.*|tracing.*|aws.*";

static bool matches_any(const char *patterns, const char *text) {
    while (*patterns != '\0') {
        char pattern[128];
        size_t length = strcspn(patterns, "|");
        snprintf(pattern, sizeof pattern, "%.*s", (int)length, patterns);
        if (fnmatch(pattern, text, 0) == 0)
            return true;
        patterns += length + (patterns[length] == '|');
    }
    return false;
}

static bool check_line(const struct rabbitmq_line *line, struct buffer *ignored,
                       struct setting_error *error) {
    for (size_t i = 0; i < ARRAY_COUNT(guarded_keys); i++) {
        const struct guarded_key *guarded = &guarded_keys[i];
        if (matches_any(guarded->keys, line->key))
            return matches_any(guarded->harmless, line->value) ||
                   setting_fail(error, "%s: %s is not safe to ignore: %s", line->place, line->key,
                                guarded->why);
    }
    if (!matches_any(inert_keys, line->key))
        return setting_fail(error, "%s: unknown key '%s'", line->place, line->key);
    put_bytes(ignored, bytes_of(ignored->size > 0 ? ", " : ""));
    put_bytes(ignored, bytes_of(line->key));
    return true;
}

bool rabbitmq_check_unused(const struct rabbitmq_lines *lines, struct buffer *ignored,
                           struct setting_error *error) {
    for (size_t i = 0; i < lines->count; i++) {
        if (!lines->items[i].used && !check_line(&lines->items[i], ignored, error))
            return false;
    }
    return true;
}
