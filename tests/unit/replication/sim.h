/* Three nodes with real stores, on a network, an etcd and a clock that a seed controls. Messages
 * are lost, late and repeated, etcd acts and answers late, and hosts pause, crash, fill up and are
 * wiped. A stand-in for the broker commits batches, and the invariants are checked throughout. */
#pragma once

#include <limits.h>

#include "base/memory.h"
#include "server/replication/report.h"

enum { TICK_US = 25 * 1000, TIMEOUT_US = 1500 * 1000 };

/* What a leader's broker would do. */
struct sim_broker {
    uint32_t epoch; /* 0 if none is attached */
    struct batch batch;
    uint64_t task; /* the number that the batch stores, or 0 while none is under way */
    uint64_t proof;
    bool was_replaced; /* when it asked for that proof, or began that batch */
    bool was_replaced_at_proof;
};

struct host {
    size_t index;
    char directory[PATH_MAX];
    struct store_hooks hooks;
    struct replica *replica; /* NULL while it is down */
    struct replicator *node;
    uint64_t life; /* counts its starts */
    uint64_t replica_id;
    uint64_t down_until_us, paused_until_us, slow_until_us, full_until_us, no_etcd_until_us;
    bool fails_next_commit;
    struct position checked;
    uint64_t links[CLUSTER_SIZE]; /* the connection that it takes to be up, or 0 */
    bool wants_disconnect[CLUSTER_SIZE];
    struct sim_broker broker;
};

struct sim {
    uint64_t now_us;
    bool is_traced, is_calm;
    struct host hosts[CLUSTER_SIZE];
    uint64_t cut_until_us[CLUSTER_SIZE]; /* of the link between the other two */
    struct cluster_view view;            /* etcd's */
    uint64_t etcd_slow_until_us;
    uint64_t last_confirmed;
};

extern struct sim sim;

/* sim_hosts.c */
void sim_seed(uint64_t seed);
uint64_t random_below(uint64_t end);
bool one_in(uint64_t count);
void trace(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
bool host_runs(const struct host *host);
void host_start(struct host *host);
void host_crash(struct host *host);
void host_wipe(struct host *host);
void host_tick(struct host *host);

/* sim_network.c */
struct replicator_world network_world(struct host *host);
void network_tick(void);
void network_drop_host(struct host *host);
void network_free(void);

/* sim_broker.c */
void broker_tick(struct host *host);
void broker_forget(struct host *host);

/* sim_checks.c */
void check_position(struct host *host);
void check_confirm(uint64_t task);
void check_leader(const struct host *host);
void check_set(void);
/* Whether all three are in sync, and at one position. */
bool cluster_is_whole(void);
void check_stores_equal(void);
