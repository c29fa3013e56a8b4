/* The values in a queue's index of groups. */
#pragma once

#include "base/bytes.h"

/* Stands for a group's key; see group_key.h. A zeroed one is that of no group. */
struct group_id {
    uint8_t bytes[16];
};

static inline bool group_id_is_none(struct group_id id) {
    return id.bytes[0] == 0;
}

static inline int group_id_compare(struct group_id left, struct group_id right) {
    return memcmp(left.bytes, right.bytes, sizeof left.bytes);
}

/* Names an index. A purge drops it whole, and begins the next generation. */
struct group_index {
    uint64_t owner;
    uint32_t generation;
    bool spilled; /* its queue is not stored */
};

/* What recovery reads in place of the groups. */
struct group_summary {
    uint32_t generation;
    uint64_t last_stamp;
    uint64_t groups;  /* those with ready or unacked messages */
    uint64_t records; /* and those that only wait for a backoff or a rate limit too */
};

/* A group's level is the priority at which it has its turn, or one of these. */
enum {
    GROUP_LEVEL_EMPTY = 0x100, /* it is kept only for its rate limit */
    GROUP_LEVEL_NONE = 0x101,  /* it waits for a backoff */
};

struct group_record {
    uint64_t count; /* ready and unacked */
    uint32_t backoffs;
    uint16_t level;
    uint64_t stamp;        /* its place among the turns of its level */
    struct amqp_bytes key; /* if its id is a hash */
};
