/* A queue's messages at one moment, as a short text that a client hands back, so that a change
 * takes only what a person was shown or asked about. Sequence numbers only grow, so the text needs
 * no more than where each subqueue ended: "BOOT-QUEUE-TIME", and then "_NUMBER-FIRST-END" for each,
 * in hexadecimal. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "server/broker/jobs/internal.h"

static void put_triple(struct buffer *out, uint64_t first, uint64_t second, uint64_t third) {
    char text[64];
    snprintf(text, sizeof text, "%" PRIx64 "-%" PRIx64 "-%" PRIx64, first, second, third);
    put_bytes(out, bytes_of(text));
}

static uint32_t boot_of(const struct jobs *jobs) {
    return store_boot(commit_store(jobs->committer));
}

void jobs_put_as_of(const struct jobs *jobs, struct queue *queue, struct buffer *out) {
    size_t count;
    struct extent *extents = backlog_extents(queue_backlog(queue), &count);
    put_triple(out, boot_of(jobs), queue_identity(queue)->id, jobs->clock->now);
    for (size_t i = 0; i < count; i++) {
        put_u8(out, '_');
        put_triple(out, extents[i].number, extents[i].first_queued, extents[i].end);
    }
    free(extents);
}

static bool take_triple(char **text, uint64_t numbers[3]) {
    for (size_t i = 0; i < 3; i++) {
        char *start = *text;
        numbers[i] = strtoull(start, text, 16);
        if (*text == start || (i < 2 && *(*text)++ != '-'))
            return false;
    }
    return true;
}

bool as_of_read(struct job *job, struct amqp_error *error) {
    struct as_of *as_of = &job->as_of;
    struct amqp_bytes given = job->request.as_of;
    if (given.size == 0 || as_of->extents != NULL)
        return true;
    char *text = memcpy(must_calloc(given.size + 1, 1), given.data, given.size);
    char *rest = text;
    uint64_t head[3] = {0};
    uint64_t part[3] = {0};
    bool is_sound = take_triple(&rest, head);
    as_of->time = head[2];
    as_of->extents = must_calloc(given.size / strlen("_0-0-0") + 1, sizeof *as_of->extents);
    while (is_sound && *rest != '\0') {
        is_sound = *rest++ == '_' && take_triple(&rest, part);
        as_of->extents[as_of->count++] = (struct extent){(uint16_t)part[0], part[1], part[2]};
    }
    free(text);
    if (!is_sound)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED, "'as_of' is not what a reply gave");
    return (head[0] == boot_of(job->all) && head[1] == queue_identity(job->request.queue)->id) ||
           amqp_fail(error, AMQP_PRECONDITION_FAILED,
                     "the broker has restarted or the queue was replaced meanwhile; look again");
}

static struct extent extent_of(const struct as_of *as_of, uint16_t number) {
    for (size_t i = 0; i < as_of->count; i++)
        if (as_of->extents[i].number == number)
            return as_of->extents[i];
    return (struct extent){.number = number};
}

void as_of_bound(const struct as_of *as_of, struct scan *scan) {
    if (as_of->extents != NULL && scan->subqueue.number != SUBQUEUE_FINISHED)
        scan->sequence_end =
            min_u64(scan->sequence_end, extent_of(as_of, scan->subqueue.number).end);
}

/* Only between ready and unacked does a message change its state and keep its place. */
bool as_of_includes(const struct as_of *as_of, unsigned states,
                    const struct stored_message *found) {
    if (as_of->extents == NULL || states == 0)
        return true;
    struct finish finish;
    if (finish_decode(found->finish, &finish))
        return finish.at <= as_of->time;
    if (found->state == MESSAGE_UNACKED && !(states & 1U << MESSAGE_READY))
        return found->held_since <= as_of->time;
    if (found->state == MESSAGE_READY && !(states & 1U << MESSAGE_UNACKED))
        return found->place.sequence >= extent_of(as_of, found->place.subqueue.number).first_queued;
    return true;
}

bool as_of_is_current(const struct as_of *as_of, const struct backlog *backlog) {
    size_t count;
    struct extent *extents = backlog_extents(backlog, &count);
    bool is_current = true;
    for (size_t i = 0; i < count; i++) {
        struct extent then = extent_of(as_of, extents[i].number);
        is_current &= extents[i].end == then.end && extents[i].first_queued >= then.first_queued;
    }
    free(extents);
    return is_current;
}
