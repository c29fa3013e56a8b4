#include "server/serve.h"

#include <errno.h>
#include <malloc.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "server/api/api.h"
#include "server/api/routes/routes.h"
#include "server/definitions/file.h"
#include "server/net/acceptor.h"
#include "server/net/tls.h"
#include "storage/damage.h"

enum {
    SETTLE_TIMEOUT_US = 250 * 1000,
    SHUTDOWN_TIMEOUT_US = 2000 * 1000, /* includes the time to settle */
};

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct server {
    const struct settings *settings;
    struct broker_options broker_options;
    struct loop loop;
    SSL_CTX *tls;
    struct connections *connections;
    struct acceptor *amqp, *amqps;
    struct api *api;
    struct definitions_file *definitions;
    struct event *signals[ARRAY_COUNT(handled_signals)];
    bool stopping;
};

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
    if (number == SIGHUP)
        reload_certificates(server);
    else
        server->stopping = true;
}

static bool start_events(struct server *server) {
    struct event_base *base = server->loop.base = event_base_new();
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

struct broker_options broker_options_of(const struct settings *settings, struct auth *auth) {
    return (struct broker_options){
        .data_directory = settings->data_dir,
        .persist_all = settings->persist == PERSIST_ALL,
        .quorum_by_default = settings->default_queue_type == DEFAULT_QUORUM,
        .consumer_timeout_ms = settings->consumer_timeout_ms,
        .memory_limit = settings->memory_limit,
        .disk_reserve = settings->disk_reserve,
        .max_queues = settings->max_queues,
        .max_exchanges = settings->max_exchanges,
        .max_bindings = settings->max_bindings,
        .max_consumers = settings->max_consumers,
        .max_unacked = settings->max_unacked,
        .max_transaction_size = settings->max_transaction_size,
        .wall_ms = clock_wall_ms(),
        .monotonic_us = clock_monotonic_us(),
        .clock_offset_ms = run_clock_offset_ms(),
        .restore_access = auth_restore,
        .context = auth,
    };
}

static bool open_broker(struct server *server) {
    const struct settings *settings = server->settings;
    struct loop *loop = &server->loop;
    loop->auth = auth_new(settings);
    if (loop->auth == NULL) {
        log_error("cannot prepare for logins: %s", strerror(errno));
        return false;
    }
    server->broker_options = broker_options_of(settings, loop->auth);
    struct store_error store_error;
    loop->broker = broker_open(&server->broker_options, &store_error);
    if (loop->broker == NULL) {
        log_error("%s", store_error.text);
        return false;
    }
    struct amqp_error error;
    bool is_new = broker_is_new(loop->broker);
    if (!auth_start(loop->auth, loop->broker, &error)) {
        log_error("%s", error.text);
        return false;
    }
    if (settings->definitions == NULL)
        return true;
    server->definitions = definitions_file_load(settings, loop->broker, loop->auth, is_new);
    return server->definitions != NULL;
}

/* Management logins are by password, so a browser is not asked for a certificate. */
static SSL *new_https(void *context) {
    struct server *server = context;
    SSL *tls = SSL_new(server->tls);
    if (tls != NULL)
        SSL_set_verify(tls, SSL_VERIFY_NONE, NULL);
    return tls;
}

static void set_time(void *context) {
    struct server *server = context;
    loop_set_time(&server->loop);
}

static bool start(struct server *server, const struct listener *listeners) {
    const struct settings *settings = server->settings;
    struct loop *loop = &server->loop;
    int amqps = listeners[LISTENER_AMQPS].fd;
    if ((amqps >= 0 || listeners[LISTENER_HTTPS].fd >= 0) &&
        (server->tls = tls_load(settings)) == NULL)
        return false;
    if (!start_events(server) || !open_broker(server))
        return false;
    if (settings->guest_from_anywhere && auth_user_named(loop->auth, bytes_of("guest")) != NULL)
        log_warning("guest may log in from any address; give a real broker users of its own");
    loop->sessions = sessions_new(settings, loop->broker, loop->auth);
    if (!loop_start(loop))
        return false;
    server->connections = connections_new(loop);
    if (listeners[LISTENER_AMQP].fd >= 0)
        server->amqp = acceptor_new(loop, server->connections, listeners[LISTENER_AMQP].fd, NULL);
    if (amqps >= 0)
        server->amqps = acceptor_new(loop, server->connections, amqps, &server->tls);
    server->api = api_start(&(struct api_options){
        .base = loop->base,
        .node = {.settings = settings,
                 .listeners = listeners,
                 .broker = loop->broker,
                 .auth = loop->auth,
                 .sessions = loop->sessions},
        .routes = all_routes,
        .new_tls = new_https,
        .set_time = set_time,
        .context = server,
    });
    return server->api != NULL;
}

/* A failed store leaves nothing to save, and waiting for its threads could take for ever. */
static void turn(struct server *server, uint64_t until_us) {
    if (!loop_turn(&server->loop, until_us))
        _exit(EXIT_FAILURE);
}

static void stop_listening(struct server *server) {
    acceptor_free(server->amqp);
    acceptor_free(server->amqps);
    api_stop(server->api);
    server->amqp = server->amqps = NULL;
    server->api = NULL;
}

/* Takes in what clients have already sent, and commits it, so that their confirms go out. */
static void settle_input(struct server *server, uint64_t until_us) {
    struct loop *loop = &server->loop;
    do {
        uint64_t batch = broker_sync(loop->broker);
        turn(server, 0);
        while (!broker_is_synced(loop->broker, batch) && loop->now_us < until_us)
            turn(server, until_us);
    } while (loop->was_active && loop->now_us < until_us);
}

static void shut_down(struct server *server) {
    struct loop *loop = &server->loop;
    uint64_t began_us = loop->now_us;
    log_info("shutting down");
    stop_listening(server);
    broker_stop(loop->broker);
    settle_input(server, began_us + SETTLE_TIMEOUT_US);
    sessions_close_all(loop->sessions, "broker forced connection closure with reason 'shutdown'");
    turn(server, 0);
    uint64_t until_us = began_us + SHUTDOWN_TIMEOUT_US;
    while (!connections_are_gone(server->connections) && loop->now_us < until_us)
        turn(server, until_us);
}

/* Takes apart as much as was started. Returns whether the last commit succeeded. */
static bool finish(struct server *server) {
    struct loop *loop = &server->loop;
    stop_listening(server);
    connections_free(server->connections);
    loop_stop(loop);
    sessions_free(loop->sessions);
    definitions_file_free(server->definitions);
    auth_free(loop->auth);
    bool committed = loop->broker == NULL || broker_close(loop->broker);
    SSL_CTX_free(server->tls);
    /* Without their handlers, a repeated signal would turn this orderly end into a kill. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (size_t i = 0; i < ARRAY_COUNT(server->signals) && server->signals[i] != NULL; i++)
        event_free(server->signals[i]);
    if (loop->base != NULL)
        event_base_free(loop->base);
    return committed;
}

static void prepare_process(const struct settings *settings) {
    damage_catch_crashes(settings->data_dir);
    signal(SIGPIPE, SIG_IGN);
    /* By default the heap shrinks after each burst of large messages, and faults back in. */
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    /* The loop's malloc_trim cannot shrink an arena that a thread has to itself. */
    mallopt(M_ARENA_MAX, 1);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

int serve(const struct settings *settings, const struct listener *listeners) {
    struct server server = {.settings = settings};
    prepare_process(settings);
    bool started = start(&server, listeners);
    if (started) {
        run_serving();
        while (!server.stopping) {
            turn(&server, UINT64_MAX);
            api_end_turn(server.api);
        }
        shut_down(&server);
    }
    return finish(&server) && started ? EXIT_SUCCESS : EXIT_FAILURE;
}
