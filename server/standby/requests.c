#include "server/standby/requests.h"

#include <stdio.h>

#include "server/api/principal.h"
#include "server/auth/password.h"
#include "server/peer/relay.h"

struct job {
    const struct standby_requests *all;
    struct request *request;
    struct standby_login login;
    struct forward forward;
    struct buffer copy; /* of the request, until the relay has it */
    struct stream client, leader;
    struct relay *relay;
};

static void end_job(void *context) {
    struct job *job = context;
    standby_login_cancel(&job->login);
    forward_cancel(&job->forward);
    buffer_free(&job->copy);
    if (job->relay == NULL)
        return;
    relay_free(job->relay);
    stream_close(job->leader);
    job->relay = NULL;
}

static bool reply_no_leader(struct request *request) {
    const char *problem = replicator_report(cluster_replicator(request->node->cluster)).problem;
    reply_header(request, "Retry-After", "1");
    return reply_error(request, STATUS_UNAVAILABLE, "no_leader",
                       problem != NULL ? problem : "the leader cannot be reached");
}

/* The leader's reply has gone to the client as it came, and has said that the connection ends. */
static void hang_up(void *context) {
    struct job *job = context;
    end_job(job);
    http_request_hang_up(job->request->http);
}

static void on_forward_begin(struct forward *forward, struct stream leader) {
    struct job *job = CONTAINER_OF(forward, struct job, forward);
    stream_read_ahead(leader);
    job->leader = leader;
    job->relay =
        relay_new(&(struct relay_options){cluster_network(job->request->node->cluster)->base,
                                          job->client, leader, job->copy, hang_up, job});
    job->copy = (struct buffer){0};
}

static void on_forward_end(struct forward *forward) {
    struct job *job = CONTAINER_OF(forward, struct job, forward);
    if (job->relay != NULL)
        hang_up(job);
    else
        request_continue(job->request, reply_no_leader);
}

static bool pass_on(struct request *request) {
    struct job *job = request->job;
    char origin[128];
    snprintf(origin, sizeof origin, "%d %s", request->listener, request_peer(request));
    if (!forward_start(job->all->forwards, &job->forward, PURPOSE_HTTP))
        return reply_no_leader(request);
    http_request_copy(request->http, FORWARDED_HEADER, origin, &job->copy);
    job->client =
        (struct stream){http_request_lend_socket(request->http), http_request_tls(request->http)};
    return request_await_callback(request);
}

/* The leader has the last word on a login, and logs it. */
static bool not_logged_in(struct request *request) {
    const struct job *job = request->job;
    return forwards_have_leader(job->all->forwards) ? pass_on(request)
                                                    : principal_refuse_login(request);
}

static void on_login(struct standby_login *login, unsigned roles) {
    struct request *request = CONTAINER_OF(login, struct job, login)->request;
    request->user = login->user;
    request->roles = roles;
    request_continue(request, roles != 0 ? route_to_handler : not_logged_in);
}

static bool log_in(struct request *request) {
    struct job *job = request->job;
    struct credentials given;
    if (!principal_basic_credentials(request, &given) || given.password.size > PASSWORD_SIZE_MAX ||
        auth_bars_guest(request->settings, &given))
        return principal_token(request) != NULL ? pass_on(request) : not_logged_in(request);
    job->login.user = given.user;
    job->login.password = given.password;
    standby_login_start(job->all->logins, &job->login);
    return request_await_callback(request);
}

bool standby_route(const struct standby_requests *requests, struct request *request) {
    struct job *job = request_new_job(request, sizeof *job, end_job);
    *job = (struct job){requests, request, .login.done = on_login,
                        .forward = {.begin = on_forward_begin, .end = on_forward_end}};
    if (!route_find(request, requests->routes) || !request->route->on_standby)
        return pass_on(request);
    if (request->listener == VIA_LOCAL_SOCKET || request->listener == VIA_METRICS_PORT ||
        request->route->open || principal_is_another_site(request))
        return route_request(request, requests->routes);
    return log_in(request);
}
