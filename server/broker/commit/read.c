#include "server/broker/commit/read.h"

#include <stdlib.h>

#include "server/broker/commit/internal.h"
#include "storage/damage.h"

static void run(struct committer *committer, struct read *read) {
    read->seen_batch = committer->committed;
    STAILQ_INSERT_TAIL(&committer->running_reads, read, link);
    store_start_read(committer->store, &read->job);
}

uint64_t commit_seen_by_reads(const struct committer *committer) {
    const struct read *first = STAILQ_FIRST(&committer->running_reads);
    return first != NULL ? first->seen_batch : committer->committed;
}

void read_start(struct committer *committer, struct read *read) {
    committer->read_count++;
    if (commit_has_batch(committer, read->after_batch)) {
        run(committer, read);
        return;
    }
    STAILQ_INSERT_TAIL(&committer->deferred_reads, read, link);
    if (read->after_batch == committer->open->number)
        commit_sync(committer);
}

void read_keep(struct read *read, const struct stored_message *found) {
    read->found = array_grow(read->found, read->count, &read->capacity, sizeof *read->found);
    struct stored_message *kept = &read->found[read->count++];
    *kept = *found;
    kept->held_by = found->held_by.size > 0 ? bytes_copy(found->held_by) : (struct amqp_bytes){0};
    kept->finish = found->finish.size > 0 ? bytes_copy(found->finish) : (struct amqp_bytes){0};
    read->bytes += found->message != NULL ? message_footprint(found->message) : 1;
}

static void fail(struct committer *committer, const char *fault) {
    store_fail(&committer->fatal, "cannot read the store in %s: %s; " DAMAGE_ADVICE,
               committer->options->data_directory, fault);
}

void read_end_view(struct committer *committer, struct view *view) {
    if (view_fault(view) != NULL)
        fail(committer, view_fault(view));
    store_end_view(committer->store);
}

bool reads_are_running(const struct committer *committer) {
    return committer->read_count > 0;
}

void reads_start_deferred(struct committer *committer) {
    STAILQ_HEAD(, read) reads = STAILQ_HEAD_INITIALIZER(reads);
    STAILQ_CONCAT(&reads, &committer->deferred_reads);
    for (struct read *read; (read = STAILQ_FIRST(&reads)) != NULL;) {
        STAILQ_REMOVE_HEAD(&reads, link);
        if (commit_has_batch(committer, read->after_batch) || commit_fatal_error(committer) != NULL)
            run(committer, read);
        else
            STAILQ_INSERT_TAIL(&committer->deferred_reads, read, link);
    }
}

void key_list_touch(const struct key_list *keys, struct view *view) {
    struct key_record record;
    for (size_t i = 0; i < keys->count; i++)
        view_find_key(view, keys->items[i].owner, keys->items[i].spilled, keys->items[i].hash,
                      &record);
}

static void touch_keys(struct store_read *job, struct view *view) {
    key_list_touch(&CONTAINER_OF(job, struct read, job)->keys, view);
}

static bool goes_back_for_keys(struct committer *committer, struct read *read) {
    if (read->list_keys == NULL || commit_fatal_error(committer) != NULL)
        return false;
    read->list_keys(read);
    read->list_keys = NULL;
    if (read->keys.count == 0)
        return false;
    read->job.run = touch_keys;
    store_start_read(committer->store, &read->job);
    return true;
}

void reads_collect(struct committer *committer) {
    for (struct store_read *job; (job = store_take_read(committer->store)) != NULL;) {
        struct read *read = CONTAINER_OF(job, struct read, job);
        if (job->met_damage)
            commit_yields_for_damage(committer);
        if (job->fault.text[0] != '\0')
            fail(committer, job->fault.text);
        if (goes_back_for_keys(committer, read))
            continue;
        read->done(read);
        STAILQ_REMOVE(&committer->running_reads, read, read, link);
        for (size_t i = 0; i < read->count; i++) {
            message_release(read->found[i].message);
            if (read->found[i].held_by.size > 0)
                bytes_free(read->found[i].held_by);
            bytes_free(read->found[i].finish);
        }
        free(read->found);
        free(read->keys.items);
        free(read);
        committer->read_count--;
        commit_note_progress(committer);
    }
}
