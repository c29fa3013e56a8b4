/* This running server, and the sums that the metrics and the API both report. */
#pragma once

#include <openssl/types.h>

#include "server/broker/topology/declare.h"
#include "server/run/listeners.h"

enum { NODE_TITLE_SIZE = sizeof "wqd@" + HOST_SIZE + sizeof "[]:65535" };

/* All of it is borrowed. */
struct node {
    const struct settings *settings;
    const struct listener *listeners; /* LISTENER_COUNT of them */
    SSL_CTX *const *tls;              /* where the present one is, or NULL there */
    struct cluster *cluster;          /* NULL if it runs alone */
    struct broker *broker;            /* NULL on a standby, as are the next two */
    struct auth *auth;
    struct sessions *sessions;
    char name[NODE_TITLE_SIZE];
    char cluster_name[NODE_TITLE_SIZE]; /* that of the first node, whichever leads */
    uint64_t started_ms;                /* on the steady clock */
};

/* Sets the name and the time of the start. */
void node_start(struct node *node);
uint64_t node_uptime_ms(const struct node *node);

struct totals {
    struct queue_counts counts;
    struct message_counters counters;
    uint64_t queues, exchanges;
};

/* Adds the messages in each state, and the consumers. */
void counts_add(struct queue_counts *sum, const struct queue_counts *counts);
void totals_add_queue(struct totals *totals, const struct queue_counts *counts,
                      const struct message_counters *counters);

/* How long the next ready message has waited; 0 if there is none. */
uint64_t oldest_age_ms(const struct broker *broker, const struct queue_counts *counts);

struct process_stats {
    uint64_t resident_bytes, open_files, open_files_max;
    double cpu_seconds;
};

struct process_stats process_stats(void);
