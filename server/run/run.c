#include "server/run/run.h"

#include "server/run/announce.h"
#include "server/run/report.h"
#include "server/run/scratch.h"
#include "server/run/supervisor.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static uint64_t own_clock_offset_ms;
static struct broker_process process = {.link = -1, .clock_offset_ms = &own_clock_offset_ms};

static void note_bound_ports(struct settings *settings) {
    int *const ports[LISTENER_COUNT] = {
        [LISTENER_AMQP] = &settings->port,
        [LISTENER_AMQPS] = &settings->tls_port,
        [LISTENER_HTTP] = &settings->http_port,
        [LISTENER_HTTPS] = &settings->https_port,
        [LISTENER_METRICS] = &settings->metrics_port,
    };
    for (int kind = 0; kind < LISTENER_COUNT; kind++) {
        if (process.listeners[kind].fd >= 0)
            *ports[kind] = process.listeners[kind].port;
    }
}

static int listen_and_run(struct settings *settings, run_broker *broker) {
    if (!listeners_open(process.listeners, settings))
        return EXIT_FAILURE;
    note_bound_ports(settings);
    process.settings = settings;
    bool supervised = settings->test_controls || settings->command != NULL;
    int status = supervised ? supervise(&process, broker) : broker(settings, process.listeners);
    listeners_close(process.listeners);
    return status;
}

/* A closed standard stream would lend its number to a socket or the store, and the log would be
 * written there. */
static void open_standard_streams(void) {
    int fd;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        continue;
    if (fd >= 0)
        close(fd);
}

int run_main(struct settings *settings, run_broker *broker) {
    open_standard_streams();
    if (settings->data_dir != NULL)
        return listen_and_run(settings, broker);

    struct scratch scratch;
    settings->data_dir = scratch_create(&scratch);
    if (settings->data_dir == NULL)
        return EXIT_FAILURE;
    int status = listen_and_run(settings, broker);
    scratch_remove(&scratch);
    return status;
}

void run_serving(void) {
    announce_in_log(process.settings, process.listeners);
    if (process.link < 0)
        announce_addresses(process.listeners);
    else
        report_send(process.link, (struct report){.serving = true, .request = -1});
}

bool run_hand_over(enum run_control control, int socket) {
    if (process.link < 0 ||
        !report_send(process.link, (struct report){.control = control, .request = socket}))
        return false;
    /* Whoever frees the connection shuts its socket down, which would reach the supervisor's copy
     * too. They get another descriptor under the same number. */
    int placeholder = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (placeholder >= 0) {
        dup3(placeholder, socket, O_CLOEXEC);
        close(placeholder);
    }
    kill(getpid(), control == RUN_RESTART ? SIGTERM : SIGKILL);
    return true;
}

void run_crash(void) {
    if (process.link >= 0)
        report_send(process.link, (struct report){.control = RUN_CRASH, .request = -1});
    kill(getpid(), SIGKILL);
}

uint64_t run_clock_offset_ms(void) {
    return *process.clock_offset_ms;
}

void run_set_clock_offset_ms(uint64_t offset_ms) {
    *process.clock_offset_ms = offset_ms;
}
