/* A seeded simulation of the real broker and store, with no threads and no clock of its own.
 *
 * A step is one call into the broker or the store. The model follows each step with the set of
 * places where every message may now be, and whatever a client or the store then shows must be
 * among them. One process plays one seed. */
#pragma once

#include "base/memory.h"
#include "server/broker/broker.h"
#include "server/broker/channel/channel.h"
#include "server/broker/jobs/job.h"
#include "server/broker/topology/declare.h"
#include "storage/store.h"

enum { FAMILY_COUNT = 3, CLIENT_COUNT = 4, TASKS_MAX = 2048, HASH_KEY_COUNT = 8 };

enum { TENANTS_MAX = 40, TENANT_UNKNOWN = TENANTS_MAX + 1 };

enum side { SIDE_WORK, SIDE_DEAD, SIDE_COUNT };

/* A work queue, and a queue for its dead letters. A message has at most one copy in a family. */
struct family {
    char names[SIDE_COUNT][8];
    bool durable, is_in_fanout;
    bool has_policy; /* which sets its TTL and its length, and changes while it lives */
    struct queue_settings rules;
    uint64_t longest_ttl_ms;

    bool has_groups; /* unless a change of its policy has turned them off for now */
    struct pace {
        uint64_t limit, group_limit, period_ms;
    } pace;
    bool is_paused[TENANTS_MAX + 1];
};

enum whereabouts {
    UNBORN = 1 << 0,
    IN_EXCHANGE = 1 << 1, /* in the delaying exchange */
    QUEUED = 1 << 2,      /* in the work queue: ready, unacked or backing off */
    PARKED = 1 << 3,
    DEAD = 1 << 4,
    GONE = 1 << 5,
};

/* What a crash can take back. */
struct fate {
    unsigned places;
    const struct client *holder;
    uint64_t returns;
    bool may_be_reset; /* by a job, which takes its returns and its backoff away */
    uint64_t position; /* among the published ones; 0 when it is not known */
    uint64_t not_before;
    uint64_t window_until;
    bool window_is_sure;
};

/* What the store shows of a copy. */
struct sighting {
    unsigned place; /* 0 if it is not there */
    enum message_state state;
    uint64_t returns, due_at;
    unsigned holder_number;
};

struct copy {
    struct task *task;
    struct family *family;
    bool is_durable;
    unsigned tenant;           /* of its group at its publishing; 0 for none */
    bool may_miss, has_missed; /* its queue was deleted while it was on its way */
    uint64_t expires_from, longest_ttl_ms;
    struct fate fate;
    struct sighting sighting;

    uint64_t delivered_ids[SIDE_COUNT], delivered_at;
    bool was_delivered, was_acked, has_crashed, may_be_moved;
    bool awaits_job; /* the running job cannot fail to meet it */
};

enum way { WAY_DIRECT, WAY_FANOUT, WAY_HASH, WAY_DELAY, WAY_NOWHERE };

/* A published message. */
struct task {
    size_t number, size;
    enum way way;
    uint8_t priority;
    bool persistent, mandatory;
    uint64_t expiration_ms, delay_ms;
    unsigned tenant; /* for groups; 0 for none */
    unsigned key;    /* for deduplication; 0 for none */
    struct copy *copies[FAMILY_COUNT];

    uint64_t born_step;
    bool is_transactional, is_refused, was_returned;
};

struct held {
    struct copy *copy;
    enum side side;
    uint64_t tag, since;
    uint64_t consumer;    /* its number; 0 for a get */
    bool has_disposition; /* in an open transaction */
    enum disposition disposition;
};

enum call_kind { CALL_NONE, CALL_PUBLISH, CALL_IMPORT, CALL_GET, CALL_SETTLE, CALL_COMMIT };

/* A call that may come to OUTCOME_LATER. */
struct call {
    enum call_kind kind;
    struct task *task;
    struct message *message;
    struct family *family;
    enum side side;
    bool no_ack, multiple;
    uint64_t tag;
    enum disposition disposition;
};

