#include "server/standby/standby.h"

#include <stdlib.h>

#include "server/standby/clients.h"
#include "server/standby/requests.h"

struct standby {
    struct standby_requests requests;
    struct standby_clients *clients;
    struct api *api;
};

static bool route(void *requests, struct request *request) {
    return standby_route(requests, request);
}

struct standby *standby_start(const struct api_options *api, SSL_CTX *const *tls) {
    const struct node *node = &api->node;
    struct standby *standby = must_malloc(sizeof *standby);
    standby->requests = (struct standby_requests){forwards_new(node->cluster),
                                                  standby_logins_new(node->cluster), api->routes};
    standby->clients = standby_clients_new(api->base, standby->requests.forwards, node->settings,
                                           node->listeners, tls);
    struct api_options options = *api;
    options.route = route;
    options.route_context = &standby->requests;
    standby->api = api_start(&options);
    if (standby->api != NULL)
        return standby;
    standby_stop(standby);
    return NULL;
}

void standby_review(struct standby *standby) {
    forwards_review(standby->requests.forwards);
    standby_clients_review(standby->clients);
    api_apply_limits(standby->api);
}

void standby_stop(struct standby *standby) {
    api_stop(standby->api);
    standby_clients_free(standby->clients);
    standby_logins_free(standby->requests.logins);
    forwards_free(standby->requests.forwards);
    free(standby);
}
