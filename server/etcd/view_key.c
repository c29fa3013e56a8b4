#include "server/etcd/view_key.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "protocol/json.h"

enum { READS_MAX = 3, CALLS_MAX = 48, COMPLAIN_AFTER_US = 10 * 1000 * 1000 };

struct view_key {
    struct view_key_options options;
    struct buffer name;
    size_t call_count;
    size_t preferred; /* the endpoint that answered last */
    size_t turn;
    uint64_t answered_us;
    bool has_complained;
};

struct call {
    struct background_job job;
    struct view_key *key;
    size_t endpoint;
    const char *path;
    json_t *request, *reply;
    struct etcd_error error;
};

static json_t *base64_of(struct amqp_bytes bytes) {
    struct buffer text = {0};
    put_base64(&text, bytes);
    json_t *string = json_stringn((const char *)text.data, text.size);
    buffer_free(&text);
    return string;
}

static json_t *id_to_json(uint64_t id) {
    return json_sprintf("%016" PRIx64, id);
}

static uint64_t number_in(const json_t *object, const char *name, int base) {
    const char *text = json_string_value(json_object_get(object, name));
    return text != NULL ? strtoull(text, NULL, base) : 0;
}

static json_t *encode_view(const struct cluster_view *view, const struct node_list *nodes) {
    json_t *set = json_object();
    for (size_t i = 0; i < CLUSTER_SIZE; i++)
        if (view->set[i] != 0)
            json_object_set_new(set, nodes->addresses[i].name, id_to_json(view->set[i]));
    json_t *value =
        json_pack("{so sI ss so so sI}", "cluster", id_to_json(view->cluster), "epoch",
                  (json_int_t)view->epoch, "leader", nodes->addresses[view->leader].name, "nonce",
                  id_to_json(view->nonce), "set", set, "format", (json_int_t)view->format);
    char *text = json_dumps(value, JSON_COMPACT);
    json_t *encoded = base64_of(bytes_of(text));
    free(text);
    json_decref(value);
    return encoded;
}

/* What these nodes did not write comes out as the view of a cluster that none is in. */
static struct cluster_view decode_view(const json_t *pair, const struct node_list *nodes) {
    struct cluster_view view = {.revision = number_in(pair, "mod_revision", 10),
                                .cluster = UINT64_MAX};
    const char *encoded = json_string_value(json_object_get(pair, "value"));
    struct buffer text = {0};
    json_t *value = encoded != NULL && put_from_base64(&text, bytes_of(encoded))
                        ? json_loadb((const char *)text.data, text.size, 0, NULL)
                        : NULL;
    const char *leader = json_string_value(json_object_get(value, "leader"));
    if (leader != NULL && node_list_find(nodes, leader) < NODE_COUNT) {
        view.cluster = number_in(value, "cluster", 16);
        view.epoch = (uint32_t)json_integer_value(json_object_get(value, "epoch"));
        view.format = (uint32_t)json_integer_value(json_object_get(value, "format"));
        view.leader = (uint8_t)node_list_find(nodes, leader);
        view.nonce = number_in(value, "nonce", 16);
        for (size_t i = 0; i < CLUSTER_SIZE; i++)
            view.set[i] = number_in(json_object_get(value, "set"), nodes->addresses[i].name, 16);
    }
    json_decref(value);
    buffer_free(&text);
    return view;
}

/* A swap ends with a read, whether or not it took effect. */
static const json_t *range_in(const json_t *reply) {
    const json_t *responses = json_object_get(reply, "responses");
    if (responses == NULL)
        return reply;
    return json_object_get(json_array_get(responses, json_array_size(responses) - 1),
                           "response_range");
}

static void note_outcome(struct view_key *key, const struct call *call, bool is_answered) {
    uint64_t now_us = clock_monotonic_us();
    if (is_answered) {
        if (key->has_complained)
            log_info("etcd answers again");
        key->has_complained = false;
        key->answered_us = now_us;
        key->preferred = call->endpoint;
    } else if (!key->has_complained && now_us > key->answered_us + COMPLAIN_AFTER_US) {
        key->has_complained = true;
        log_warning("cannot use etcd, without which no node can fail over: %s", call->error.text);
    }
}

static void run_call(struct background_job *job) {
    struct call *call = CONTAINER_OF(job, struct call, job);
    call->reply = etcd_call(&call->key->options.endpoints->items[call->endpoint], call->path,
                            call->request, &call->error);
}

static void finish_call(struct background_job *job) {
    struct call *call = CONTAINER_OF(job, struct call, job);
    struct view_key *key = call->key;
    const json_t *range = range_in(call->reply);
    bool is_answered = json_object_get(range, "header") != NULL;
    key->call_count--;
    note_outcome(key, call, is_answered);
    if (is_answered) {
        struct cluster_view view = decode_view(json_array_get(json_object_get(range, "kvs"), 0),
                                               key->options.network->nodes);
        key->options.hear(key->options.context, &view);
    } else if (key->preferred == call->endpoint) {
        key->preferred = (key->preferred + 1) % key->options.endpoints->count;
    }
    json_decref(call->reply);
    free(call);
}

static void start_call(struct view_key *key, size_t endpoint, const char *path, json_t *request) {
    struct call *call = must_malloc(sizeof *call);
    *call = (struct call){.job = {.run = run_call, .done = finish_call},
                          .key = key,
                          .endpoint = endpoint % key->options.endpoints->count,
                          .path = path,
                          .request = request};
    if (background_start(key->options.network->background, &call->job)) {
        key->call_count++;
    } else {
        json_decref(request);
        free(call);
    }
}

static json_t *named(const struct view_key *key) {
    return json_pack("{so}", "key", base64_of(buffer_bytes(&key->name)));
}

void view_key_read(struct view_key *key) {
    if (key->call_count < READS_MAX)
        start_call(key, key->preferred, "/v3/kv/range", named(key));
}

/* Swaps take turns among the endpoints, as they cannot wait to find one dead. */
void view_key_swap(struct view_key *key, const struct cluster_view *proposal) {
    if (key->call_count >= CALLS_MAX)
        return;
    json_t *compare = named(key);
    json_object_set_new(compare, "target", json_string("MOD"));
    json_object_set_new(compare, "mod_revision", json_sprintf("%" PRIu64, proposal->revision));
    json_t *put = named(key);
    json_object_set_new(put, "value", encode_view(proposal, key->options.network->nodes));
    start_call(key, key->turn++, "/v3/kv/txn",
               json_pack("{s[o] s[{so}{so}] s[{so}]}", "compare", compare, "success", "request_put",
                         put, "request_range", named(key), "failure", "request_range", named(key)));
}

struct view_key *view_key_new(const struct view_key_options *options) {
    struct view_key *key = must_malloc(sizeof *key);
    *key = (struct view_key){.options = *options, .answered_us = clock_monotonic_us()};
    put_bytes(&key->name, bytes_of(options->prefix));
    if (key->name.size > 0 && key->name.data[key->name.size - 1] == '/')
        key->name.size--;
    put_bytes(&key->name, bytes_of("/view"));
    return key;
}

void view_key_free(struct view_key *key) {
    if (key != NULL)
        buffer_free(&key->name);
    free(key);
}