enum client_mode { MODE_PLAIN, MODE_CONFIRM, MODE_TRANSACTION };

struct client {
    unsigned number; /* from 1 */
    char peer[4];
    struct channel *channel; /* NULL while it is closed */
    enum client_mode mode;
    bool is_writable, is_woken, has_failed;
    struct waiter waiter;
    struct call call;

    struct family *consumes; /* or NULL */
    enum side side;
    bool no_ack;
    uint16_t prefetch;
    uint64_t consumer, isolated_until;

    struct held held[TASKS_MAX * FAMILY_COUNT];
    size_t held_count;
    struct task *sent[TASKS_MAX]; /* by confirm tag, until decided; or in the open transaction */
    size_t sent_count, unconfirmed;
};

/* A partial history has limits, is erased from, and is left out when the disk is full. */
enum history_mode { HISTORY_OFF, HISTORY_WHOLE, HISTORY_PARTIAL };

struct simulation {
    enum history_mode history; /* of the families' queues */
    uint64_t step, now_us;
    uint64_t synced_step; /* the broker has promised that everything up to it is on disk */
    struct broker_options options;
    struct broker *broker;
    struct store *store;
    int commit_errno; /* what every commit fails with, or 0 */
    uint64_t sync_batch, sync_batch_step;
    bool has_crowds;                 /* in few runs, as the store then holds much more disk */
    bool has_tap;                    /* a small, full queue that gets every dead letter too */
    bool is_careful;                 /* every family dead-letters at least once */
    uint64_t entered, entered_maybe; /* the copies that this boot has had to answer for */
    bool is_all_persistent;
    unsigned tenant_count;
    unsigned large_odds; /* one message in this many has megabytes */

    struct family families[FAMILY_COUNT];
    struct family *hashed[HASH_KEY_COUNT];
    uint64_t deleted_step;
    struct client clients[CLIENT_COUNT];
    struct task tasks[TASKS_MAX];
    struct copy copies[TASKS_MAX * FAMILY_COUNT];
    size_t task_count, copy_count;

    struct job_plan {
        struct job *running; /* or NULL */
        enum job_action action;
        struct family *family;
        enum side side;
        unsigned group;
        bool dry_run, is_finished;
    } job;
};

extern struct simulation sim;

#define EACH(item, items, count)                                                                   \
    for (__typeof__ (&(items)[0])(item) = (items); (item) < (items) + (count); (item)++)
#define EACH_COPY(copy) EACH (copy, sim.copies, sim.copy_count)
#define EACH_CLIENT(client) EACH (client, sim.clients, CLIENT_COUNT)
#define EACH_FAMILY(family) EACH (family, sim.families, FAMILY_COUNT)

#define COPY_FORMAT "task %zu of %s"
#define COPY_ARGS(copy) (copy)->task->number, (copy)->family->names[SIDE_WORK]

#define REQUIRE(condition, ...) ((condition) ? (void)0 : sim_fail(__VA_ARGS__))

/* sim_world.c: chance, time, and the life of the broker */

void world_begin(uint64_t seed, const char *directory, bool is_traced);
_Noreturn void sim_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
void trace(const char *format, ...) __attribute__((format(printf, 1, 2)));
unsigned below(unsigned bound);
bool one_in(unsigned count);
uint64_t now_ms(void);
struct vhost *sim_vhost(void);
struct queue *queue_of(const struct family *family, enum side side);
void family_declare(const struct family *family);
void family_change_policy(struct family *family);
void family_lift_limits(struct family *family);
/* NULL unless `sim.has_tap`. */
struct queue *tap_queue(void);
/* Follows every call into the broker, once the model knows of it. */
void step_end(void);
void world_pass_time(uint64_t microseconds);
uint64_t world_turn(void);
void world_collect(void);
void world_ask_for_sync(void);
/* Runs the broker only as its event loop would, until all is on disk and nobody waits. */
void world_rest(void);
void world_stop(bool is_crash);
void world_restart(bool is_crash);

/* sim_tasks.c: messages, and telling them apart */

enum { GROUP_COUNT = 3 };

