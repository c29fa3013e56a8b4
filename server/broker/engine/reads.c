/* Reads go to the reader thread, as a cold page would stall this one. */
#include <stdlib.h>

#include "server/broker/engine/engine.h"

void read_start(struct read *read) {
    struct broker *broker = queue_retain(read->queue)->broker;
    broker->read_count++;
    if (broker_is_synced(broker, read->after_batch)) {
        store_start_read(broker->store, &read->job);
        return;
    }
    STAILQ_INSERT_TAIL(&broker->deferred_reads, read, link);
    if (read->after_batch == broker->journal.open->number)
        broker_sync(broker);
}

void read_keep(struct read *read, const struct stored_message *found) {
    read->found = array_grow(read->found, read->count, &read->capacity, sizeof *read->found);
    struct stored_message *kept = &read->found[read->count++];
    *kept = *found;
    kept->held_by = found->held_by.size > 0 ? bytes_copy(found->held_by) : (struct amqp_bytes){0};
    read->bytes += found->message != NULL ? message_footprint(found->message) : 1;
}

void reads_start_deferred(struct broker *broker) {
    STAILQ_HEAD(, read) reads = STAILQ_HEAD_INITIALIZER(reads);
    STAILQ_CONCAT(&reads, &broker->deferred_reads);
    for (struct read *read; (read = STAILQ_FIRST(&reads)) != NULL;) {
        STAILQ_REMOVE_HEAD(&reads, link);
        if (broker_is_synced(broker, read->after_batch) || broker_fatal_error(broker) != NULL)
            store_start_read(broker->store, &read->job);
        else
            STAILQ_INSERT_TAIL(&broker->deferred_reads, read, link);
    }
}

void reads_collect(struct broker *broker) {
    for (struct store_read *job; (job = store_take_read(broker->store)) != NULL;) {
        struct read *read = CONTAINER_OF(job, struct read, job);
        if (job->fault.text[0] != '\0')
            store_fail(&broker->fatal, "cannot read the store in %s: %s; see wqdump --verify",
                       broker->options.data_directory, job->fault.text);
        read->done(read);
        for (size_t i = 0; i < read->count; i++) {
            message_release(read->found[i].message);
            if (read->found[i].held_by.size > 0)
                bytes_free(read->found[i].held_by);
        }
        queue_wake(read->queue);
        queue_release(read->queue);
        free(read->found);
        free(read);
        broker->read_count--;
        broker->has_progressed = true;
    }
}
