#include "storage/compaction/copier.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "storage/replica/effects.h"

/* What an item counts for at least, so that a slice of small ones is as quick as any other. */
enum { WALKED_COST_MIN = 128, CHANGED_COST_MIN = 1024 };

struct copier {
    MDB_env *from, *to;
    size_t slice_size;
    pthread_t thread;
    bool has_thread;

    /* The copying thread's. */
    struct key last; /* that the walk has copied */
    bool has_walked;
    struct buffer changed;
    struct cursor unread; /* of `changed` */

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t has_work, has_progressed;
    struct buffer noted;
    struct copier_progress progress;
    bool stopping;
};

static size_t copy_item(struct db *to, const struct key *key, struct amqp_bytes value) {
    uint8_t *room = db_reserve(to, key, value.size);
    if (room != NULL && value.size > 0)
        memcpy(room, value.data, value.size);
    return value.size;
}

/* Returns how many of the keys lie ahead of the walk, and are left to it. */
static size_t copy_changed(struct copier *copier, struct db *from, struct db *to) {
    size_t ahead = 0;
    for (size_t cost = 0; copier->unread.left > 0 && cost < 2 * copier->slice_size;) {
        struct key key = key_copy(take_short_string(&copier->unread));
        struct amqp_bytes value;
        size_t size = 0;
        if (!copier->has_walked && bytes_compare(key_bytes(&key), key_bytes(&copier->last)) > 0)
            ahead++;
        else if (db_get(from, &key, &value))
            size = copy_item(to, &key, value);
        else
            db_delete(to, &key);
        cost += size > CHANGED_COST_MIN ? size : CHANGED_COST_MIN;
    }
    return ahead;
}

/* Goes `extra` items beyond a slice, so that a queue that grows cannot keep ahead of the walk. */
static void walk_on(struct copier *copier, struct db *from, struct db *to, size_t extra) {
    const struct key anything = {0};
    struct key first = key_plus(anything, 0, 1);
    for (size_t cost = 0; !copier->has_walked && cost < copier->slice_size;) {
        struct item item;
        copier->has_walked = copier->last.size == 0
                                 ? !db_seek(from, &anything, &first, &item)
                                 : !db_seek_after(from, &anything, key_bytes(&copier->last), &item);
        if (copier->has_walked)
            return;
        copier->last = key_copy(item.key);
        size_t size = copy_item(to, &copier->last, item.value);
        if (extra > 0)
            extra--;
        else
            cost += size > WALKED_COST_MIN ? size : WALKED_COST_MIN;
    }
}

/* This comes before the snapshot, which so has every commit that the keys tell of. */
static void take_noted(struct copier *copier) {
    if (copier->unread.left > 0)
        return;
    buffer_free(&copier->changed);
    pthread_mutex_lock(&copier->lock);
    copier->changed = copier->noted;
    copier->noted = (struct buffer){0};
    pthread_mutex_unlock(&copier->lock);
    keys_sort(&copier->changed);
    copier->unread = cursor_over(buffer_bytes(&copier->changed));
}

/* Each slice is synced, so the store's own syncs never queue behind much. */
void copier_step(struct copier *copier) {
    struct db from, to;
    take_noted(copier);
    db_begin(&from, copier->from, false);
    db_begin(&to, copier->to, true);
    walk_on(copier, &from, &to, copy_changed(copier, &from, &to));
    db_abort(&from);
    uint64_t copied = db_live_bytes(&to);
    if (from.status != 0)
        to.status = from.status;
    db_commit(&to);

    pthread_mutex_lock(&copier->lock);
    copier->progress = (struct copier_progress){
        .copied = copied,
        .backlog = copier->unread.left + copier->noted.size,
        .has_walked = copier->has_walked,
        .status = copier->progress.status != 0 ? copier->progress.status : to.status,
    };
    pthread_cond_signal(&copier->has_progressed);
    pthread_mutex_unlock(&copier->lock);
}

static bool await_work(struct copier *copier) {
    const struct copier_progress *progress = &copier->progress;
    pthread_mutex_lock(&copier->lock);
    while (!copier->stopping && progress->has_walked && progress->backlog == 0)
        pthread_cond_wait(&copier->has_work, &copier->lock);
    bool goes_on = !copier->stopping && progress->status == 0;
    pthread_mutex_unlock(&copier->lock);
    return goes_on;
}

static void *run_copier(void *copier) {
    pthread_setname_np(pthread_self(), "wqd-copier");
    while (await_work(copier))
        copier_step(copier);
    return NULL;
}

struct copier *copier_new(MDB_env *from, MDB_env *to, size_t slice_size) {
    struct copier *copier = must_malloc(sizeof *copier);
    *copier = (struct copier){.from = from, .to = to, .slice_size = slice_size};
    pthread_mutex_init(&copier->lock, NULL);
    pthread_cond_init(&copier->has_work, NULL);
    pthread_cond_init(&copier->has_progressed, NULL);
    return copier;
}

void copier_start(struct copier *copier) {
    int status = pthread_create(&copier->thread, NULL, run_copier, copier);
    copier->has_thread = status == 0;
    if (status != 0)
        copier->progress.status = status;
}

void copier_free(struct copier *copier) {
    pthread_mutex_lock(&copier->lock);
    copier->stopping = true;
    pthread_cond_signal(&copier->has_work);
    pthread_mutex_unlock(&copier->lock);
    if (copier->has_thread)
        pthread_join(copier->thread, NULL);
    pthread_cond_destroy(&copier->has_work);
    pthread_cond_destroy(&copier->has_progressed);
    pthread_mutex_destroy(&copier->lock);
    buffer_free(&copier->changed);
    buffer_free(&copier->noted);
    free(copier);
}

void copier_note(struct copier *copier, struct amqp_bytes keys) {
    pthread_mutex_lock(&copier->lock);
    put_bytes(&copier->noted, keys);
    copier->progress.backlog += keys.size;
    pthread_cond_signal(&copier->has_work);
    pthread_mutex_unlock(&copier->lock);
}

struct copier_progress copier_await(struct copier *copier, size_t backlog, uint64_t patience_us) {
    struct timespec until = timespec_of_us(clock_monotonic_us() + patience_us);
    pthread_mutex_lock(&copier->lock);
    while (copier->has_thread && copier->progress.status == 0 &&
           copier->progress.backlog > backlog &&
           pthread_cond_clockwait(&copier->has_progressed, &copier->lock, CLOCK_MONOTONIC,
                                  &until) == 0)
        continue;
    struct copier_progress progress = copier->progress;
    pthread_mutex_unlock(&copier->lock);
    return progress;
}