/* NULL when there have been enough. It goes any way, if `only_for` is NULL. */
struct task *task_new(struct message **message, struct family *only_for);
/* Checks its body too. */
struct copy *copy_of(const struct message *message, const struct family *family);
/* If so, that is its number. */
bool task_has_message_id(const struct task *task);
struct task *task_of(const struct message *message);

/* sim_model.c: where a message may be */

void fate_set(struct copy *copy, struct fate fate);
/* Takes back the last step that changed a fate, if it is later than `sim.synced_step`. */
bool model_undo_step(void);
/* Adds the places that the broker may have taken messages to by itself. */
void model_widen(void);
void model_note_synced(uint64_t step);
void model_publish(struct task *task, const bool is_full[FAMILY_COUNT]);
void model_settle(const struct held *held, enum disposition disposition, bool counts);
/* The copy may be enqueued anew from now on, and so get the TTL of the moment. */
void model_allow_new_ttl(struct copy *copy);
void model_purge(const struct family *family, enum side side);
void model_delete(const struct family *family);
void model_start_job(void);
void model_finish_job(void);
bool counts_returns(const struct family *family);

/* sim_groups.c: turns, limits and isolation */

void groups_choose(struct family *family);
void groups_put_policy(struct buffer *definition, const struct family *family);
struct amqp_bytes tenant_key(unsigned tenant);
/* TENANT_UNKNOWN if a change of policy leaves that open. */
unsigned tenant_of(const struct copy *copy);
/* Whether a backoff that begins now holds up the copy's group. */
bool keeps_its_place(const struct copy *copy);
/* Its rate limits and its turns start afresh. */
void groups_forget(const struct family *family);
/* Follows a start of the broker, or a new declaring of the queue. */
void groups_renew(const struct family *family);
void group_set_paused(struct family *family, unsigned tenant, bool is_paused);
void groups_note_suspect(const struct family *family);
/* Comes before the copy's fate has a holder. `consumer` is 0 for a get. */
void check_turn(struct client *client, uint64_t consumer, const struct copy *copy,
                uint64_t returns);
/* Whether a limit or a pause may keep a ready copy from everybody. */
bool may_be_held_back(const struct copy *copy);
/* The same for isolation and this client's consumer. */
bool may_be_kept_from(const struct client *client);

/* sim_delays.c: a job on one delayed task */

void delay_job_start(void);
void delay_job_widen(struct copy *copy, struct fate *fate);
/* Does nothing unless it has just finished. */
void delay_job_take_answer(void);
bool delay_job_is_running(void);
void delay_job_cancel(void);

/* sim_clients.c */

void client_open(struct client *client);
/* A close for a shutdown counts no returns. */
void client_close(struct client *client, bool is_shutdown);
/* Makes the client's call, for the first time or again. */
void client_call(struct client *client);
/* Checks what the broker has sent to clients during this step. */
void clients_take_events(void);

/* sim_checks.c: the promises */

unsigned rank_of(const struct copy *copy);
void check_delivery(struct client *client, const struct held *held,
                    const struct delivery *delivery);
void check_confirm(const struct task *task, bool accepted);
void check_timeout(const struct client *client);
/* Needs a survey of the store. */
uint64_t count_copies(void);
void check_at_rest(void);
void check_idle_memory(void);
void check_drained(void);

/* sim_survey.c: the store against the model */

void check_store_is_sound(void);
/* Needs everything to be on disk. */
void check_store_at_rest(void);
void check_store_after_removal(void);
/* Leaves the model as a restart leaves the broker. */
void check_store_after_stop(bool is_crash);

/* sim_history.c: finished messages */

void sim_history_choose(void);
void sim_history_put_arguments(struct buffer *table);
void sim_history_note_birth(const struct copy *copy);
void sim_history_note_deletion(const struct copy *copy);
void sim_history_erase(void);
/* Follows a survey of the same view: at rest, or after a stop. */
void check_histories(struct view *view, bool is_at_rest);

/* sim_operations.c */

void operations_play(void);
