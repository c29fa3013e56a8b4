#include "server/etcd/keeper.h"

#include <stdlib.h>

#include "base/memory.h"
#include "server/etcd/admin.h"

enum {
    CHECK_INTERVAL_US = 500 * 1000,
    RESTART_DELAY_US = 500 * 1000, /* doubles with each failure */
    RESTART_DOUBLINGS_MAX = 5,
    FAILURES_TO_REJOIN = 4,
};

/* One call to etcd at a time: a check of this member, or the replacement of another. */
struct errand {
    struct background_job job;
    bool is_running, succeeded;
    struct etcd_endpoint endpoint;
    size_t peer; /* or NO_NODE */
    struct peer_url url;
    uint64_t nonce; /* of the peer to replace, or 0 for a check */
    struct etcd_error error;
};

struct etcd_keeper {
    struct etcd_keeper_options options;
    size_t self;
    struct etcd_status peers[CLUSTER_SIZE]; /* with a nonce of 0 for one that is not heard */
    uint64_t admitted[CLUSTER_SIZE];
    uint64_t asking_nonce; /* changes with each time that it asks to be added */
    uint8_t sponsor;
    bool is_healthy;
    uint64_t next_errand_us, next_start_us;
    struct errand errand;
};

static bool is_heard(const struct etcd_keeper *keeper, size_t peer) {
    return keeper->peers[peer].nonce != 0;
}

static size_t count_healthy_peers(const struct etcd_keeper *keeper, size_t *last) {
    size_t count = 0;
    for (size_t i = 0; i < CLUSTER_SIZE; i++) {
        if (keeper->peers[i].is_healthy) {
            count++;
            *last = i;
        }
    }
    return count;
}

static bool save(struct etcd_keeper *keeper, const struct member *member) {
    struct store_error error;
    bool saved = replica_set_member(keeper->options.replica, member, &error);
    if (!saved)
        log_warning("%s", error.text);
    return saved;
}

/* Takes the founders from a peer that has them, or else from all three being new. */
static bool find_founders(const struct etcd_keeper *keeper, struct member *member) {
    uint64_t present[CLUSTER_SIZE];
    bool are_all_new = true;
    for (size_t i = 0; i < CLUSTER_SIZE; i++) {
        const struct etcd_status *peer = &keeper->peers[i];
        if (peer->founders[0] != 0) {
            memcpy(member->founders, peer->founders, sizeof member->founders);
            return true;
        }
        present[i] = i == keeper->self ? member->replica : peer->replica;
        are_all_new &= present[i] != 0;
    }
    memcpy(member->founders, present, sizeof present);
    return are_all_new;
}

static void start(struct etcd_keeper *keeper, const uint64_t *founders, uint64_t now_us) {
    unsigned failures = etcd_process_failures(keeper->options.process);
    keeper->next_start_us =
        now_us + ((uint64_t)RESTART_DELAY_US << min_u64(failures, RESTART_DOUBLINGS_MAX));
    etcd_process_start(keeper->options.process, founders);
}

static void ask_to_be_added(struct etcd_keeper *keeper, uint64_t now_us) {
    size_t healthy = NO_NODE;
    count_healthy_peers(keeper, &healthy);
    if (keeper->sponsor == NO_NODE || !keeper->peers[keeper->sponsor].is_healthy) {
        keeper->sponsor = (uint8_t)healthy;
        keeper->asking_nonce++;
    } else if (keeper->peers[keeper->sponsor].admitted == keeper->asking_nonce) {
        log_info("joining the other nodes' etcd as a new member");
        keeper->sponsor = NO_NODE;
        start(keeper, NULL, now_us);
    }
}

/* One that cannot start beside two sound members is taken for damaged, removed or out of date. */
static void review_process(struct etcd_keeper *keeper, uint64_t now_us) {
    struct etcd_process *process = keeper->options.process;
    struct member member = *replica_member(keeper->options.replica);
    if (!member.had_etcd && member.founders[0] != 0 && etcd_process_has_data(process)) {
        member.had_etcd = true;
        save(keeper, &member);
    }
    if (etcd_process_is_running(process) || now_us < keeper->next_start_us)
        return;
    if (member.founders[0] == 0 && !(find_founders(keeper, &member) && save(keeper, &member)))
        return;
    if (etcd_process_failures(process) >= FAILURES_TO_REJOIN &&
        count_healthy_peers(keeper, &(size_t){0}) == 2) {
        member.had_etcd = true;
        if (save(keeper, &member))
            etcd_process_remove_data(process);
    }
    bool is_founder = member.founders[keeper->self] == member.replica && !member.had_etcd;
    if (is_founder || etcd_process_has_data(process))
        start(keeper, is_founder ? member.founders : NULL, now_us);
    else
        ask_to_be_added(keeper, now_us);
}

