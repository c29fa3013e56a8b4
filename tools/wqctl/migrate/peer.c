#include "tools/wqctl/migrate/peer.h"

#include <curl/curl.h>
#include <stdlib.h>

#include "tools/common/terminal.h"
#include "tools/common/text.h"
#include "tools/wqctl/field.h"
#include "tools/wqctl/request.h"

#define OWN_USER "wqctl-migrate"

static bool has_tag(const json_t *user, const char *tag) {
    /* Older releases of RabbitMQ give the tags as one text. */
    const json_t *tags = field(user, "tags");
    for (size_t i = 0; i < json_array_size(tags); i++) {
        const char *each = json_string_value(json_array_get(tags, i));
        if (each != NULL && strcmp(each, tag) == 0)
            return true;
    }
    return strstr(field_text(user, "tags"), tag) != NULL;
}

bool peer_open(struct peer *peer, const struct call *call, const char *url, const char *role) {
    *peer = (struct peer){.call = *call, .role = role, .is_other = url != NULL};
    if (url != NULL) {
        peer->call.url = url;
        peer->call.api = api_by_url(url, call_text(call, OPT_CACERT, NULL));
        if (peer->call.api == NULL)
            return false;
        api_set_answer_timeout(peer->call.api,
                               call_number(call, OPT_ANSWER_TIMEOUT, DEFAULT_ANSWER_TIMEOUT_MS));
    }
    peer->overview = request_get(&peer->call, "overview");
    peer->is_wqd = strcmp(field_text(peer->overview, "product_name"), "wqd") == 0;
    if (peer->overview != NULL && peer->call.url == NULL)
        return true;
    if (peer->overview == NULL || (peer->whoami = request_get(&peer->call, "whoami")) == NULL) {
        complain("cannot use the %s", role);
        return false;
    }
    peer->user = field_text(peer->whoami, "name");
    peer->impersonates = has_tag(peer->whoami, "impersonator");
    if (!has_tag(peer->whoami, "administrator"))
        complain("user '%s' must be an administrator of the %s", peer->user, role);
    return has_tag(peer->whoami, "administrator");
}

void peer_close(struct peer *peer) {
    if (peer->own_user[0] != '\0') {
        struct request request = request_new(&peer->call, "DELETE", "users");
        request_add_segment(&request, peer->own_user);
        request_finish(&request);
    }
    if (peer->is_other)
        api_close(peer->call.api);
    json_decref(peer->overview);
    json_decref(peer->whoami);
}

json_t *peer_get(const struct peer *peer, const char *kind, const char *vhost, const char *name) {
    struct request request = request_new(&peer->call, "GET", kind);
    request_add_segment(&request, vhost);
    request_add_segment(&request, name);
    json_t *reply = request_send(&request) ? json_incref(request.reply) : NULL;
    request_free(&request);
    return reply;
}

bool peer_made_user(const char *name) {
    return bytes_start_with(bytes_of(name), bytes_of(OWN_USER));
}

/* A data directory needs no password, but AMQP does. The user's name is the same each time, so that
 * the next run clears away one that a killed run left. */
static bool make_own_user(struct peer *peer) {
    const char *vhost = call_text(&peer->call, OPT_VHOST, NULL);
    unsigned long hash = 0;
    for (; vhost != NULL && *vhost != '\0'; vhost++)
        hash = (hash * 131 + (unsigned char)*vhost) % 1000000007;
    snprintf(peer->own_user, sizeof peer->own_user, vhost ? OWN_USER "-%lu" : OWN_USER, hash);
    snprintf(peer->own_password, sizeof peer->own_password, "%08x%08x%08x%08x", arc4random(),
             arc4random(), arc4random(), arc4random());
    struct request request = request_new(&peer->call, "PUT", "users");
    request_add_segment(&request, peer->own_user);
    request_set_text(&request, "password", peer->own_password);
    request_set_text(&request, "tags", "");
    return request_finish(&request) == EXIT_SUCCESS;
}

static bool let_own_user_read(struct peer *peer, const char *vhost) {
    if (peer->own_user[0] == '\0' && !make_own_user(peer))
        return false;
    struct request request = request_new(&peer->call, "PUT", "permissions");
    request_add_segment(&request, vhost);
    request_add_segment(&request, peer->own_user);
    request.body = json_pack("{ss ss ss}", "configure", "", "write", "", "read", ".*");
    return request_finish(&request) == EXIT_SUCCESS;
}

/* A cluster lists the listeners of all its nodes. */
static const json_t *find_listener(const struct peer *peer, const char *protocol) {
    const json_t *listeners = field(peer->overview, "listeners");
    for (size_t i = 0; i < json_array_size(listeners); i++) {
        const json_t *listener = json_array_get(listeners, i);
        if (strcmp(field_text(listener, "protocol"), protocol) == 0 &&
            strcmp(field_text(listener, "node"), field_text(peer->overview, "node")) == 0)
            return listener;
    }
    return NULL;
}

static void set_part(CURLU *url, CURLUPart part, const char *text) {
    curl_url_set(url, part, text, CURLU_NON_SUPPORT_SCHEME | CURLU_URLENCODE);
}

