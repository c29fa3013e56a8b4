#include "server/api/principal.h"
#include "server/api/routes/table.h"
#include "server/api/tokens.h"
#include "server/auth/renewals.h"

static json_t *describe_principal(const struct request *request) {
    const struct user *user = auth_user_named(request->auth, request->user);
    json_t *tags = request->listener == VIA_LOCAL_SOCKET || user == NULL
                       ? json_pack("[s]", "administrator")
                       : value_to_json((struct amqp_value){'A', user->tags});
    return json_pack("{so so sb}", "name", bytes_to_json(request->user), "tags", tags,
                     "is_internal_user", true);
}

static bool grant_token(struct request *request) {
    if (!principal_check_role(request, 0))
        return false;
    json_t *reply = describe_principal(request);
    const json_t *used = json_object_get(request->json, "renewal");
    /* Only the password earns a key, or one that was stolen could outlive its logout. */
    struct renewal_key key;
    bool is_new = used == NULL && json_is_true(json_object_get(request->json, "remember")) &&
                  auth_grant_renewal(request->auth, request->user, &key);
    const char *renewal = is_new ? key.text : json_is_string(used) ? json_string_value(used) : "";
    set_text(reply, "token", tokens_grant(request->tokens, request->user, bytes_of(renewal)));
    if (!is_new)
        return reply_json(request, STATUS_OK, reply);
    set_text(reply, "renewal", key.text);
    return reply_when_stored(request, STATUS_OK, reply);
}

static bool post_login(struct request *request) {
    struct amqp_bytes user = field_name(&request->body, "username");
    bool renews = json_object_get(request->json, "renewal") != NULL;
    struct amqp_bytes secret = field_text(&request->body, renews ? "renewal" : "password");
    if (request->body.failed)
        return false;
    return renews ? principal_renew(request, user, secret, grant_token)
                  : principal_log_in(request, user, secret, grant_token);
}

static bool post_logout(struct request *request) {
    const char *token = principal_token(request), *key = request_header(request, "X-Renewal");
    if (token == NULL)
        return request_refuse(request, "the request has no token to end");
    tokens_end(request->tokens, token);
    if (key == NULL)
        return reply_json(request, STATUS_NO_CONTENT, NULL);
    tokens_end_renewed(request->tokens, request->user, bytes_of(key));
    auth_end_renewal(request->auth, request->user, bytes_of(key));
    return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

static bool get_whoami(struct request *request) {
    return reply_json(request, STATUS_OK, describe_principal(request));
}

const struct api_route login_routes[] = {
    {POST, API("login", post_login), .json = true, .open = true},
    {POST, API("logout", post_logout)},
    {GET, API("whoami", get_whoami)},
    {.pattern = NULL},
};
