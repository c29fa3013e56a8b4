#include "server/run/supervisor.h"

#include "server/run/announce.h"
#include "server/run/children.h"
#include "server/run/command.h"
#include "server/run/report.h"
#include "server/run/snapshot.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { REQUESTS_MAX = 64 };

struct supervisor {
    struct broker_process *process;
    run_broker *run_broker;
    struct snapshot snapshot;
    struct children inherited;
    sigset_t original_mask;
    int signals;
    int link;

    pid_t broker; /* 0 when there is none, as for `command`. */
    pid_t command;
    bool serving;
    bool has_served;
    bool stopping;
    bool restart_wanted;
    bool reset_wanted;
    int requests[REQUESTS_MAX]; /* Answered once the next broker serves. */
    size_t request_count;

    int command_status;
    bool broker_failed;
};

static void close_requests(struct supervisor *supervisor) {
    while (supervisor->request_count > 0)
        close(supervisor->requests[--supervisor->request_count]);
}

static void answer_requests(struct supervisor *supervisor, const char *response) {
    for (size_t i = 0; i < supervisor->request_count; i++)
        send(supervisor->requests[i], response, strlen(response), MSG_NOSIGNAL | MSG_DONTWAIT);
    close_requests(supervisor);
}

/* No broker follows, so clients are refused from now on and not left waiting. */
static void give_up(struct supervisor *supervisor) {
    supervisor->broker_failed = true;
    listeners_close(supervisor->process->listeners);
}

static void start_broker(struct supervisor *supervisor) {
    supervisor->restart_wanted = supervisor->reset_wanted = false;
    pid_t pid = child_fork(&supervisor->original_mask);
    if (pid == 0) {
        setsid(); /* Ctrl-C is for the command, whose clean-up may still need the broker. */
        close_requests(supervisor);
        close(supervisor->signals);
        close(supervisor->link);
        exit(supervisor->run_broker(supervisor->process->settings, supervisor->process->listeners));
    }
    if (pid > 0)
        supervisor->broker = pid;
    else
        give_up(supervisor);
}

static void stop_broker(struct supervisor *supervisor) {
    supervisor->stopping = true;
    if (supervisor->broker != 0)
        kill(supervisor->broker, SIGTERM);
}

static void on_serving(struct supervisor *supervisor) {
    const struct broker_process *process = supervisor->process;
    supervisor->serving = true;
    answer_requests(supervisor, "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n");
    if (supervisor->has_served || supervisor->stopping)
        return;
    supervisor->has_served = true;
    if (process->settings->command == NULL) {
        announce_addresses(process->listeners);
        return;
    }
    pid_t pid = child_fork(&supervisor->original_mask);
    if (pid == 0)
        command_exec(process->settings, process->listeners);
    if (pid > 0) {
        supervisor->command = pid;
    } else {
        supervisor->command_status = EXIT_FAILURE;
        stop_broker(supervisor);
    }
}

static void read_reports(struct supervisor *supervisor) {
    struct report report;
    while (report_receive(supervisor->link, &report)) {
        if (report.serving) {
            on_serving(supervisor);
            continue;
        }
        supervisor->restart_wanted = true;
        supervisor->reset_wanted |= report.control == RUN_RESET;
        if (report.request < 0)
            continue;
        if (supervisor->request_count < REQUESTS_MAX)
            supervisor->requests[supervisor->request_count++] = report.request;
        else
            close(report.request);
    }
}

