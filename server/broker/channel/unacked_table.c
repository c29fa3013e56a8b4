#include "server/broker/channel/unacked_table.h"

#include <stdlib.h>

#include "base/memory.h"

/* A table with room for more than this gives its memory back when it empties. */
enum { CAPACITY_KEPT = 4096 };

static void close_gaps(struct unacked_table *table) {
    size_t kept = 0;
    for (size_t i = table->first; i < table->end; i++)
        if (table->items[i].entry != NULL)
            table->items[kept++] = table->items[i];
    table->first = 0;
    table->end = kept;
}

void unacked_table_add(struct unacked_table *table, struct unacked unacked) {
    if (table->end == table->capacity && table->count <= table->capacity / 2)
        close_gaps(table);
    table->items = array_grow(table->items, table->end, &table->capacity, sizeof *table->items);
    table->items[table->end++] = unacked;
    table->count++;
}

size_t unacked_table_seek(const struct unacked_table *table, uint64_t tag) {
    size_t low = table->first;
    size_t high = table->end;
    if (low == high || tag <= table->items[low].tag)
        return low;
    /* Where no gap has been closed, a tag tells its own index. */
    uint64_t distance = tag - table->items[low].tag;
    if (distance < high - low && table->items[low + distance].tag == tag)
        return low + distance;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->items[middle].tag < tag)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct unacked *unacked_table_find(const struct unacked_table *table, uint64_t tag) {
    size_t at = unacked_table_seek(table, tag);
    bool found = at < table->end && table->items[at].tag == tag && table->items[at].entry != NULL;
    return found ? &table->items[at] : NULL;
}

void unacked_table_remove(struct unacked_table *table, struct unacked *unacked) {
    unacked->entry = NULL;
    table->count--;
    while (table->first < table->end && table->items[table->first].entry == NULL)
        table->first++;
}

void unacked_table_trim(struct unacked_table *table) {
    if (table->count > 0 || table->capacity <= CAPACITY_KEPT)
        return;
    free(table->items);
    *table = (struct unacked_table){0};
}