static bool part_is(CURLU *url, CURLUPart part, const char *text) {
    char *found = NULL;
    curl_url_get(url, part, &found, 0);
    bool same = found != NULL && text != NULL ? strcmp(found, text) == 0 : found == text;
    curl_free(found);
    return same;
}

static void aim_at_own_machine(const struct peer *peer, const json_t *listener, CURLU *url) {
    const char *address = field_text(listener, "ip_address");
    char host[64];
    bool is_everywhere = strcmp(address, "::") == 0 || strcmp(address, "0.0.0.0") == 0;
    snprintf(host, sizeof host, !is_everywhere && strchr(address, ':') != NULL ? "[%s]" : "%s",
             is_everywhere ? "127.0.0.1" : address);
    curl_url_set(url, CURLUPART_HOST, host, 0);
    set_part(url, CURLUPART_USER, peer->own_user);
    set_part(url, CURLUPART_PASSWORD, peer->own_password);
    /* The broker itself named this address of this machine, and its certificate will not. */
    curl_url_set(url, CURLUPART_QUERY, "verify=verify_none", 0);
}

/* A password that went to the API over TLS never goes to AMQP without it. */
static bool aim_at_listener(const struct peer *peer, CURLU *url) {
    const json_t *plain =
        part_is(url, CURLUPART_SCHEME, "https") ? NULL : find_listener(peer, "amqp");
    const json_t *listener = plain != NULL ? plain : find_listener(peer, "amqp/ssl");
    if (listener == NULL) {
        complain("the %s's API names no fitting AMQP port; give it with --amqp", peer->role);
        return false;
    }
    char port[TEXT_SHORT_SIZE];
    snprintf(port, sizeof port, "%ju", (uintmax_t)field_count(listener, "port"));
    curl_url_set(url, CURLUPART_SCHEME, plain ? "amqp" : "amqps", CURLU_NON_SUPPORT_SCHEME);
    curl_url_set(url, CURLUPART_PORT, port, 0);
    if (peer->user == NULL)
        aim_at_own_machine(peer, listener, url);
    return true;
}

static bool aim_as_told(const char *told, CURLU *url) {
    char *user = NULL, *password = NULL;
    curl_url_get(url, CURLUPART_USER, &user, 0);
    curl_url_get(url, CURLUPART_PASSWORD, &password, 0);
    bool valid = strncasecmp(told, "amqp", strlen("amqp")) == 0 && strstr(told, "://") != NULL &&
                 curl_url_set(url, CURLUPART_URL, told, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK;
    if (!valid)
        complain("--amqp must be such as amqp[s]://[USER:PASSWORD@]HOST:PORT");
    else if (part_is(url, CURLUPART_USER, NULL)) {
        curl_url_set(url, CURLUPART_USER, user, 0);
        curl_url_set(url, CURLUPART_PASSWORD, password, 0);
    }
    curl_free(user);
    curl_free(password);
    return valid;
}

/* Release it with curl_free. */
static char *amqp_url(const struct peer *peer) {
    const char *told = peer->is_other ? call_text(&peer->call, OPT_AMQP, NULL) : NULL;
    const char *cacert = call_text(&peer->call, OPT_CACERT, NULL);
    CURLU *url = curl_url();
    curl_url_set(url, CURLUPART_URL, peer->user ? peer->call.url : "http://localhost", 0);
    char *text = NULL, option[4096];
    if (told != NULL ? aim_as_told(told, url) : aim_at_listener(peer, url)) {
        if (cacert != NULL && (told == NULL || strstr(told, "cacertfile=") == NULL)) {
            char *path = curl_easy_escape(NULL, cacert, 0);
            snprintf(option, sizeof option, "cacertfile=%s", path);
            curl_url_set(url, CURLUPART_QUERY, option, CURLU_APPENDQUERY);
            curl_free(path);
        }
        curl_url_get(url, CURLUPART_URL, &text, 0);
    }
    curl_url_cleanup(url);
    return text;
}

static const char *connection_name(void) {
    static char name[48];
    if (name[0] == '\0')
        snprintf(name, sizeof name, "wqctl migrate %08x", arc4random());
    return name;
}

struct client *peer_connect(struct peer *peer, const char *vhost) {
    char *url = peer->user != NULL || let_own_user_read(peer, vhost) ? amqp_url(peer) : NULL;
    if (url == NULL)
        return NULL;
    struct client *client =
        client_open(&(struct client_options){url, .name = connection_name(), .vhost = vhost});
    curl_free(url);
    if (client_error(client) == NULL)
        return client;
    complain("the %s: %s%s", peer->role, client_error(client),
             peer->is_other && client_fd(client) < 0 ? "; --amqp gives another address" : "");
    client_close(client);
    return NULL;
}

unsigned peer_count_connections(const struct peer *peer) {
    json_t *connections = peer->is_wqd ? request_get(&peer->call, "connections") : NULL;
    unsigned count = 0;
    for (size_t i = 0; i < json_array_size(connections); i++) {
        const json_t *each = json_array_get(connections, i);
        count +=
            strcmp(field_text(each, "client_properties.connection_name"), connection_name()) == 0;
    }
    json_decref(connections);
    return count;
}
