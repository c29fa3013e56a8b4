/* Deduplication keys. They live in the store; only their uncommitted changes are kept here. */
#include <stdlib.h>
#include <sys/resource.h>
#include <uthash.h>

#include "protocol/properties.h"
#include "protocol/table.h"
#include "server/broker/engine/engine.h"

/* The keys of a queue this short take a few pages, which its own commits keep in the cache. */
enum { WARM_KEYS_MAX = 4096 };
/* A probe costs a trip to the reader thread. So while probes find their pages in memory, ever more
 * lookups go without one: a quarter of the run of such probes, which keeps faults here rare. */
enum { WARM_PROBES_PER_SKIP = 4, SKIPS_MAX = 128 };

struct key_name {
    uint64_t owner;
    struct key_hash hash;
};

struct recent_key {
    struct key_name name;
    struct key_record record;
    bool exists;
    uint64_t batch;
    UT_hash_handle hh; /* in the order of `batch` */
};

bool keys_of_message(const struct message *message, struct key_hash *key) {
    struct amqp_value value;
    struct amqp_bytes text;
    int64_t number;
    if (!table_find(properties_headers(message->properties), "x-deduplication-header", &value) ||
        value.type == 'V')
        return false;
    if (value_to_text(value, &text)) {
        *key = key_hash_of(text);
        return true;
    }
    /* Clients choose an integer's width as they like. No value equals one of another kind. */
    uint8_t wide[sizeof number];
    if (value_to_integer(value, &number)) {
        set_number(wide, (uint64_t)number, sizeof wide);
        value = (struct amqp_value){'l', {wide, sizeof wide}};
    }
    *key = key_hash_of(value.bytes);
    key->high ^= (uint8_t)value.type;
    return true;
}

static struct recent_key *find_recent(const struct queue *queue, struct key_hash key) {
    struct key_name name = {queue->id, key};
    struct recent_key *recent;
    HASH_FIND_BYHASHVALUE(hh, queue->broker->recent_keys, &name, sizeof name, (unsigned)key.low,
                          recent);
    return recent;
}

static void change_key(struct queue *queue, struct key_hash key, const struct key_record *record) {
    struct broker *broker = queue->broker;
    struct recent_key *recent = find_recent(queue, key);
    if (recent != NULL)
        HASH_DELETE(hh, broker->recent_keys, recent);
    else
        recent = must_malloc(sizeof *recent);
    *recent = (struct recent_key){
        .name = {queue->id, key},
        .record = record != NULL ? *record : (struct key_record){0},
        .exists = record != NULL,
        .batch = broker->journal.open->number,
    };
    HASH_ADD_BYHASHVALUE(hh, broker->recent_keys, name, sizeof recent->name, (unsigned)key.low,
                         recent);
    journal_add_command(broker, &(struct command){
                                    .kind = record != NULL ? COMMAND_PUT_KEY : COMMAND_DELETE_KEY,
                                    .spilled = !queue->stored,
                                    .subqueue.owner = queue->id,
                                    .hash = key,
                                    .key = recent->record,
                                });
    queue->has_written = true;
}

void keys_claim(struct subqueue *subqueue, struct key_hash key, uint64_t sequence) {
    struct key_record record = {.subqueue = subqueue->number,
                                .sequence =
                                    subqueue->schedule != NULL ? subqueue->schedule->id : sequence};
    change_key(subqueue->queue, key, &record);
}

void keys_release(struct queue *queue, struct key_hash key, bool acked) {
    uint64_t window_ms = queue->settings.deduplication_window_ms;
    struct key_record record = {.open_until = time_after(queue->broker->now + 1, window_ms)};
    change_key(queue, key, acked && window_ms > 0 ? &record : NULL);
}

void keys_committed(struct broker *broker, uint64_t batch) {
    struct recent_key *recent;
    struct recent_key *next;
    HASH_ITER (hh, broker->recent_keys, recent, next) {
        if (recent->batch > batch)
            return;
        HASH_DELETE(hh, broker->recent_keys, recent); // NOLINT(clang-analyzer-unix.Malloc)
        free(recent);
    }
}

