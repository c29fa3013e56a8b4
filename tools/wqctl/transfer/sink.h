/* The queue that a transfer fills. */
#pragma once

#include "tools/common/client.h"
#include "tools/wqctl/call.h"

struct sink {
    /* Appends `count` messages, packed as in protocol/packed.h. Returns how many, from the first,
     * the broker has confirmed, and complains if that is not all. */
    size_t (*store)(struct sink *sink, struct amqp_bytes messages, size_t count);
    const char *vhost, *queue;

    const struct call *call; /* for store_by_import: reaches the broker */
    bool is_source;          /* for store_by_import: the messages come from this very queue */

    struct client *client; /* for store_by_publishing: in confirm mode */
    uint64_t *published;   /* on that client so far */
    const char *user;      /* the only user_id that the broker takes; NULL for any */
    uint64_t room_bytes;   /* of bodies, before the queue would drop its oldest */

    uint64_t stored;
    uint64_t duplicates;  /* of those: confirmed, and dropped by the queue's deduplication */
    uint64_t not_stored;  /* of those: persistent, in a queue that is not durable */
    uint64_t readdressed; /* of those: given another exchange or routing key */
    bool in_doubt;        /* more than were confirmed may have arrived */
};

/* Through wqd's import, which routes nothing and changes nothing in a message. */
size_t store_by_import(struct sink *sink, struct amqp_bytes messages, size_t count);
/* Through the default exchange of any broker. */
size_t store_by_publishing(struct sink *sink, struct amqp_bytes messages, size_t count);
