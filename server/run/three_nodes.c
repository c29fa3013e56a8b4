#include "server/run/three_nodes.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "server/run/children.h"
#include "server/settings/setting_values.h"

/* Below the ports that the kernel hands out, so that none is taken while its node is down. */
enum { PORT_MIN = 16384, PORT_COUNT = 16000, PORT_ATTEMPTS = 100 };

struct child {
    struct settings settings; /* borrows from the given ones */
    struct listener listeners[LISTENER_COUNT];
    char directory[PATH_MAX];
    pid_t pid;
};

static bool are_ports_free(int first, int count) {
    for (int port = first; port < first + count; port++) {
        struct listener probe;
        if (!listener_try(&probe, "127.0.0.1", port))
            return false;
        close(probe.fd);
    }
    return true;
}

static bool choose_members(struct node_list *members) {
    for (int attempt = 0; attempt < PORT_ATTEMPTS; attempt++) {
        int port = PORT_MIN + (int)arc4random_uniform(PORT_COUNT);
        char list[96], first[24];
        snprintf(first, sizeof first, "127.0.0.1:%d", port);
        snprintf(list, sizeof list, "%s,127.0.0.1:%d,127.0.0.1:%d", first, port + 2, port + 4);
        if (are_ports_free(port, 2 * NODE_COUNT))
            return node_list_parse(members, list, first, &(struct setting_error){0});
    }
    log_error("cannot find free ports for the nodes");
    return false;
}

static bool write_secret(const char *path) {
    uint64_t secret[2];
    arc4random_buf(secret, sizeof secret);
    FILE *file = fopen(path, "we");
    if (file != NULL)
        fprintf(file, "%016" PRIx64 "%016" PRIx64 "\n", secret[0], secret[1]);
    if (file != NULL && fclose(file) == 0)
        return true;
    log_error("cannot write %s: %s", path, strerror(errno));
    return false;
}

static bool prepare(struct child *child, size_t index, const struct settings *common,
                    const struct listener *listeners) {
    struct settings *settings = &child->settings;
    *settings = *common;
    settings->members.self = index;
    if (index == 0) {
        memcpy(child->listeners, listeners, sizeof child->listeners);
        return true;
    }
    snprintf(child->directory, sizeof child->directory, "%s/node-%zu", common->data_dir, index + 1);
    settings->data_dir = child->directory;
    settings->port = settings->http_port = 0;
    settings->tls_port = settings->https_port = settings->metrics_port = PORT_UNSET;
    return listeners_open(child->listeners, settings);
}

static bool start(struct child *child, run_broker *node, const sigset_t *mask) {
    child->pid = child_fork(mask);
    if (child->pid == 0)
        exit(node(&child->settings, child->listeners));
    return child->pid > 0;
}

/* Returns false if a node has ended by itself. */
static bool restart_killed(struct child *children, run_broker *node, const sigset_t *mask) {
    for (struct child *child = children; child < children + NODE_COUNT; child++) {
        int status;
        if (waitpid(child->pid, &status, WNOHANG) <= 0)
            continue;
        child->pid = 0;
        if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL || !start(child, node, mask))
            return false;
    }
    return true;
}

/* Nothing is kept, so nothing need be handed over. */
static void kill_all(const struct child *children) {
    for (const struct child *child = children; child < children + NODE_COUNT; child++)
        if (child->pid > 0 && kill(child->pid, SIGKILL) == 0)
            waitpid(child->pid, NULL, 0);
}

int run_three_nodes(const struct settings *settings, const struct listener *listeners,
                    run_broker *node) {
    static struct child children[NODE_COUNT];
    char secret[PATH_MAX];
    snprintf(secret, sizeof secret, "%s/secret", settings->data_dir);
    struct settings common = *settings;
    common.cluster_secret_file = secret;
    sigset_t handled, original;
    sigemptyset(&handled);
    sigaddset(&handled, SIGCHLD);
    sigaddset(&handled, SIGTERM);
    sigprocmask(SIG_BLOCK, &handled, &original);
    bool is_well = choose_members(&common.members) && write_secret(secret);
    for (size_t i = 0; i < NODE_COUNT && is_well; i++)
        is_well =
            prepare(&children[i], i, &common, listeners) && start(&children[i], node, &original);
    while (is_well && sigwaitinfo(&handled, NULL) != SIGTERM)
        is_well = restart_killed(children, node, &original);
    kill_all(children);
    return is_well ? EXIT_SUCCESS : EXIT_FAILURE;
}
