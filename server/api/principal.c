#include "server/api/principal.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>

#include "protocol/properties.h"
#include "server/api/router.h"
#include "server/api/tokens.h"
#include "server/auth/renewals.h"

#define LOCAL_USER "(local)"

bool principal_is_another_site(const struct request *request) {
    const char *site = request_header(request, "Sec-Fetch-Site");
    if (site != NULL)
        return strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;
    const char *origin = request_header(request, "Origin");
    if (origin == NULL)
        return false;
    const char *host = request_header(request, "Host");
    const char *scheme_end = strstr(origin, "://");
    return host == NULL || scheme_end == NULL || strcasecmp(scheme_end + 3, host) != 0;
}

static bool is_loopback_address(const char *text) {
    struct in_addr four;
    if (strncmp(text, "::ffff:", 7) == 0)
        text += 7;
    if (inet_pton(AF_INET, text, &four) == 1)
        return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcmp(text, "::1") == 0 || strcmp(text, "[::1]") == 0;
}

/* Any site can point its own name at 127.0.0.1, and knows guest's password. So a browser counts as
 * local only if it also calls the broker by a local name. */
static bool is_on_this_machine(const struct request *request) {
    if (!is_loopback_address(request_peer(request)))
        return false;
    const char *agent = request_header(request, "User-Agent");
    const char *host = http_request_host(request->http);
    bool browser = request_header(request, "Origin") != NULL ||
                   (agent != NULL && strncmp(agent, "Mozilla/", 8) == 0);
    return !browser || host == NULL || strcasecmp(host, "localhost") == 0 ||
           is_loopback_address(host);
}

static bool is_scheme(const char *authorization, const char *scheme) {
    return authorization != NULL && strncasecmp(authorization, scheme, strlen(scheme)) == 0;
}

const char *principal_token(const struct request *request) {
    const char *authorization = request_header(request, "Authorization");
    return is_scheme(authorization, "Bearer ") ? authorization + strlen("Bearer ") : NULL;
}

bool principal_refuse_login(struct request *request) {
    bool has_own_form = request->route->open ||
                        request_header(request, "X-Requested-With") != NULL ||
                        principal_token(request) != NULL;
    if (!has_own_form)
        reply_header(request, "WWW-Authenticate", "Basic realm=\"wqd\", charset=\"UTF-8\"");
    return reply_error(request, STATUS_UNAUTHORIZED, "not_authorized", "Login failed");
}

/* The user is looked up anew, as it may have changed since the password was checked. */
static bool logged_in(struct request *request) {
    const struct user *user = auth_user_named(request->auth, request->user);
    if (user == NULL)
        return principal_refuse_login(request);
    request->roles = user->roles;
    return request->after_login(request);
}

static bool login_failed(struct request *request) {
    log_warning("HTTP login of '%.*s' from %s refused: %s", BYTES_ARGS(request->user),
                request_peer(request), request->login.refusal);
    return principal_refuse_login(request);
}

static void login_decided(struct login *login, const struct user *user) {
    struct request *request = CONTAINER_OF(login, struct request, login);
    request_continue(request, user != NULL ? logged_in : login_failed);
}

static bool log_in(struct request *request, struct amqp_bytes user, struct amqp_bytes password) {
    request->user = user;
    request->login.done = login_decided;
    struct credentials credentials = {.user = user,
                                      .password = password,
                                      .address = bytes_of(request_peer(request)),
                                      .loopback = is_on_this_machine(request)};
    enum outcome outcome = auth_login(request->auth, &request->login, &credentials);
    if (outcome == OUTCOME_LATER)
        return request_await_callback(request);
    return outcome == OUTCOME_DONE ? logged_in(request) : login_failed(request);
}

bool principal_basic_credentials(struct request *request, struct credentials *credentials) {
    const char *authorization = request_header(request, "Authorization");
    if (!is_scheme(authorization, "Basic "))
        return false;
    struct buffer decoded = {0};
    bool is_base64 = put_from_base64(&decoded, bytes_of(authorization + strlen("Basic ")));
    struct amqp_bytes pair = pool_keep_buffer(&request->pool, decoded);
    const uint8_t *colon = is_base64 && pair.size > 0 ? memchr(pair.data, ':', pair.size) : NULL;
    if (colon == NULL)
        return false;
    size_t name_size = (size_t)(colon - pair.data);
    *credentials = (struct credentials){.user = {pair.data, name_size},
                                        .password = {colon + 1, pair.size - name_size - 1},
                                        .loopback = is_on_this_machine(request)};
    return true;
}

static bool log_in_with_token(struct request *request, const char *token) {
    struct buffer user = {0};
    put_bytes(&user, tokens_user(request->tokens, token));
    request->user = pool_keep_buffer(&request->pool, user);
    return user.size > 0 ? logged_in(request) : principal_refuse_login(request);
}

bool principal_log_in(struct request *request, struct amqp_bytes user, struct amqp_bytes password,
                      request_step *step) {
    request->after_login = step;
    return log_in(request, user, password);
}

