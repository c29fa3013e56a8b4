#include "server/api/api.h"

#include <errno.h>
#include <stdlib.h>

#include "server/api/router.h"
#include "server/api/stats.h"
#include "server/api/tokens.h"
#include "server/http/http.h"

enum { ARRIVING_BODIES_MAX = 4 };

struct api {
    struct api_options options;
    struct http *http;
    struct requests *requests;
    struct stats *stats;
    struct tokens *tokens;
};

static bool find_route(struct request *request) {
    const struct api_options *options = CONTAINER_OF(request->node, struct api_options, node);
    return options->route != NULL ? options->route(options->route_context, request)
                                  : route_request(request, options->routes);
}

/* A header that cannot be read gives the least rights. */
static void note_forwarding(struct request *request) {
    const char *origin = http_request_header(request->http, FORWARDED_HEADER);
    if (request->listener != VIA_LOCAL_SOCKET || origin == NULL)
        return;
    bool is_sound = origin[0] >= '0' && origin[0] <= '0' + VIA_LOCAL_SOCKET && origin[1] == ' ';
    request->listener = is_sound ? (enum api_listener)(origin[0] - '0') : VIA_HTTP;
    request->forwarded_peer = is_sound ? origin + 2 : "unknown";
}

static void handle(void *context, struct http_request *http, int listener) {
    struct api *api = context;
    const struct node *node = &api->options.node;
    struct request request = {
        .node = node,
        .broker = node->broker,
        .auth = node->auth,
        .settings = node->settings,
        .stats = api->stats,
        .tokens = api->tokens,
        .http = http,
        .listener = (enum api_listener)listener,
    };
    note_forwarding(&request);
    requests_begin(api->requests, &request, find_route);
}

static SSL *new_tls(void *context) {
    const struct api *api = context;
    return api->options.new_tls(api->options.context);
}

static uint64_t body_size_max(const struct settings *settings, enum api_listener tag) {
    /* JSON writes a control character in six bytes. */
    uint64_t message_size = 6 * (settings->max_message_size + settings->max_header_size);
    return tag == VIA_METRICS_PORT
               ? 0
               : settings->max_http_body + (tag == VIA_LOCAL_SOCKET ? message_size : 0);
}

static bool open_port(struct api *api, enum listener_kind kind, enum api_listener tag) {
    const struct node *node = &api->options.node;
    struct http_listener_options options = {.tag = (int)tag,
                                            .body_size_max = body_size_max(node->settings, tag),
                                            .tls = tag == VIA_HTTPS};
    return node->listeners[kind].fd < 0 ||
           http_listen(api->http, node->listeners[kind].fd, options);
}

/* This broker holds the store's lock, so a socket that is there already is a dead one's. */
static bool open_local_socket(struct api *api) {
    const struct settings *settings = api->options.node.settings;
    struct http_listener_options options = {
        .tag = VIA_LOCAL_SOCKET, .body_size_max = body_size_max(settings, VIA_LOCAL_SOCKET)};
    return http_listen_locally(api->http, settings->data_dir, LOCAL_SOCKET_NAME, options);
}

struct api *api_start(const struct api_options *options) {
    const struct settings *settings = options->node.settings;
    struct api *api = must_calloc(1, sizeof *api);
    api->options = *options;
    node_start(&api->options.node);
    api->requests = requests_new(options->base, options->set_time, options->time_context);
    if (options->node.broker != NULL)
        api->stats = stats_new((struct sampler_options){options->base, &api->options.node,
                                                        options->set_time, options->time_context});
    api->tokens = tokens_new();
    api->http = http_new(&(struct http_options){
        .base = options->base,
        .connections_max = settings->max_http_connections,
        .arriving_bytes_max = ARRIVING_BODIES_MAX * settings->max_http_body,
        .handle = handle,
        .new_tls = new_tls,
        .context = api,
    });
    if (!open_port(api, LISTENER_HTTP, VIA_HTTP) || !open_port(api, LISTENER_HTTPS, VIA_HTTPS) ||
        !open_port(api, LISTENER_METRICS, VIA_METRICS_PORT)) {
        log_error("cannot serve HTTP: %s", strerror(errno));
        api_stop(api);
        return NULL;
    }
    /* A full disk has no room for the socket, and consumers must be served all the same. */
    if (!open_local_socket(api))
        log_warning("cannot create %s/" LOCAL_SOCKET_NAME ", so wqctl needs --url: %s",
                    settings->data_dir, strerror(errno));
    return api;
}

void api_apply_limits(struct api *api) {
    const struct settings *settings = api->options.node.settings;
    http_set_limits(api->http, settings->max_http_connections,
                    ARRIVING_BODIES_MAX * settings->max_http_body);
    for (enum api_listener tag = 0; tag <= VIA_LOCAL_SOCKET; tag++)
        http_set_body_size_max(api->http, (int)tag, body_size_max(settings, tag));
}

void api_end_turn(struct api *api) {
    stats_notice_traffic(api->stats);
}

void api_stop(struct api *api) {
    if (api == NULL)
        return;
    requests_free(api->requests);
    http_free(api->http);
    tokens_free(api->tokens);
    if (api->stats != NULL)
        stats_free(api->stats);
    free(api);
}
