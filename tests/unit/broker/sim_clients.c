/* Clients use channels as a session does. What the broker sends them during a call is kept until
 * the model has taken in the call itself. */
#include <inttypes.h>
#include <stdio.h>

#include "server/broker/backlog/backlog.h"
#include "server/broker/queue/enqueue.h"
#include "tests/unit/broker/sim.h"

enum event_kind { EVENT_DELIVER, EVENT_CONFIRM, EVENT_RETURN, EVENT_CANCEL, EVENT_TIMEOUT };

static struct event {
    enum event_kind kind;
    struct client *client;
    struct delivery delivery; /* owns its message and its properties */
    struct task *task;
    uint64_t tag;
    bool multiple, accepted;
} * events;
static size_t event_count, event_capacity;

static void add_event(struct event event) {
    events = array_grow(events, event_count, &event_capacity, sizeof *events);
    events[event_count++] = event;
}

static bool on_deliver(void *context, const struct delivery *delivery) {
    struct client *client = context;
    struct event event = {EVENT_DELIVER, client, .delivery = *delivery};
    REQUIRE(client->is_writable, "client %u got a delivery that it had no room for",
            client->number);
    message_retain(delivery->message);
    event.delivery.properties = bytes_copy(delivery->properties);
    add_event(event);
    client->is_writable = !one_in(40);
    return client->is_writable;
}

static void on_confirm(void *client, uint64_t tag, bool multiple, bool accepted) {
    add_event((struct event){EVENT_CONFIRM, client, .tag = tag, multiple, accepted});
}

static void on_return(void *client, struct message *message) {
    add_event((struct event){EVENT_RETURN, client, .task = task_of(message)});
}

static void on_cancel(void *client, struct amqp_bytes consumer_tag) {
    (void)consumer_tag;
    add_event((struct event){.kind = EVENT_CANCEL, client});
}

static void on_timeout(void *client, const struct amqp_error *error) {
    (void)error;
    add_event((struct event){.kind = EVENT_TIMEOUT, client});
}

static void take_delivery(struct client *client, const struct family *family, enum side side,
                          bool no_ack, const struct delivery *delivery) {
    REQUIRE(family != NULL, "client %u got a delivery with no consumer", client->number);
    struct held held = {copy_of(delivery->message, family), side, delivery->tag, .since = now_ms()};
    held.consumer = delivery->consumer_tag.size > 0 ? client->consumer : 0;
    check_delivery(client, &held, delivery);
    if (no_ack)
        model_settle(&held, DISPOSITION_ACK, true);
    else
        client->held[client->held_count++] = held;
    message_release(delivery->message);
}

static void take_confirm(struct client *client, const struct event *event) {
    REQUIRE(event->tag >= 1 && event->tag <= client->sent_count && client->sent[event->tag - 1],
            "publish %" PRIu64 " of client %u awaited no confirm", event->tag, client->number);
    for (size_t i = event->multiple ? 0 : event->tag - 1; i < event->tag; i++) {
        if (client->sent[i] == NULL)
            continue;
        check_confirm(client->sent[i], event->accepted);
        client->sent[i] = NULL;
        client->unconfirmed--;
    }
}

void clients_take_events(void) {
    for (size_t i = 0; i < event_count; i++) {
        const struct event *event = &events[i];
        struct client *client = event->client;
        switch (event->kind) {
        case EVENT_DELIVER:
            take_delivery(client, client->consumes, client->side, client->no_ack, &event->delivery);
            bytes_free(event->delivery.properties);
            break;
        case EVENT_CONFIRM:
            take_confirm(client, event);
            break;
        case EVENT_RETURN:
            event->task->was_returned = true;
            break;
        case EVENT_CANCEL:
            client->consumes = NULL;
            break;
        case EVENT_TIMEOUT:
            check_timeout(client);
            client->has_failed = true;
            break;
        }
    }
    event_count = 0;
}

static void wake(struct waiter *waiter) {
    CONTAINER_OF(waiter, struct client, waiter)->is_woken = true;
}

