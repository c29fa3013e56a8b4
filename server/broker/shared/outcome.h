/* How a call that may need the disk makes its caller wait. */
#pragma once

#include <stdint.h>
#include <sys/queue.h>

enum outcome {
    OUTCOME_DONE,
    OUTCOME_FAILED, /* the error says why */
    OUTCOME_LATER,  /* nothing happened yet: broker_wait, then make the same call again */
};

/* Embed one, zeroed but for `wake`. */
struct waiter {
    void (*wake)(struct waiter *waiter);
    TAILQ_ENTRY(waiter) link;
    uint64_t generation; /* the broker's; 0 when it is not waiting */
};

/* While any is set, publishes come to OUTCOME_LATER and their connections count as blocked. */
enum broker_alarm { ALARM_DISK = 1, ALARM_MEMORY = 2, ALARM_TEST = 4 };