static void run_errand(struct background_job *job) {
    struct errand *errand = CONTAINER_OF(job, struct errand, job);
    const char *url = errand->peer != NO_NODE ? errand->url.text : NULL;
    errand->succeeded = errand->nonce != 0
                            ? etcd_replace_member(&errand->endpoint, url, &errand->error)
                            : etcd_check_member(&errand->endpoint, url, &errand->error);
}

static void finish_errand(struct background_job *job) {
    struct etcd_keeper *keeper = CONTAINER_OF(job, struct etcd_keeper, errand.job);
    const struct errand *errand = &keeper->errand;
    keeper->errand.is_running = false;
    if (errand->nonce == 0)
        keeper->is_healthy = errand->succeeded;
    else if (errand->succeeded)
        keeper->admitted[errand->peer] = errand->nonce;
    else
        log_debug("cannot add %s to etcd yet: %s", errand->url.text, errand->error.text);
}

/* Replacements take turns with checks, so that a member that has fallen ill stops being asked. */
static void start_errand(struct etcd_keeper *keeper, bool leads_wqd) {
    struct errand *errand = &keeper->errand;
    bool may_replace = errand->nonce == 0 && keeper->is_healthy;
    errand->nonce = 0;
    errand->peer = NO_NODE;
    if (leads_wqd)
        count_healthy_peers(keeper, &errand->peer);
    for (size_t i = 0; i < CLUSTER_SIZE && may_replace; i++) {
        const struct etcd_status *peer = &keeper->peers[i];
        if (is_heard(keeper, i) && peer->sponsor == keeper->self &&
            keeper->admitted[i] != peer->nonce) {
            errand->peer = i;
            errand->nonce = peer->nonce;
        }
    }
    if (errand->peer != NO_NODE)
        errand->url = etcd_peer_url(&keeper->options.network->nodes->addresses[errand->peer]);
    errand->is_running = background_start(keeper->options.network->background, &errand->job);
}

static void tell_peers(const struct etcd_keeper *keeper) {
    const struct member *member = replica_member(keeper->options.replica);
    struct peer_message message = {.kind = PEER_ETCD,
                                   .etcd = {.nonce = keeper->asking_nonce,
                                            .replica = member->replica,
                                            .is_healthy = keeper->is_healthy,
                                            .sponsor = keeper->sponsor}};
    memcpy(message.etcd.founders, member->founders, sizeof member->founders);
    for (size_t i = 0; i < CLUSTER_SIZE; i++) {
        message.etcd.admitted = keeper->admitted[i];
        if (i != keeper->self)
            keeper->options.send(keeper->options.context, i, &message);
    }
}

void etcd_keeper_turn(struct etcd_keeper *keeper, uint64_t now_us, bool leads_wqd) {
    review_process(keeper, now_us);
    if (!keeper->errand.is_running && now_us >= keeper->next_errand_us) {
        keeper->next_errand_us = now_us + CHECK_INTERVAL_US;
        start_errand(keeper, leads_wqd);
    }
    tell_peers(keeper);
}

void etcd_keeper_hear(struct etcd_keeper *keeper, size_t peer, const struct etcd_status *status) {
    keeper->peers[peer] = status != NULL ? *status : (struct etcd_status){0};
}

struct etcd_keeper *etcd_keeper_new(const struct etcd_keeper_options *options) {
    struct etcd_keeper *keeper = must_malloc(sizeof *keeper);
    *keeper = (struct etcd_keeper){
        .options = *options,
        .self = options->network->nodes->self,
        .asking_nonce = options->nonce,
        .sponsor = NO_NODE,
        .errand = {.job = {.run = run_errand, .done = finish_errand},
                   .endpoint = etcd_process_endpoint(options->process)},
    };
    return keeper;
}

void etcd_keeper_free(struct etcd_keeper *keeper) {
    free(keeper);
}