void client_open(struct client *client) {
    static const struct channel_events channel_events = {.deliver = on_deliver,
                                                         .confirm = on_confirm,
                                                         .returned = on_return,
                                                         .cancelled = on_cancel,
                                                         .failed = on_timeout};
    struct amqp_error error;
    client->number = (unsigned)(client - sim.clients) + 1;
    client->peer[0] = (char)('0' + client->number);
    struct channel_identity identity = {sim_vhost(), bytes_of(client->peer), bytes_of("user"), 1};
    client->channel = channel_open(broker_channels(sim.broker), &identity, &channel_events, client);
    client->waiter.wake = wake;
    client->is_writable = true;
    client->mode = one_in(2) ? MODE_CONFIRM : one_in(2) ? MODE_PLAIN : MODE_TRANSACTION;
    if (client->mode == MODE_CONFIRM)
        channel_select_confirms(client->channel, &error);
    if (client->mode == MODE_TRANSACTION)
        channel_select_transactions(client->channel, &error);
}

void client_close(struct client *client, bool is_shutdown) {
    trace("client %u closes", client->number);
    broker_cancel_wait(sim.broker, &client->waiter);
    bool is_clean = !client->has_failed && one_in(2);
    if (is_clean)
        channel_note_clean_close(client->channel);
    channel_close(client->channel);
    message_release(client->call.message);
    EACH (held, client->held, client->held_count)
        model_settle(held, DISPOSITION_REJECT_REQUEUE,
                     !is_shutdown && !(is_clean && held->copy->family->rules.isolates_poison));
    client->channel = NULL;
    client->consumes = NULL;
    client->call = (struct call){0};
    client->held_count = client->sent_count = client->unconfirmed = 0;
    client->is_woken = client->has_failed = false;
    step_end();
}

/* Those that wait for room come before a new publish. */
static uint64_t length_of(struct queue *queue) {
    return backlog_ready(queue_backlog(queue)).count + backlog_excess(queue_backlog(queue)).count;
}

static enum outcome publish(struct client *client, struct amqp_error *error) {
    struct task *task = client->call.task;
    bool is_full[FAMILY_COUNT];
    EACH_FAMILY (family)
        is_full[family - sim.families] =
            family->rules.overflow != OVERFLOW_DROP_HEAD &&
            length_of(queue_of(family, SIDE_WORK)) >= family->rules.max_length;
    enum outcome outcome =
        channel_publish(client->channel, client->call.message, task->mandatory, error);
    if (outcome != OUTCOME_DONE)
        return outcome;
    task->is_transactional = client->mode == MODE_TRANSACTION;
    if (client->mode != MODE_PLAIN)
        client->sent[client->sent_count++] = task;
    client->unconfirmed += client->mode == MODE_CONFIRM;
    if (!task->is_transactional)
        model_publish(task, is_full);
    return outcome;
}

static const bool none_is_full[FAMILY_COUNT];

static enum outcome import(struct client *client, struct amqp_error *error) {
    const struct call *call = &client->call;
    enum outcome outcome =
        channels_import(broker_channels(sim.broker), queue_of(call->family, SIDE_WORK),
                        call->message, &(struct enqueue_result){0}, error);
    if (outcome == OUTCOME_DONE)
        model_publish(call->task, none_is_full);
    return outcome;
}

/* It was last seen waiting for room, which ready messages that are held back may still take up. */
static bool may_lack_room(const struct copy *copy) {
    return copy->sighting.state == MESSAGE_DELAYED && copy->sighting.due_at == 0 &&
           queue_counts(queue_of(copy->family, SIDE_WORK)).ready > 0;
}

