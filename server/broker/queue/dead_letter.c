/* Where a message goes that was rejected, has expired or is past a limit: to the dead-letter
 * exchange, or among the parked. Leaving and arriving are in one batch, so the move is atomic. */
#include <stdlib.h>

#include "server/broker/queue/internal.h"
#include "server/broker/queue/rewrite.h"

/* A full queue may dead-letter a dead letter that it refuses, and so on: this many times. */
enum { REFUSALS_IN_A_ROW_MAX = 8 };

static void drop_cycles(struct targets *targets, const struct message *letter) {
    size_t kept = 0;
    for (size_t i = 0; i < targets->count; i++) {
        const struct target *target = &targets->items[i];
        if (target->delay_ms > 0 || !rewrite_is_cycle(letter, target->queue->identity->name))
            targets->items[kept++] = *target;
    }
    targets->count = kept;
}

/* The caller releases it. */
static struct message *make_letter(struct queue *queue, struct message *message,
                                   enum death_reason reason) {
    const struct queue_settings *settings = &queue->settings;
    struct death death = {
        .queue = queue->identity->name,
        .reason = reason,
        .at = queue->all->clock->now,
        .exchange = settings->dead_letter_exchange,
        .routing_key =
            settings->has_dead_letter_key ? settings->dead_letter_key : message->routing_key,
        .keeps_hidden_keys = !settings->has_dead_letter_key,
    };
    struct message *letter = rewrite_dead(message, &death);
    letter->id = commit_new_id(queue->all->committer);
    letter->enqueued_at = death.at;
    return letter;
}

bool dead_letter(struct queue *queue, const struct arrival *arrival, enum death_reason reason) {
    struct queues *all = queue->all;
    if (!queue->settings.has_dead_letter_exchange ||
        all->dead_letter_depth == REFUSALS_IN_A_ROW_MAX)
        return false;
    struct message *letter = make_letter(queue, arrival->message, reason);
    struct route route = route_of(letter);
    route.ignore_cc = queue->settings.has_dead_letter_key;
    struct targets targets = {0};
    all->router->route(queue->identity->vhost, letter->exchange, &route, &targets);
    drop_cycles(&targets, letter);
    all->dead_letter_depth++;
    struct enqueue_result result = targets_enqueue(
        &targets,
        &(struct arrival){.message = letter, .durable = arrival->durable, .after_commit = true});
    all->dead_letter_depth--;
    free(targets.items);
    message_release(letter);
    bool was_taken = result.accepted + result.duplicates + result.diverted > 0;
    all->dead_lettered[reason] += was_taken;
    return was_taken;
}

void entry_die(struct entry *entry, enum death_reason reason) {
    struct queue *queue = entry_queue(entry);
    if (entry_message(entry) == NULL) {
        entry_end(entry, entry_is(entry, ENTRY_DAMAGED) ? ENDING_DAMAGED : ENDING_DROPPED);
        entry_free(entry);
        return;
    }
    struct arrival arrival = entry_depart(entry);
    entry_free(entry);
    if (!dead_letter(queue, &arrival, reason) &&
        (reason == DEATH_DELIVERY_LIMIT || queue->settings.parks_dead_letters))
        backlog_append(queue->backlog, SUBQUEUE_PARKED, &arrival);
    message_release(arrival.message);
}
