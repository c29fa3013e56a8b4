/* The values that the store keeps. docs/storage-format.md gives their bytes. */
#pragma once

#include "base/bytes.h"
#include "storage/group_types.h"

enum { STORE_FORMAT = 2 };

struct store_error {
    char text[512];
};

/* Records one line that names what failed, and returns false. */
bool store_fail(struct store_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* A definition is a field table with the names and types that RabbitMQ's definitions files give
 * the same thing. Ids grow, so whatever a definition refers to comes before it. */
enum definition_kind {
    DEFINITION_VHOST =
        1, /* name, description, tags, default_queue_type, limits, protected_from_deletion */
    DEFINITION_USER = 2,       /* name, password_hash, hashing_algorithm, tags, limits */
    DEFINITION_PERMISSION = 3, /* user, vhost, configure, write, read */
    DEFINITION_POLICY = 4,     /* vhost, name, pattern, apply-to, priority, definition */
    DEFINITION_EXCHANGE = 5,   /* vhost, name, type, durable, auto_delete, internal, arguments */
    DEFINITION_QUEUE =
        6, /* vhost, name, type, durable, auto_delete, arguments, paused, paused_groups */
    DEFINITION_BINDING =
        7, /* vhost, source, destination, destination_type, routing_key, arguments */
    DEFINITION_OPERATOR_POLICY = 8,   /* as a policy */
    DEFINITION_TOPIC_PERMISSION = 9,  /* user, vhost, exchange, write, read */
    DEFINITION_GLOBAL_PARAMETER = 10, /* name, value */
    DEFINITION_KIND_END,
};

struct definition {
    uint64_t id;
    enum definition_kind kind;
    struct amqp_bytes fields;
};

/* The messages of an owner (a queue, or a delaying exchange) lie in subqueues, each in the order of
 * its sequence numbers. Higher subqueues deliver first. Every priority has two: one for new
 * messages and, above it, one for those back from a backoff. Messages that have a group lie in a
 * second set of such pairs. */
enum {
    SUBQUEUE_PARKED = 0x200,
    SUBQUEUE_DELAYED = 0x201,  /* ordered by due time, then by sequence number */
    SUBQUEUE_WAITING = 0x202,  /* for room in a full queue */
    SUBQUEUE_FINISHED = 0x203, /* its history */
    SUBQUEUE_GROUPED = 0x400,  /* added to the number of a priority's subqueue */
    SUBQUEUE_LAST = SUBQUEUE_GROUPED + SUBQUEUE_PARKED - 1,
};

static inline uint16_t subqueue_number(uint8_t priority, bool retry) {
    return (uint16_t)(priority * 2 + retry);
}

static inline bool subqueue_is_grouped(uint16_t number) {
    return number >= SUBQUEUE_GROUPED && number <= SUBQUEUE_LAST;
}

/* Whether consumers take from it. */
static inline bool subqueue_is_ready(uint16_t number) {
    return number < SUBQUEUE_PARKED || subqueue_is_grouped(number);
}

static inline uint8_t subqueue_priority(uint16_t number) {
    return (uint8_t)(number % SUBQUEUE_PARKED / 2);
}

/* Listings give subqueues by this, lowest first. That is the order of delivery. */
static inline int subqueue_rank(uint16_t number) {
    if (subqueue_is_ready(number))
        return -(number % SUBQUEUE_PARKED * 2 + !subqueue_is_grouped(number));
    return number == SUBQUEUE_WAITING ? 1 : number == SUBQUEUE_DELAYED ? 2 : number;
}

struct subqueue_id {
    uint64_t owner;
    uint16_t number;
};

/* What recovery reads in place of a subqueue's messages. It counts those that outlive a restart. */
struct subqueue_record {
    uint64_t next_sequence;
    uint64_t watermark;         /* messages below it may have been delivered in boot `boot` */
    uint64_t redelivered_below; /* messages below it may have been delivered in an earlier boot */
    uint64_t count;             /* unacked ones included */
    uint64_t bytes;             /* of their bodies */
    uint64_t unacked;
    uint64_t oldest_at; /* when the next ready message was enqueued */
    uint64_t
        schedule; /* the delayed subqueue's entries lie under this id; a purge takes a new one */
    uint32_t boot;
    bool may_expire;      /* some message has an `expiration` or a deadline */
    bool oldest_is_stale; /* only the message itself can tell `oldest_at` */
    /* Format 1 stored no deadlines. Its messages, those below `undated_end`, keep the TTL that
     * their queue had at the upgrade, which is TTL_UNDECIDED until a broker has recorded it. */
    uint64_t undated_end, undated_ttl_ms;
    uint64_t ordered_count; /* ids rise along this many sequence numbers before `next_sequence` */
};

#define TTL_UNDECIDED (UINT64_MAX - 1)

enum death_reason {
    DEATH_REJECTED,
    DEATH_EXPIRED,
    DEATH_MAXLEN,
    DEATH_DELIVERY_LIMIT,
    DEATH_COUNT
};

/* As `x-death` has it. */
const char *death_reason_name(enum death_reason reason);

/* What a queue has decided about its own copy of a message. Zeroed, it says nothing. */
struct copy_terms {
    uint64_t deadline; /* when the TTL that the queue had at the enqueueing runs out */
    bool is_parked;
    uint8_t parked_for; /* an enum death_reason */
    bool blocks_group;  /* in a backoff, for which its group waits */
    struct group_id group;
};

/* Where a message lies. */
struct place {
    struct subqueue_id subqueue;
    uint64_t sequence;
    uint64_t due_at; /* in the delayed subqueue */
    bool spilled;    /* in the key space that the next boot discards */
};

/* Of two places in one subqueue. */
static inline bool place_is_before(const struct place *a, const struct place *b) {
    return a->due_at != b->due_at ? a->due_at < b->due_at : a->sequence < b->sequence;
}

/* A deduplication key, as its 128-bit hash. */
struct key_hash {
    uint64_t high, low;
};

/* A stored deduplication key names its message while that lives, and then the end of its window. */
struct key_record {
    uint64_t open_until; /* 0 while the message lives */
    uint16_t subqueue;
    uint64_t sequence; /* in the delayed subqueue, the schedule */
};

/* Who holds an unacked delivery. */
struct holder {
    struct amqp_bytes consumer_tag; /* empty for basic.get */
    struct amqp_bytes peer;
    struct amqp_bytes user;
};

enum message_state {
    MESSAGE_READY,
    MESSAGE_UNACKED,
    MESSAGE_DELAYED,
    MESSAGE_PARKED,
    MESSAGE_FINISHED
};

const char *message_state_name(enum message_state state);

/* The state of a subqueue's messages, unless they are unacked. */
static inline enum message_state subqueue_state(uint16_t number) {
    return subqueue_is_ready(number)     ? MESSAGE_READY
           : number == SUBQUEUE_PARKED   ? MESSAGE_PARKED
           : number == SUBQUEUE_FINISHED ? MESSAGE_FINISHED
                                         : MESSAGE_DELAYED;
}

/* A bit for each state that they can have. */
static inline unsigned subqueue_states(uint16_t number) {
    return 1U << subqueue_state(number) | (subqueue_is_ready(number) ? 1U << MESSAGE_UNACKED : 0);
}

/* Whether they can have one of `states`, of which 0 stands for all but MESSAGE_FINISHED. */
static inline bool subqueue_is_among(uint16_t number, unsigned states) {
    return states != 0 ? (states & subqueue_states(number)) != 0 : number != SUBQUEUE_FINISHED;
}

/* A message as a reader finds it. */
struct stored_message {
    struct message *message; /* NULL if it is damaged */
    uint64_t damaged_id;     /* then the id that its record claims, or 0 */
    struct place place;
    enum message_state state;
    bool redelivered;
    uint32_t deliveries; /* how often it was delivered */
    uint32_t returns;    /* how often a consumer gave it back, or died holding it */
    bool has_key;
    struct key_hash key;
    struct copy_terms terms;
    uint64_t held_since;       /* when unacked */
    struct amqp_bytes held_by; /* when unacked: see holder_decode. Lent for the visit only. */
    struct amqp_bytes finish;  /* when finished: see finish_decode. Lent likewise. */
};

void holder_encode(struct buffer *out, const struct holder *holder);
struct holder holder_decode(struct amqp_bytes encoded);

/* The hash of a deduplication key. */
struct key_hash key_hash_of(struct amqp_bytes key);