static bool round_purges(const struct round *round, const struct queue *queue,
                         const struct key_record *record) {
    for (size_t i = 0; round != NULL && i < round->batch.command_count; i++) {
        const struct command *command = &round->batch.commands[i];
        if (command->kind == COMMAND_DROP_RANGE && command->subqueue.owner == queue->id &&
            command->subqueue.number == record->subqueue && command->from <= record->sequence &&
            record->sequence < command->to)
            return true;
    }
    return false;
}

static bool find_record(struct queue *queue, struct key_hash key, struct key_record *record) {
    const struct recent_key *recent = find_recent(queue, key);
    if (recent != NULL) {
        *record = recent->record;
        return recent->exists;
    }
    struct store *store = queue->broker->store;
    bool found = view_find_key(store_begin_view(store), queue->id, !queue->stored, key, record);
    store_end_view(store);
    return found;
}

bool keys_contain(struct queue *queue, struct key_hash key) {
    const struct journal *journal = &queue->broker->journal;
    struct key_record record;
    if (!find_record(queue, key, &record))
        return false;
    if (record.open_until != 0)
        return record.open_until > queue->broker->now;
    if (record.subqueue == SUBQUEUE_DELAYED)
        return queue->delayed != NULL && queue->delayed->schedule->id == record.sequence;
    return queue->purge_batch <= journal->committed ||
           !(round_purges(journal->sealed, queue, &record) ||
             round_purges(journal->open, queue, &record));
}

/* Looks a key up on the reader thread, only to bring its pages into memory. The answer that counts
 * is asked for afterwards, on this thread, where nothing can change before it is used. */
struct probe {
    struct read read;
    struct intake *intake; /* NULL if it has gone */
    struct key_hash key;
    bool was_warm;
    size_t count;
    struct {
        uint64_t id;
        bool spilled;
    } owners[];
};

static long disk_faults(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_majflt;
}

static void run_probe(struct store_read *job, struct view *view) {
    struct probe *probe = CONTAINER_OF(job, struct probe, read.job);
    struct key_record record;
    long faults = disk_faults();
    for (size_t i = 0; i < probe->count; i++)
        view_find_key(view, probe->owners[i].id, probe->owners[i].spilled, probe->key, &record);
    probe->was_warm = disk_faults() == faults;
}

static void finish_probe(struct read *read) {
    const struct probe *probe = CONTAINER_OF(read, struct probe, read);
    struct broker *broker = read->queue->broker;
    broker->warm_probes = probe->was_warm ? broker->warm_probes + 1 : 0;
    broker->probes_to_skip = min_u64(broker->warm_probes / WARM_PROBES_PER_SKIP, SKIPS_MAX);
    if (probe->intake != NULL)
        probe->intake->probe = NULL;
}

static bool may_be_cold(const struct queue *queue) {
    return queue != NULL && queue->settings.deduplicate &&
           (queue->settings.deduplication_window_ms > 0 || queue->ready.count > WARM_KEYS_MAX);
}

bool keys_are_warm(struct intake *intake, const struct message *message) {
    if (intake->is_probed)
        return intake->probe == NULL;
    const struct targets *targets = &intake->targets;
    size_t count = 0;
    for (size_t i = 0; i < targets->count; i++)
        count += may_be_cold(targets->items[i].queue);
    struct key_hash key;
    if (count == 0 || !keys_of_message(message, &key))
        return true;
    struct broker *broker = target_queue(&targets->items[0])->broker;
    if (broker->probes_to_skip > 0) {
        broker->probes_to_skip--;
        return true;
    }
    struct probe *probe = must_malloc(sizeof *probe + count * sizeof *probe->owners);
    *probe = (struct probe){
        .read = {.job.run = run_probe, .done = finish_probe}, .intake = intake, .key = key};
    for (size_t i = 0; i < targets->count; i++) {
        struct queue *queue = targets->items[i].queue;
        if (may_be_cold(queue)) {
            probe->read.queue = queue;
            probe->owners[probe->count].id = queue->id;
            probe->owners[probe->count++].spilled = !queue->stored;
        }
    }
    intake->is_probed = true;
    intake->probe = probe;
    read_start(&probe->read);
    return false;
}

void keys_abandon_probe(struct intake *intake) {
    if (intake->probe != NULL)
        intake->probe->intake = NULL;
    intake->probe = NULL;
    intake->is_probed = false;
}
