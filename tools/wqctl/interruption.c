#include "tools/wqctl/interruption.h"

#include <signal.h>
#include <stddef.h>

static volatile sig_atomic_t was_signalled;

static void note_signal(int signal_number) {
    (void)signal_number;
    was_signalled = 1;
}

void interruption_catch(void) {
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool interrupted(void) {
    return was_signalled != 0;
}