static void on_broker_exit(struct supervisor *supervisor, int status) {
    read_reports(supervisor); /* Its last words say whether it meant to end. */
    supervisor->broker = 0;
    supervisor->serving = false;
    int ended_by = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    bool as_asked = status == 0 || (ended_by == SIGKILL && supervisor->restart_wanted) ||
                    (ended_by == SIGTERM && supervisor->stopping);
    if (!as_asked) {
        if (ended_by != 0)
            log_error("the broker ended unexpectedly: %s", strsignal(ended_by));
        give_up(supervisor);
    } else if (supervisor->stopping || !supervisor->restart_wanted) {
        listeners_close(supervisor->process->listeners);
    } else if (supervisor->reset_wanted && !snapshot_restore(&supervisor->snapshot)) {
        give_up(supervisor);
    } else {
        if (supervisor->reset_wanted)
            *supervisor->process->clock_offset_ms = 0;
        start_broker(supervisor);
    }
    if (supervisor->broker == 0)
        answer_requests(supervisor, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n"
                                    "Content-Type: application/json\r\n\r\n"
                                    "{\"error\":\"unavailable\",\"reason\":\"the broker did not "
                                    "start again; its log says why\"}");
}

static int signal_status(int signal_number) {
    return 128 + signal_number;
}

static void on_command_exit(struct supervisor *supervisor, int status) {
    supervisor->command = 0;
    supervisor->command_status =
        WIFSIGNALED(status) ? signal_status(WTERMSIG(status)) : WEXITSTATUS(status);
    stop_broker(supervisor);
}

static void reap(struct supervisor *supervisor) {
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid == supervisor->broker)
            on_broker_exit(supervisor, status);
        else if (pid == supervisor->command)
            on_command_exit(supervisor, status);
    }
}

static void on_signal(struct supervisor *supervisor, const struct signalfd_siginfo *info) {
    int number = (int)info->ssi_signo;
    bool is_run = supervisor->process->settings->command != NULL;
    if (number == SIGCHLD) {
        reap(supervisor);
    } else if (supervisor->command != 0) {
        /* A key at the terminal has reached the command already. */
        bool typed = info->ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);
        if (!typed)
            kill(supervisor->command, number);
    } else if (number == SIGHUP && !is_run) {
        if (supervisor->serving)
            kill(supervisor->broker, SIGHUP);
    } else {
        if (is_run && !supervisor->has_served)
            supervisor->command_status = signal_status(number);
        stop_broker(supervisor);
    }
}

static void watch(struct supervisor *supervisor) {
    while (supervisor->broker != 0 || supervisor->command != 0) {
        struct pollfd watched[] = {{.fd = supervisor->signals, .events = POLLIN},
                                   {.fd = supervisor->link, .events = POLLIN}};
        struct signalfd_siginfo info;
        poll(watched, 2, -1);
        read_reports(supervisor);
        while (read(supervisor->signals, &info, sizeof info) == sizeof info)
            on_signal(supervisor, &info);
    }
}

/* What it opens lasts as long as the process. */
static bool prepare(struct supervisor *supervisor) {
    static const int handled[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t mask;
    sigemptyset(&mask);
    for (size_t i = 0; i < sizeof handled / sizeof handled[0]; i++)
        sigaddset(&mask, handled[i]);
    signal(SIGCHLD, SIG_DFL); /* Inherited as ignored, it would discard the exit statuses. */
    sigprocmask(SIG_BLOCK, &mask, &supervisor->original_mask);
    supervisor->signals = signalfd(-1, &mask, SFD_NONBLOCK | SFD_CLOEXEC);

    int pair[2];
    void *shared =
        mmap(NULL, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (supervisor->signals < 0 || shared == MAP_FAILED ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0) {
        log_error("cannot supervise a broker: %s", strerror(errno));
        return false;
    }
    supervisor->link = pair[0];
    supervisor->process->link = pair[1];
    supervisor->process->clock_offset_ms = shared;
    snapshot_take(&supervisor->snapshot, supervisor->process->settings->data_dir);
    return true;
}

int supervise(struct broker_process *process, run_broker *broker) {
    struct supervisor supervisor = {.process = process, .run_broker = broker};
    if (!prepare(&supervisor))
        return EXIT_FAILURE;
    children_adopt(&supervisor.inherited);
    start_broker(&supervisor);
    watch(&supervisor);
    children_end(&supervisor.inherited);
    if (supervisor.command_status == EXIT_SUCCESS && supervisor.broker_failed)
        return EXIT_FAILURE;
    return supervisor.command_status;
}
