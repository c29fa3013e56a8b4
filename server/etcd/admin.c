#include "server/etcd/admin.h"

#include <string.h>

static bool call(const struct etcd_endpoint *endpoint, const char *path, json_t *request,
                 struct etcd_error *error) {
    json_t *reply = etcd_call(endpoint, path, request, error);
    json_decref(reply);
    return reply != NULL;
}

/* The caller owns `*id`, which stays NULL if there is no such member. */
static bool find_member(const struct etcd_endpoint *endpoint, const char *peer_url, json_t **id,
                        struct etcd_error *error) {
    json_t *reply = etcd_call(endpoint, "/v3/cluster/member/list", json_object(), error);
    size_t index;
    json_t *member;
    json_array_foreach (json_object_get(reply, "members"), index, member) {
        const char *url = json_string_value(json_array_get(json_object_get(member, "peerURLs"), 0));
        if (url != NULL && strcmp(url, peer_url) == 0 && *id == NULL)
            *id = json_incref(json_object_get(member, "ID"));
    }
    json_decref(reply);
    return reply != NULL;
}

bool etcd_replace_member(const struct etcd_endpoint *endpoint, const char *peer_url,
                         struct etcd_error *error) {
    json_t *id = NULL;
    return find_member(endpoint, peer_url, &id, error) &&
           (id == NULL ||
            call(endpoint, "/v3/cluster/member/remove", json_pack("{so}", "ID", id), error)) &&
           call(endpoint, "/v3/cluster/member/add", json_pack("{s[s]}", "peerURLs", peer_url),
                error);
}

bool etcd_check_member(const struct etcd_endpoint *endpoint, const char *successor_url,
                       struct etcd_error *error) {
    json_t *status = etcd_call(endpoint, "/v3/maintenance/status", json_object(), error);
    const json_t *leader = json_object_get(status, "leader");
    bool leads =
        json_equal(leader, json_object_get(json_object_get(status, "header"), "member_id"));
    json_t *id = NULL;
    if (leads && successor_url != NULL && find_member(endpoint, successor_url, &id, error) &&
        id != NULL)
        call(endpoint, "/v3/maintenance/transfer-leadership", json_pack("{so}", "targetID", id),
             error);
    json_decref(status);
    return leader != NULL;
}
