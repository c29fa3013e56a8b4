/* wqdump: reads a store, with or without its broker. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "storage/reader_id.h"
#include "tools/common/flags.h"
#include "tools/common/terminal.h"
#include "tools/wqdump/commands.h"

/* A child ends with this status to be run again, under the next process id. */
enum { EXIT_ID_TAKEN = 75, CHILDREN_MAX = 100 };

/* LMDB trusts its file, so a damaged one can end a reader with any of these. */
static const int damage_signals[] = {SIGBUS, SIGSEGV, SIGABRT, SIGFPE};

static bool run(const struct options *options) {
    /* A listing ends with its reader. A verdict must reach the exit status even then. */
    signal(SIGPIPE, options->verify || options->salvage || options->backup ? SIG_IGN : SIG_DFL);
    if (options->verify)
        return verify_store(options);
    if (options->salvage != NULL)
        return salvage_store(options);
    if (options->backup != NULL)
        return back_up_store(options);
    if (options->definitions)
        return print_definitions(options);
    return options_list_messages(options) ? list_messages(options) : list_queues(options);
}

static int run_as_child(const struct options *options, pid_t parent) {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        return EXIT_FAILURE;
    if (reader_id_is_taken(options->directory))
        _exit(EXIT_ID_TAKEN);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    for (size_t i = 0; i < ARRAY_COUNT(damage_signals); i++)
        signal(damage_signals[i], SIG_DFL);
    bool succeeded = run(options);
    progress_clear();
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE) {
        complain("cannot write the output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int explain_signal(const struct options *options, int number) {
    if (number == SIGPIPE)
        return EXIT_SUCCESS;
    for (size_t i = 0; i < ARRAY_COUNT(damage_signals); i++) {
        if (number == damage_signals[i]) {
            complain("the store in %s is damaged, and reading it failed (%s): see --verify and "
                     "--salvage",
                     options->directory, strsignal(number));
            return EXIT_FAILURE;
        }
    }
    complain("reading the store was cut short (%s)", strsignal(number));
    return EXIT_FAILURE;
}

int main(int argc, char **argv) {
    struct options options;
    int status = options_parse(&options, argc, argv);
    if (status != FLAGS_PROCEED)
        return status;
    signal(SIGCHLD, SIG_DFL); /* If ignored, there would be no status to wait for. */
    pid_t parent = getpid();
    for (int attempt = 0; attempt < CHILDREN_MAX; attempt++) {
        pid_t child = fork();
        if (child == 0)
            return run_as_child(&options, parent);
        if (child < 0 || waitpid(child, &status, 0) != child) {
            complain("cannot run a process to read the store: %s", strerror(errno));
            return EXIT_FAILURE;
        }
        if (!WIFEXITED(status))
            _exit(explain_signal(&options, WTERMSIG(status)));
        if (WEXITSTATUS(status) != EXIT_ID_TAKEN)
            _exit(WEXITSTATUS(status));
    }
    complain("too many processes in other containers are reading %s", options.directory);
    return EXIT_FAILURE;
}
