/* What nodes say to each other, as values and as bytes. */
#pragma once

#include "storage/replica/replica.h"

/* In place of a node's index, which is its place among the sorted names. */
enum { NO_NODE = CLUSTER_SIZE };

enum { VERSION_SIZE = 24 };

/* The one record in etcd, which says who leads and who is in sync. */
struct cluster_view {
    uint64_t revision; /* etcd's, or 0 for no record. In a proposal, the one to replace */
    uint64_t cluster;
    uint32_t epoch;
    uint32_t format; /* of the stores */
    uint8_t leader;
    uint64_t nonce;             /* of the leader's process */
    uint64_t set[CLUSTER_SIZE]; /* for each node in sync its replica id, and 0 for the others */
};

enum status_flag {
    FLAG_LEADS = 1 << 0,      /* the epoch of its view */
    FLAG_RECOVERING = 1 << 1, /* it leads, and may be silent while its broker starts */
    FLAG_SERVES = 1 << 2,     /* it leads, and takes clients */
    FLAG_LOST = 1 << 3,       /* it has no leader */
    FLAG_YIELDS = 1 << 4,     /* it would rather not lead */
    FLAG_LEAVING = 1 << 5,
    FLAG_HAS_DATA = 1 << 6,
    FLAG_FULL = 1 << 7,
    FLAG_DAMAGED = 1 << 8,
};

/* A leader's question "do you still follow me?", which a standby answers by sending it back. */
struct probe {
    uint32_t epoch;
    uint64_t number;
    uint64_t sent_us; /* on the leader's clock */
};

/* All that a node has to say about itself, so that the newest replaces any that were lost. */
struct node_status {
    uint64_t serial;
    uint64_t nonce, replica, cluster;
    uint16_t flags;
    struct cluster_view view;
    struct position position, committed;
    struct probe probe; /* a leader's latest, or the last that a standby answered */
    uint64_t stream;    /* of updates between the sender and the receiver, or 0 */
    uint64_t applied;   /* how much of it a standby has synced */
    uint64_t room;
    uint64_t wall_ms;
    uint8_t successor; /* whom it asks to take over, or NO_NODE */
    uint32_t format;   /* the newest that it can read */
    char version[VERSION_SIZE];
};

/* A standby asks its leader for a new stream of updates. */
struct join {
    uint32_t epoch;
    uint64_t stream; /* higher than any that this process has asked for */
    struct baseline baseline;
};

struct stream_update {
    uint32_t epoch;
    uint64_t stream;
    uint64_t offset; /* the weight of the updates before it */
    struct update update;
};

static inline uint64_t update_weight(const struct update *update) {
    return sizeof(uint64_t[16]) + update->effects.size;
}

/* How a node's member of the cluster's own etcd is getting on. */
struct etcd_status {
    uint64_t nonce, replica;
    uint64_t founders[CLUSTER_SIZE];
    bool is_healthy;
    uint8_t sponsor;   /* whom it asks to make it a member, or NO_NODE */
    uint64_t admitted; /* the receiver's nonce, once the sender has made it a member */
};

enum peer_message_kind {
    PEER_STATUS = 1,
    PEER_JOIN,
    PEER_UPDATE,
    PEER_PROPOSAL, /* for the receiver to put to etcd, which the sender may be unable to reach */
    PEER_ETCD,
    PEER_PASSWORDS,
};

struct peer_message {
    enum peer_message_kind kind;
    union {
        struct node_status status;
        struct join join;
        struct stream_update update;
        struct cluster_view proposal;
        struct etcd_status etcd;
        struct amqp_bytes passwords; /* fingerprints of those that were found right */
    };
};

/* Writes all but the message's bulk (its effects or keys), and returns that, to be sent next. */
struct amqp_bytes peer_message_encode(struct buffer *out, const struct peer_message *message);
/* The bulk points into `bytes`. Fields that a newer version has added are skipped. */
bool peer_message_decode(struct amqp_bytes bytes, struct peer_message *message);
