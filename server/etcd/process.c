#include "server/etcd/process.h"

#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "server/peer/port.h"

/* In the data directory, and then in that folder, which is etcd's working directory. */
#define FOLDER "etcd"
#define DATA "data"
#define CERTIFICATE "certificate.pem"
#define KEY "key.pem"
#define SOCKET "client:0" /* etcd wants a port even here */

enum { ARGUMENTS_MAX = 32, SOON_US = 10 * 1000 * 1000, STOP_MS = 2000, OUTPUT_LINE_MAX = 4096 };

struct etcd_process {
    char *program;
    const struct network *network;
    char folder_path[PATH_MAX];
    int folder;
    pid_t pid; /* 0 if it is not running */
    struct event *output;
    struct evbuffer *lines;
    char *complaint; /* the line that best says why it ended */
    uint64_t started_us;
    unsigned failures;
};

char *etcd_find_program(const struct settings *settings) {
    const char *name = settings->etcd_program;
    const char *search = strchr(name, '/') != NULL ? "" : getenv("PATH");
    for (const char *next = search != NULL ? search : "/usr/bin"; next != NULL;) {
        char path[PATH_MAX];
        int size = (int)strcspn(next, ":");
        snprintf(path, sizeof path, "%.*s%s%s", size, next, size > 0 ? "/" : "", name);
        if (access(path, X_OK) == 0)
            return realpath(path, NULL);
        next = next[size] == ':' ? next + size + 1 : NULL;
    }
    log_error("a cluster needs the program %s: install the package etcd-server, or see "
              "--etcd-program and --etcd",
              name);
    return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_tree(const char *parent, const char *name) {
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", parent, name);
    if (nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT)
        log_warning("cannot remove %s: %s", path, strerror(errno));
}

void etcd_remove_files(const char *data_directory) {
    remove_tree(data_directory, FOLDER);
}

void etcd_process_remove_data(struct etcd_process *process) {
    remove_tree(process->folder_path, DATA);
    process->failures = 0;
}

bool etcd_process_has_data(const struct etcd_process *process) {
    return faccessat(process->folder, DATA "/member/wal", F_OK, 0) == 0;
}

static struct peer_url url_of(const char *host, unsigned port) {
    struct peer_url url;
    snprintf(url.text, sizeof url.text, strchr(host, ':') ? "https://[%s]:%u" : "https://%s:%u",
             host, port + 1);
    return url;
}

struct peer_url etcd_peer_url(const struct node_address *address) {
    return url_of(address->host, address->port);
}

struct etcd_endpoint etcd_process_endpoint(const struct etcd_process *process) {
    struct etcd_endpoint endpoint = {.timeout_us = process->network->timeout_us};
    snprintf(endpoint.host, sizeof endpoint.host, "/proc/self/fd/%d/" SOCKET, process->folder);
    return endpoint;
}

static void note_line(struct etcd_process *process, char *line) {
    log_debug("etcd: %s", line);
    bool had_panic = process->complaint != NULL && strstr(process->complaint, "panic") != NULL;
    free(had_panic ? line : process->complaint);
    if (!had_panic)
        process->complaint = line;
}

/* Returns false at the end of its output, which is the end of the process. */
static bool read_output(struct etcd_process *process) {
    int size = evbuffer_read(process->lines, event_get_fd(process->output), OUTPUT_LINE_MAX);
    bool goes_on = size > 0 || (size < 0 && errno == EINTR);
    for (char *line; (line = evbuffer_readln(process->lines, NULL, EVBUFFER_EOL_LF)) != NULL;)
        note_line(process, line);
    if (evbuffer_get_length(process->lines) > OUTPUT_LINE_MAX)
        evbuffer_drain(process->lines, SIZE_MAX);
    return goes_on;
}

static void reap(struct etcd_process *process) {
    int fd = event_get_fd(process->output);
    kill(process->pid, SIGKILL);
    waitpid(process->pid, NULL, 0);
    process->pid = 0;
    event_free(process->output);
    close(fd);
}

static void on_output(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct etcd_process *process = context;
    if (read_output(process))
        return;
    reap(process);
    bool is_soon = clock_monotonic_us() < process->started_us + SOON_US;
    process->failures = is_soon ? process->failures + 1 : 0;
    log_warning("etcd has ended, and will be started again; its last words: %.600s",
                process->complaint != NULL ? process->complaint : "none");
}

struct command {
    char *arguments[ARGUMENTS_MAX];
    size_t count;
};

__attribute__((format(printf, 2, 3))) static void add(struct command *command, const char *format,
                                                      ...) {
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&command->arguments[command->count++], format, arguments) < 0)
        abort();
    va_end(arguments);
}

static void add_membership(struct command *command, const struct node_list *nodes,
                           const uint64_t *founders) {
    const struct node_address *all = nodes->addresses;
    const struct node_address *own = &all[nodes->self];
    const char *address = peer_listening_address(own->host);
    add(command, "--name=node%zu", nodes->self);
    add(command, "--listen-peer-urls=%s",
        url_of(address != NULL ? address : "0.0.0.0", own->port).text);
    add(command, "--initial-advertise-peer-urls=%s", etcd_peer_url(own).text);
    add(command, "--initial-cluster=node0=%s,node1=%s,node2=%s", etcd_peer_url(&all[0]).text,
        etcd_peer_url(&all[1]).text, etcd_peer_url(&all[2]).text);
    if (founders == NULL)
        add(command, "--initial-cluster-state=existing");
    else
        add(command, "--initial-cluster-token=%" PRIx64 "-%" PRIx64 "-%" PRIx64, founders[0],
            founders[1], founders[2]);
}

