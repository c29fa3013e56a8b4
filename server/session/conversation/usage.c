/* How many connections and channels each user and each vhost has, for their limits. */
#include <stdlib.h>

#include "base/memory.h"
#include "server/session/conversation/state.h"

struct usage {
    struct name_entry entry;
    struct amqp_bytes name;
    uint64_t counts[USAGE_KIND_COUNT];
};

uint64_t usage_count(const struct name_index *usages, struct amqp_bytes name,
                     enum usage_kind kind) {
    const struct usage *usage = name_index_find(usages, name);
    return usage != NULL ? usage->counts[kind] : 0;
}

void usage_add(struct name_index *usages, struct amqp_bytes name, enum usage_kind kind) {
    struct usage *usage = name_index_find(usages, name);
    if (usage == NULL) {
        usage = must_calloc(1, sizeof *usage);
        usage->name = bytes_copy(name);
        name_index_add(usages, &usage->entry, usage->name);
    }
    usage->counts[kind]++;
}

void usage_remove(struct name_index *usages, struct amqp_bytes name, enum usage_kind kind) {
    struct usage *usage = name_index_find(usages, name);
    usage->counts[kind]--;
    if (usage->counts[USAGE_CONNECTIONS] + usage->counts[USAGE_CHANNELS] > 0)
        return;
    name_index_remove(usages, &usage->entry);
    bytes_free(usage->name);
    free(usage);
}
