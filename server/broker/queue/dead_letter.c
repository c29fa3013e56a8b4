/* Where a message goes that was rejected, has expired or is past a limit: to the dead-letter
 * exchange, or among the parked. Leaving and arriving are in one batch, so the move is atomic. */
#include <stdlib.h>

#include "server/broker/backlog/history.h"
#include "server/broker/queue/internal.h"
#include "server/broker/queue/key_cache.h"
#include "server/broker/queue/rewrite.h"

/* A full queue may dead-letter a dead letter that it refuses, and so on: this many times. */
enum { REFUSALS_IN_A_ROW_MAX = 8 };

static bool is_cycle(const struct target *target, const struct message *letter) {
    return target->delay_ms == 0 && rewrite_is_cycle(letter, target->queue->identity->name);
}

static void drop_cycles(struct targets *targets, const struct message *letter) {
    size_t kept = 0;
    for (size_t i = 0; i < targets->count; i++) {
        if (is_cycle(&targets->items[i], letter))
            queue_count_drops(targets->items[i].queue, DROP_CYCLE, 1);
        else
            targets->items[kept++] = targets->items[i];
    }
    for (size_t i = 0; i < targets->cache_count; i++)
        targets->items[kept + i] = targets->items[targets->count + i];
    targets->count = kept;
}

static bool has_taker(const struct targets *targets, struct message *letter) {
    for (size_t i = 0; i < targets->count; i++)
        if (!is_cycle(&targets->items[i], letter) &&
            !queue_turns_away(targets->items[i].queue, letter))
            return true;
    return false;
}

static bool enqueue_letter(const struct targets *targets, const struct arrival *letter,
                           struct buffer *went_to) {
    size_t named = 0;
    struct arrival arrival = *letter;
    struct enqueue_result all = {0};
    if (targets->cache_count > 0 && !key_caches_admit(targets, &arrival, &all))
        return true;
    bool is_taken = false;
    for (size_t i = 0; i < targets->count; i++) {
        struct target *target = &targets->items[i];
        struct enqueue_result result =
            targets_enqueue(&(struct targets){.items = target, .count = 1}, &arrival);
        all.accepted += result.accepted;
        all.refused += result.refused;
        is_taken |= result.accepted + result.duplicates + result.diverted > 0;
        if (went_to != NULL && result.accepted > 0 && named++ < FINISH_DESTINATIONS_MAX)
            put_short_string(went_to, target->queue->identity->name);
    }
    if (targets->cache_count > 0)
        key_caches_remember(targets, letter->message, &all);
    return is_taken;
}

static enum letter_fate send_letter(struct queues *all, struct targets *targets,
                                    const struct arrival *letter, struct buffer *went_to) {
    if (letter->must_keep ? !has_taker(targets, letter->message) : targets->count == 0)
        return LETTER_UNSENT;
    drop_cycles(targets, letter->message);
    all->dead_letter_depth++;
    bool is_taken = enqueue_letter(targets, letter, went_to);
    all->dead_letter_depth--;
    return is_taken ? LETTER_TAKEN : LETTER_DROPPED;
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

enum letter_fate dead_letter(struct queue *queue, const struct arrival *arrival,
                             enum death_reason reason, struct buffer *went_to) {
    struct queues *all = queue->all;
    if (!queue->settings.has_dead_letter_exchange ||
        all->dead_letter_depth == REFUSALS_IN_A_ROW_MAX)
        return LETTER_UNSENT;
    struct message *letter = make_letter(queue, arrival->message, reason);
    struct route route = route_of(letter);
    route.ignore_cc = queue->settings.has_dead_letter_key;
    struct targets targets = {0};
    all->router->route(queue->identity->vhost, letter->exchange, &route, &targets);
    enum letter_fate fate = send_letter(all, &targets,
                                        &(struct arrival){.message = letter,
                                                          .durable = arrival->durable,
                                                          .after_commit = true,
                                                          .must_keep = arrival->must_keep},
                                        went_to);
    free(targets.items);
    message_release(letter);
    all->dead_lettered[reason] += fate == LETTER_TAKEN;
    return fate;
}

static void park(struct queue *queue, struct arrival arrival, enum death_reason reason) {
    arrival.terms = (struct copy_terms){
        .is_parked = true, .parked_for = (uint8_t)reason, .group = arrival.terms.group};
    backlog_append(queue->backlog, SUBQUEUE_PARKED, &arrival);
    queue_count_parked(queue, reason);
}

void entry_die(struct entry *entry, enum death_reason reason, struct last_holder holder) {
    static const enum finish_outcome outcomes[DEATH_COUNT] = {
        [DEATH_REJECTED] = FINISH_REJECTED,
        [DEATH_EXPIRED] = FINISH_EXPIRED,
        [DEATH_MAXLEN] = FINISH_DROPPED,
        [DEATH_DELIVERY_LIMIT] = FINISH_DELIVERY_LIMIT,
    };
    struct queue *queue = entry_queue(entry);
    struct finish finish = {.outcome = outcomes[reason], .holder = holder};
    if (entry_message(entry) == NULL) {
        bool is_damaged = entry_is(entry, ENTRY_DAMAGED);
        history_add_entry(entry, finish);
        entry_end(entry, is_damaged ? ENDING_DAMAGED : ENDING_DROPPED);
        entry_free(entry);
        queue_count_drops(queue, (enum drop_reason)reason, !is_damaged);
        return;
    }
    struct arrival arrival = entry_depart(entry);
    entry_free(entry);
    arrival.must_keep = reason == DEATH_DELIVERY_LIMIT || queue->settings.parks_dead_letters;
    struct buffer went_to = {0};
    bool is_unsent =
        dead_letter(queue, &arrival, reason, history_is_kept(queue->backlog) ? &went_to : NULL) ==
        LETTER_UNSENT;
    if (is_unsent && arrival.must_keep) {
        park(queue, arrival, reason);
    } else {
        queue_count_drops(queue, (enum drop_reason)reason, is_unsent);
        finish.went_to = buffer_bytes(&went_to);
        history_add(queue->backlog, &arrival, finish);
    }
    buffer_free(&went_to);
    message_release(arrival.message);
}
