/* A binary heap. Without a limit its top is the first row, and rows are taken from there. With one
 * its top is the last row kept, which a better one replaces. */
#include "server/api/ranking.h"

#include <stdlib.h>

#include "base/memory.h"

struct ranked {
    struct row row;
    struct sort_value value;
    size_t arrival;
};

static int compare(const struct ranking *ranking, const struct ranked *a, const struct ranked *b) {
    int order = 0;
    if (!ranking->by_arrival) {
        order = (a->value.number > b->value.number) - (a->value.number < b->value.number);
        if (order == 0)
            order = bytes_compare(a->value.text, b->value.text);
        if (order == 0)
            order = bytes_compare(a->row.vhost, b->row.vhost);
        if (order == 0)
            order = bytes_compare(a->row.name, b->row.name);
    }
    if (order == 0)
        return a->arrival < b->arrival ? -1 : 1;
    return ranking->reverse ? -order : order;
}

static bool lies_above(const struct ranking *ranking, const struct ranked *a,
                       const struct ranked *b) {
    return (compare(ranking, a, b) < 0) == (ranking->limit == 0);
}

/* Puts `item` in place of the top of a heap of `count`. */
static void sink(struct ranking *ranking, size_t count, struct ranked *item) {
    struct ranked **heap = ranking->heap;
    size_t at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && lies_above(ranking, heap[child + 1], heap[child]);
        if (!lies_above(ranking, heap[child], item))
            break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

static void push(struct ranking *ranking, struct ranked *item) {
    ranking->heap =
        array_grow(ranking->heap, ranking->count, &ranking->capacity, sizeof(struct ranked *));
    size_t at = ranking->count++;
    for (; at > 0 && lies_above(ranking, item, ranking->heap[(at - 1) / 2]); at = (at - 1) / 2)
        ranking->heap[at] = ranking->heap[(at - 1) / 2];
    ranking->heap[at] = item;
}

static struct ranked *copy_of(const struct ranked *item) {
    const struct row *row = &item->row;
    struct ranked *copy = must_malloc(sizeof *copy + row->vhost.size + row->name.size +
                                      row->table.size + item->value.text.size);
    *copy = *item;
    struct amqp_bytes *parts[] = {&copy->row.vhost, &copy->row.name, &copy->row.table,
                                  &copy->value.text};
    uint8_t *space = (uint8_t *)(copy + 1);
    for (size_t i = 0; i < ARRAY_COUNT(parts); space += parts[i++]->size) {
        if (parts[i]->size > 0)
            parts[i]->data = memcpy(space, parts[i]->data, parts[i]->size);
    }
    return copy;
}

void ranking_offer(struct ranking *ranking, const struct row *row, struct sort_value value) {
    struct ranked item = {*row, value, ranking->offered_count++};
    if (ranking->limit == 0 || ranking->count < ranking->limit) {
        push(ranking, copy_of(&item));
    } else if (compare(ranking, &item, ranking->heap[0]) < 0) {
        struct ranked *last = ranking->heap[0];
        sink(ranking, ranking->count, copy_of(&item));
        free(last);
    }
}

/* A heapsort that stops early: it leaves the rows from `skipped` on in order. */
void ranking_close(struct ranking *ranking, size_t skipped) {
    ranking->next = skipped;
    for (size_t count = ranking->count; ranking->limit > 0 && count > skipped; count--) {
        struct ranked *last = ranking->heap[0];
        sink(ranking, count - 1, ranking->heap[count - 1]);
        ranking->heap[count - 1] = last;
    }
}

const struct row *ranking_take(struct ranking *ranking) {
    if (ranking->limit > 0)
        return ranking->next < ranking->count ? &ranking->heap[ranking->next++]->row : NULL;
    if (ranking->count == 0)
        return NULL;
    free(ranking->taken);
    ranking->taken = ranking->heap[0];
    ranking->count--;
    sink(ranking, ranking->count, ranking->heap[ranking->count]);
    return &ranking->taken->row;
}

void ranking_free(struct ranking *ranking) {
    for (size_t i = 0; i < ranking->count; i++)
        free(ranking->heap[i]);
    free(ranking->heap);
    free(ranking->taken);
}