bool principal_renew(struct request *request, struct amqp_bytes user, struct amqp_bytes key,
                     request_step *step) {
    request->after_login = step;
    request->user = user;
    struct credentials credentials = {.user = user, .loopback = is_on_this_machine(request)};
    if (auth_bars_guest(request->settings, &credentials))
        request->login.refusal = "guest may log in from loopback only";
    else if (!auth_use_renewal(request->auth, user, key))
        request->login.refusal = "the renewal key is unknown or has ended";
    else
        return logged_in(request);
    return login_failed(request);
}

bool principal_identify(struct request *request, request_step *step) {
    request->after_login = step;
    /* The metrics port has no other routes. */
    if (request->listener == VIA_LOCAL_SOCKET || request->listener == VIA_METRICS_PORT) {
        request->user = bytes_of(LOCAL_USER);
        request->roles = ROLE_MANAGEMENT | ROLE_MONITORING;
        if (request->listener == VIA_LOCAL_SOCKET)
            request->roles |= ROLE_POLICYMAKER | ROLE_ADMINISTRATOR | ROLE_IMPERSONATOR;
        return step(request);
    }
    struct credentials given;
    if (principal_basic_credentials(request, &given))
        return log_in(request, given.user, given.password);
    const char *token = principal_token(request);
    return token != NULL ? log_in_with_token(request, token) : principal_refuse_login(request);
}

bool principal_has_role(const struct request *request, unsigned role) {
    return (request->roles & role) == role;
}

bool principal_check_role(struct request *request, unsigned role) {
    if (principal_has_role(request, ROLE_MANAGEMENT | role))
        return true;
    const char *missing = !principal_has_role(request, ROLE_MANAGEMENT) ? "management"
                          : role == ROLE_MONITORING                     ? "monitor"
                          : role == ROLE_POLICYMAKER                    ? "policymaker"
                                                                        : "administrator";
    return amqp_fail(&request->error, AMQP_ACCESS_REFUSED, "Not %s user", missing);
}

bool principal_may_enter(const struct request *request, struct amqp_bytes vhost) {
    return request->listener == VIA_LOCAL_SOCKET ||
           auth_permission(request->auth, request->user, vhost) != NULL;
}

static bool principal_may_see(const struct request *request, struct amqp_bytes vhost) {
    return principal_has_role(request, ROLE_MONITORING) || principal_may_enter(request, vhost);
}

bool principal_may_watch(const struct request *request, struct amqp_bytes user) {
    return principal_has_role(request, ROLE_MONITORING) || bytes_equal(user, request->user);
}

static struct access access_of(const struct request *request) {
    return (struct access){
        .auth = request->auth, .user = request->user, .vhost = request->vhost_name};
}

bool principal_check(struct request *request, enum access_kind kind, enum resource_kind resource,
                     struct amqp_bytes name) {
    struct access access = access_of(request);
    return request->listener == VIA_LOCAL_SOCKET ||
           access_check(&access, kind, resource, name, &request->error);
}

bool principal_may_read(const struct request *request, struct amqp_bytes vhost,
                        enum resource_kind resource, struct amqp_bytes name) {
    struct access access = {.auth = request->auth, .user = request->user, .vhost = vhost};
    struct amqp_error error;
    return request->listener == VIA_LOCAL_SOCKET ||
           access_check(&access, ACCESS_READ, resource, name, &error);
}

bool principal_check_declare(struct request *request, enum resource_kind resource,
                             struct amqp_bytes name, struct amqp_bytes arguments) {
    struct access access = access_of(request);
    return request->listener == VIA_LOCAL_SOCKET ||
           access_check_declare(&access, resource, name, arguments, &request->error);
}

bool principal_check_topic_binding(struct request *request, const struct binding_spec *binding) {
    struct access access = access_of(request);
    return access_check_topic_binding(&access, binding->source, binding->routing_key,
                                      &request->error);
}

bool principal_check_topic_publish(struct request *request, const struct message *message) {
    struct access access = access_of(request);
    struct amqp_properties properties;
    properties_decode(message->properties, &properties);
    return access_check_topic_publish(&access, message->exchange, message->routing_key,
                                      properties.headers, &request->error);
}

static bool is_visible(void *request, struct amqp_bytes vhost) {
    return principal_may_see(request, vhost);
}

void principal_start_walk(struct request *request, struct walk_plan plan) {
    struct walk_scope scope = {request->vhost, is_visible, request};
    request->walk = walk_new(request_topology(request), scope, plan);
}

struct editor principal_editor(struct request *request) {
    struct editor editor = {
        .topology = request_topology(request),
        .auth = request->auth,
        .user = request->listener == VIA_LOCAL_SOCKET ? (struct amqp_bytes){0} : request->user,
    };
    snprintf(editor.author, sizeof editor.author, "'%.*s' from %s", BYTES_ARGS(request->user),
             request_peer(request));
    return editor;
}

void principal_log_change(const struct request *request, const char *what, uint64_t count) {
    const char *kind = request_variable(request, "queue").data != NULL ? "queue" : "exchange";
    log_info("%s '%.*s' in vhost '%.*s': %s by '%.*s' from %s (%" PRIu64 " messages)", kind,
             BYTES_ARGS(request_variable(request, kind)), BYTES_ARGS(request->vhost_name), what,
             BYTES_ARGS(request->user), request_peer(request), count);
}
