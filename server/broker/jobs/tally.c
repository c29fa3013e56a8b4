/* Where a job has sent messages, and from whom it has taken them. A dry run changes no queue, so it
 * learns from this when a target would be full, and which keys it would have by then. */
#include <stdlib.h>
#include <uthash.h>

#include "server/broker/jobs/internal.h"
#include "server/broker/queue/enqueue.h"

enum { PLANNED_KEYS_MAX = 65536 };

struct route_tally {
    uint64_t queue_id;
    size_t index; /* among the result's destinations */
    struct tally sent;
    UT_hash_handle hh;
};

struct planned_key {
    struct {
        uint64_t queue_id;
        struct key_hash hash;
    } name;
    UT_hash_handle hh;
};

static struct route_tally *find_tally(const struct job *job, const struct queue *target) {
    struct route_tally *tally;
    HASH_FIND(hh, job->tallies, &queue_identity(target)->id, sizeof tally->queue_id, tally);
    return tally;
}

/* What a dry run has sent to that queue so far. */
static struct tally tally_planned(const struct job *job, const struct queue *target) {
    const struct route_tally *tally = job->request.dry_run ? find_tally(job, target) : NULL;
    return tally != NULL ? tally->sent : (struct tally){0};
}

static bool keeps_nothing(const struct queue_settings *settings) {
    return settings->message_ttl_ms == 0 && !settings->has_dead_letter_exchange;
}

bool tally_has_room(const struct job *job, const struct queue *target,
                    const struct message *message) {
    struct tally more = tally_planned(job, target);
    tally_add(&more, (struct tally){1, message->body.size});
    return !queue_lacks_room(target, more) && !keeps_nothing(queue_settings(target));
}

bool tally_plan_key(struct job *job, const struct queue *target, struct key_hash key, bool add) {
    struct planned_key wanted = {.name = {queue_identity(target)->id, key}};
    struct planned_key *planned;
    HASH_FIND_BYHASHVALUE(hh, job->planned_keys, &wanted.name, sizeof wanted.name,
                          (unsigned)key.low, planned);
    if (planned != NULL || !add || HASH_COUNT(job->planned_keys) == PLANNED_KEYS_MAX)
        return planned != NULL;
    planned = must_malloc(sizeof *planned);
    *planned = wanted;
    HASH_ADD_BYHASHVALUE(hh, job->planned_keys, name, sizeof planned->name, (unsigned)key.low,
                         planned);
    return false;
}

void tally_sent(struct job *job, const struct queue *target, const struct stored_message *found) {
    const struct queue_identity *identity = queue_identity(target);
    struct job_result *result = &job->result;
    struct route_tally *tally = find_tally(job, target);
    if (tally == NULL) {
        tally = must_malloc(sizeof *tally);
        *tally = (struct route_tally){identity->id, .index = result->destination_count++};
        HASH_ADD(hh, job->tallies, queue_id, sizeof tally->queue_id, tally);
        result->destinations = must_realloc(result->destinations, result->destination_count *
                                                                      sizeof *result->destinations);
        result->destinations[tally->index] =
            (struct job_destination){.name = bytes_copy(identity->name)};
    }
    tally_add(&tally->sent, (struct tally){1, found->message->body.size});
    result->destinations[tally->index].messages++;
    result->destinations[tally->index].no_longer_stored +=
        !identity->stored && !found->place.spilled;
}

void tally_holder(struct job *job, struct amqp_bytes holder) {
    struct job_result *result = &job->result;
    result->removed_unacked++;
    if (result->holders == NULL)
        result->holders = must_calloc(JOB_HOLDERS_MAX, sizeof *result->holders);
    size_t i = 0;
    while (i < result->holder_count && !bytes_equal(result->holders[i].encoded, holder))
        i++;
    if (i == JOB_HOLDERS_MAX)
        return;
    if (i == result->holder_count)
        result->holders[result->holder_count++].encoded = bytes_copy(holder);
    result->holders[i].messages++;
}

void tally_free(struct job *job) {
    struct job_result *result = &job->result;
    struct route_tally *tally = job->tallies;
    HASH_CLEAR(hh, job->tallies);
    for (struct route_tally *next; tally != NULL; tally = next) {
        next = tally->hh.next;
        free(tally);
    }
    struct planned_key *planned = job->planned_keys;
    HASH_CLEAR(hh, job->planned_keys);
    for (struct planned_key *next; planned != NULL; planned = next) {
        next = planned->hh.next;
        free(planned);
    }
    for (size_t i = 0; i < result->destination_count; i++)
        bytes_free(result->destinations[i].name);
    for (size_t i = 0; i < result->holder_count; i++)
        bytes_free(result->holders[i].encoded);
    free(result->destinations);
    free(result->holders);
}
