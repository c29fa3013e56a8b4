/* Where a store stands in the history that a cluster's leaders have written. */
#pragma once

#include "base/bytes.h"

/* One position is one content, on whichever node. Numbers run on from epoch to epoch, and a store
 * at number 0 is not a whole copy of anything. */
struct position {
    uint32_t epoch;
    uint64_t number;
};

static inline int position_compare(struct position a, struct position b) {
    if (a.epoch != b.epoch)
        return a.epoch < b.epoch ? -1 : 1;
    return (a.number > b.number) - (a.number < b.number);
}

static inline struct position position_max(struct position a, struct position b) {
    return position_compare(a, b) < 0 ? b : a;
}

static inline bool position_is_whole(struct position position) {
    return position.number != 0;
}

static inline void put_position(struct buffer *out, struct position position) {
    put_u32(out, position.epoch);
    put_u64(out, position.number);
}

static inline struct position take_position(struct cursor *cursor) {
    uint32_t epoch = take_u32(cursor);
    return (struct position){epoch, take_u64(cursor)};
}
