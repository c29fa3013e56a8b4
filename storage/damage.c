#include "storage/damage.h"

#include <lmdb.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"

enum { LOGGING_SECONDS_MAX = 5 };

static const int crash_signals[] = {SIGABRT, SIGBUS, SIGFPE, SIGSEGV};
static struct sigaction earlier_actions[NSIG];
static const char *caught_directory;
static _Thread_local volatile sig_atomic_t guard_depth;

void damage_guard_begin(void) {
    guard_depth++;
}

void damage_guard_end(void) {
    guard_depth--;
}

/* The log may need a lock that the crash left held, so the alarm ends the process in any case. */
static void report_and_exit(const char *cause, const char *detail) {
    alarm(LOGGING_SECONDS_MAX);
    log_error("cannot read the store in %s: %s (%s); " DAMAGE_ADVICE, caught_directory, cause,
              detail);
    _exit(EXIT_FAILURE);
}

/* The store is the only file that is mapped, so SIGBUS needs no guard. */
static void on_crash(int number, siginfo_t *info, void *context) {
    (void)context;
    if (number == SIGBUS)
        report_and_exit("its file is damaged or was cut short, or the disk failed",
                        strsignal(number));
    if (guard_depth > 0)
        report_and_exit("it seems to be damaged", strsignal(number));
    sigaction(number, &earlier_actions[number], NULL);
    /* A fault comes again by itself, with its address, but a signal that was sent does not. */
    if (info->si_code <= 0)
        raise(number);
}

void damage_catch_crashes(const char *directory) {
    caught_directory = directory;
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < ARRAY_COUNT(crash_signals); i++)
        sigaction(crash_signals[i], &action, &earlier_actions[crash_signals[i]]);
}

void damage_on_assertion(MDB_env *env, const char *text) {
    (void)env;
    if (caught_directory != NULL)
        report_and_exit("it seems to be damaged", text);
}

const char *damage_advice(int status) {
    switch (status) {
    case MDB_BAD_TXN:
    case MDB_BAD_VALSIZE:
    case MDB_CORRUPTED:
    case MDB_CURSOR_FULL:
    case MDB_INCOMPATIBLE:
    case MDB_INVALID:
    case MDB_PAGE_FULL:
    case MDB_PAGE_NOTFOUND:
        return "; " DAMAGE_ADVICE;
    default:
        return "";
    }
}
