#include "server/api/sampling/records.h"

#include <stdlib.h>

#include "base/memory.h"

static struct amqp_bytes bytes_of_key(const uint64_t *key) {
    return (struct amqp_bytes){(const uint8_t *)key, sizeof *key};
}

void *records_add(struct records *records, uint64_t key, size_t size) {
    struct record *record = must_calloc(1, size);
    record->key = key;
    name_index_add(&records->index, &record->entry, bytes_of_key(&record->key));
    return record;
}

void *records_find(const struct records *records, uint64_t key) {
    return name_index_find(&records->index, bytes_of_key(&key));
}

static void forget(struct records *records, struct record *record) {
    name_index_remove(&records->index, &record->entry);
    free(record);
}

bool records_sweep(struct records *records, size_t count) {
    if (!records->sweeping)
        name_cursor_open(&records->sweep, &records->index);
    records->sweeping = true;
    while (records->sweeping && count-- > 0) {
        struct record *record = name_cursor_take(&records->sweep);
        if (record == NULL)
            records->sweeping = false;
        else if (record->kept)
            record->kept = false;
        else
            forget(records, record);
    }
    return !records->sweeping;
}

void records_free(struct records *records) {
    for (struct record *record; (record = name_index_first(&records->index)) != NULL;)
        forget(records, record);
}
