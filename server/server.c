#include "server/server.h"

#include <errno.h>
#include <malloc.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/memory.h"
#include "server/api/routes/routes.h"
#include "server/net/tls.h"
#include "storage/damage.h"

static const int handled_signals[HANDLED_SIGNAL_COUNT] = {SIGTERM, SIGINT, SIGHUP};

static void reload_certificates(struct server *server) {
    if (server->tls == NULL)
        return;
    SSL_CTX *fresh = tls_load(server->settings);
    if (fresh == NULL) {
        log_warning("keeping the certificates in use");
        return;
    }
    SSL_CTX_free(server->tls);
    server->tls = fresh;
    log_info("reloaded the certificates");
}

static void on_signal(evutil_socket_t number, short what, void *context) {
    (void)what;
    struct server *server = context;
    if (number != SIGHUP) {
        server->stopping = true;
        return;
    }
    settings_reload(&server->current);
    server->reloads++;
    reload_certificates(server);
}

static bool start_events(struct server *server) {
    struct event_base *base = server->base = event_base_new();
    for (size_t i = 0; i < ARRAY_COUNT(handled_signals); i++) {
        if (base != NULL)
            server->signals[i] = evsignal_new(base, handled_signals[i], on_signal, server);
        if (server->signals[i] == NULL || event_add(server->signals[i], NULL) != 0) {
            log_error("cannot start the event loop: %s", strerror(errno));
            return false;
        }
    }
    return true;
}

static void prepare_process(const struct settings *settings) {
    damage_catch_crashes(settings->data_dir);
    signal(SIGPIPE, SIG_IGN);
    /* By default the heap shrinks after each burst of large messages, and faults back in. */
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    /* The loop's malloc_trim cannot shrink an arena that a thread has to itself. */
    mallopt(M_ARENA_MAX, 1);
    /* Millions of small blocks that were freed would otherwise be merged all at once. */
    mallopt(M_MXFAST, 0);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

bool server_open(struct server *server, const struct settings *settings,
                 const struct listener *listeners) {
    *server =
        (struct server){.settings = &server->current, .current = *settings, .listeners = listeners};
    prepare_process(settings);
    bool serves_tls = listeners[LISTENER_AMQPS].fd >= 0 || listeners[LISTENER_HTTPS].fd >= 0;
    return (!serves_tls || (server->tls = tls_load(settings)) != NULL) && start_events(server);
}

void server_close(struct server *server) {
    SSL_CTX_free(server->tls);
    /* Without their handlers, a repeated signal would turn this orderly end into a kill. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (size_t i = 0; i < ARRAY_COUNT(server->signals) && server->signals[i] != NULL; i++)
        event_free(server->signals[i]);
    if (server->base != NULL)
        event_base_free(server->base);
}

/* Management logins are by password, so a browser is not asked for a certificate. */
static SSL *new_https(void *context) {
    struct server *server = context;
    SSL *tls = SSL_new(server->tls);
    if (tls != NULL)
        SSL_set_verify(tls, SSL_VERIFY_NONE, NULL);
    return tls;
}

struct api_options server_api_options(struct server *server) {
    return (struct api_options){
        .base = server->base,
        .node = {.settings = server->settings, .listeners = server->listeners, .tls = &server->tls},
        .routes = all_routes,
        .new_tls = new_https,
        .context = server,
    };
}