static enum outcome get(struct client *client, struct amqp_error *error) {
    const struct call *call = &client->call;
    struct delivery delivery;
    enum outcome outcome = channel_get(client->channel, queue_of(call->family, call->side),
                                       call->no_ack, &delivery, error);
    if (outcome != OUTCOME_DONE)
        return outcome;
    if (delivery.message != NULL)
        take_delivery(client, call->family, call->side, call->no_ack, &delivery);
    else if (!queue_settings(queue_of(call->family, call->side))->paused)
        EACH_COPY (copy)
            REQUIRE(
                copy->family != call->family || copy->fate.holder != NULL ||
                    copy->fate.places != (call->side == SIDE_WORK ? QUEUED : DEAD) ||
                    copy->fate.not_before != 0 ||
                    (call->side == SIDE_WORK && (may_be_held_back(copy) || may_lack_room(copy))),
                "a get did not find " COPY_FORMAT, COPY_ARGS(copy));
    return outcome;
}

static void forget_settled(struct client *client) {
    size_t kept = 0;
    EACH (held, client->held, client->held_count)
        if (held->copy != NULL)
            client->held[kept++] = *held;
    client->held_count = kept;
}

static size_t acks_on_their_way(const struct client *client) {
    size_t count = 0;
    for (size_t i = 0; i < event_count; i++)
        count += events[i].kind == EVENT_DELIVER && events[i].client == client && !client->no_ack;
    return count;
}

/* A multiple that has to wait has settled its first few, and the channel's count tells how many. */
static enum outcome settle(struct client *client, struct amqp_error *error) {
    const struct call *call = &client->call;
    enum outcome outcome =
        channel_settle(client->channel, call->tag, call->multiple, call->disposition, error);
    size_t settled =
        client->held_count + acks_on_their_way(client) - channel_info(client->channel).unacked;
    EACH (held, client->held, client->held_count) {
        bool is_named =
            call->multiple ? call->tag == 0 || held->tag <= call->tag : held->tag == call->tag;
        if (!is_named || held->has_disposition || (outcome != OUTCOME_DONE && settled == 0))
            continue;
        if (client->mode == MODE_TRANSACTION) {
            held->has_disposition = true;
            held->disposition = call->disposition;
            continue;
        }
        model_settle(held, call->disposition, true);
        held->copy = NULL;
        settled--;
    }
    REQUIRE(settled == 0, "a verdict of client %u met the wrong deliveries", client->number);
    forget_settled(client);
    return outcome;
}

static void carry_out_dispositions(struct client *client, bool acks) {
    EACH (held, client->held, client->held_count) {
        if (held->has_disposition && (held->disposition == DISPOSITION_ACK) == acks) {
            model_settle(held, held->disposition, true);
            held->copy = NULL;
        }
    }
    forget_settled(client);
}

static enum outcome commit(struct client *client, struct amqp_error *error) {
    enum outcome outcome = channel_commit(client->channel, error);
    if (outcome != OUTCOME_DONE)
        return outcome;
    carry_out_dispositions(client, true);
    for (size_t i = 0; i < client->sent_count; i++)
        model_publish(client->sent[i], none_is_full);
    client->sent_count = 0;
    carry_out_dispositions(client, false);
    return outcome;
}

void client_call(struct client *client) {
    static const struct {
        const char *name;
        enum outcome (*make)(struct client *client, struct amqp_error *error);
    } calls[] = {[CALL_PUBLISH] = {"publish", publish},
                 [CALL_IMPORT] = {"import", import},
                 [CALL_GET] = {"get", get},
                 [CALL_SETTLE] = {"settle", settle},
                 [CALL_COMMIT] = {"commit", commit}};
    enum call_kind kind = client->call.kind;
    struct amqp_error error;
    REQUIRE(calls[kind].make != NULL, "client %u was woken, and was not waiting", client->number);
    client->is_woken = false;
    enum outcome outcome = calls[kind].make(client, &error);
    trace("client %u: %s%s", client->number, calls[kind].name,
          outcome == OUTCOME_LATER ? ", later" : "");
    if (outcome == OUTCOME_LATER)
        broker_wait(sim.broker, &client->waiter);
    else
        client->call = (struct call){0};
    step_end();
    if (outcome != OUTCOME_FAILED)
        return;
    REQUIRE(strstr(error.text, kind == CALL_GET ? "max-unacked" : "is full") != NULL, "%s",
            error.text);
    client_close(client, false);
}