/* Its election must be over well within the second in which a dead node is to be dropped. Hosts
 * prove themselves by the secret, whatever address their traffic seems to come from. */
static void add_tuning(struct command *command, uint64_t timeout_ms) {
    static const char *const fixed[] = {
        "--data-dir=" DATA,
        "--listen-client-urls=unix://" SOCKET,
        "--advertise-client-urls=unix://" SOCKET,
        "--peer-cert-file=" CERTIFICATE,
        "--peer-key-file=" KEY,
        "--peer-trusted-ca-file=" CERTIFICATE,
        "--peer-client-cert-auth",
        "--experimental-peer-skip-client-san-verification",
        "--pre-vote",
        "--auto-compaction-mode=revision",
        "--auto-compaction-retention=100",
        "--snapshot-count=1000",
        "--max-wals=2",
        "--logger=zap",
        "--log-level=warn",
    };
    for (size_t i = 0; i < ARRAY_COUNT(fixed); i++)
        add(command, "%s", fixed[i]);
    add(command, "--heartbeat-interval=%" PRIu64, timeout_ms / 60);
    add(command, "--election-timeout=%" PRIu64, timeout_ms / 60 * 8);
}

/* It gets no environment, where ETCD_ variables could change it, and a process group of its own, so
 * that Ctrl-C leaves it running until the node has handed over. */
static void become_etcd(const struct etcd_process *process, char **arguments, int output,
                        pid_t parent) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == parent && fchdir(process->folder) == 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(output, STDERR_FILENO) >= 0) {
        closefrom(STDERR_FILENO + 1);
        execve(process->program, arguments, (char *[]){NULL});
    }
    _exit(EXIT_FAILURE);
}

void etcd_process_start(struct etcd_process *process, const uint64_t *founders) {
    int output[2];
    if (pipe2(output, O_CLOEXEC) != 0) {
        log_warning("cannot start etcd: %s", strerror(errno));
        return;
    }
    unlinkat(process->folder, SOCKET, 0); /* One that was killed leaves it behind. */
    struct command command = {0};
    add(&command, "%s", process->program);
    add_membership(&command, process->network->nodes, founders);
    add_tuning(&command, process->network->timeout_us / 1000);
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0)
        become_etcd(process, command.arguments, output[1], parent);
    if (pid < 0)
        log_warning("cannot start etcd: %s", strerror(errno));
    while (command.count > 0)
        free(command.arguments[--command.count]);
    close(output[1]);
    if (pid < 0) {
        close(output[0]);
        return;
    }
    free(process->complaint);
    process->complaint = NULL;
    process->pid = pid;
    process->started_us = clock_monotonic_us();
    process->output =
        event_new(process->network->base, output[0], EV_READ | EV_PERSIST, on_output, process);
    event_add(process->output, NULL);
}

bool etcd_process_is_running(const struct etcd_process *process) {
    return process->pid != 0;
}

unsigned etcd_process_failures(const struct etcd_process *process) {
    return process->failures;
}

/* It is written in place, so that a full disk does not keep a node from starting again. */
static bool write_file(const struct etcd_process *process, const char *name, struct buffer *text) {
    int fd = openat(process->folder, name, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    bool written = fd >= 0 && write(fd, text->data, text->size) == (ssize_t)text->size &&
                   ftruncate(fd, (off_t)text->size) == 0;
    if (fd >= 0)
        close(fd);
    return written;
}

static bool write_credentials(const struct etcd_process *process, const struct secret *secret) {
    struct buffer certificate = {0}, key = {0};
    bool written = secret_etcd_credentials(secret, process->network->nodes, &certificate, &key) &&
                   write_file(process, CERTIFICATE, &certificate) && write_file(process, KEY, &key);
    buffer_free(&certificate);
    buffer_free(&key);
    return written;
}

struct etcd_process *etcd_process_new(char *program, const struct network *network,
                                      const struct settings *settings,
                                      const struct secret *secret) {
    struct etcd_process *process = must_malloc(sizeof *process);
    *process =
        (struct etcd_process){.program = program, .network = network, .lines = evbuffer_new()};
    snprintf(process->folder_path, sizeof process->folder_path, "%s/" FOLDER, settings->data_dir);
    mkdir(process->folder_path, S_IRWXU);
    process->folder = open(process->folder_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (process->folder >= 0 && write_credentials(process, secret))
        return process;
    log_error("cannot prepare %s: %s", process->folder_path, strerror(errno));
    etcd_process_free(process);
    return NULL;
}

/* On SIGTERM an etcd that leads hands over first. */
static void stop(struct etcd_process *process) {
    struct pollfd output = {.fd = event_get_fd(process->output), .events = POLLIN};
    uint64_t until_ms = clock_monotonic_ms() + STOP_MS;
    kill(process->pid, SIGTERM);
    for (uint64_t now_ms; (now_ms = clock_monotonic_ms()) < until_ms;)
        if (poll(&output, 1, (int)(until_ms - now_ms)) > 0 && !read_output(process))
            break;
    reap(process);
}

void etcd_process_free(struct etcd_process *process) {
    if (process == NULL)
        return;
    if (process->pid != 0)
        stop(process);
    if (process->folder >= 0)
        close(process->folder);
    evbuffer_free(process->lines);
    free(process->complaint);
    free(process->program);
    free(process);
}
