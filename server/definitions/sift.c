#include "server/definitions/sift.h"

#include <math.h>

#include "server/auth/password.h"
#include "server/broker/topology/declare.h"

struct sifter {
    struct report *report;
    struct place_in_file place;
    bool differences;
    bool from_wqd;
    bool hashed_with_md5;
    json_t *passed_over, *lacking; /* the queues and exchanges that were taken out */
};

#define warn(sifter, ...) report_warning((sifter)->report, &(sifter)->place, __VA_ARGS__)
#define lacks(sifter, ...) report_unsupported((sifter)->report, &(sifter)->place, __VA_ARGS__)

/* Each sift_* returns whether the entry stays. */

static bool take_out(const struct sifter *sifter, json_t *set) {
    const struct place_in_file *place = &sifter->place;
    name_set_add(set, place->list, place->vhost, text_in(place->entry, "name"));
    return false;
}

/* RabbitMQ stores any base64 as a hash. One that fits no password lets nobody in. */
static void sift_hash(struct sifter *sifter, json_t *user) {
    struct amqp_bytes text = text_in(user, "password_hash");
    struct password_hash hash;
    const char *fault = password_hash_decode(text_in(user, "hashing_algorithm"), text, &hash);
    struct buffer decoded = {0};
    if (fault != NULL && put_from_base64(&decoded, text)) {
        warn(sifter, "no password will log in, as %s", fault);
        json_object_set_new(user, "password_hash", json_string(""));
    }
    buffer_free(&decoded);
}

static bool sift_user(struct sifter *sifter, json_t *user) {
    const json_t *administrator = json_object_get(user, "administrator");
    if (administrator != NULL && json_object_get(user, "tags") == NULL) {
        bool is_one =
            json_is_true(administrator) || bytes_are(bytes_of_json(administrator), "true");
        json_object_set_new(user, "tags", json_string(is_one ? "administrator" : ""));
    }
    if (sifter->hashed_with_md5 && json_object_get(user, "hashing_algorithm") == NULL)
        json_object_set_new(user, "hashing_algorithm", json_string("rabbit_password_hashing_md5"));
    sift_hash(sifter, user);
    return true;
}

static bool drop_stream_default(json_t *settings) {
    return bytes_are(text_in(settings, "default_queue_type"), "stream") &&
           json_object_del(settings, "default_queue_type") == 0;
}

static bool sift_vhost(struct sifter *sifter, json_t *vhost) {
    bool dropped = drop_stream_default(json_object_get(vhost, "metadata"));
    if (drop_stream_default(vhost) || dropped)
        lacks(sifter, "wqd has no streams, so 'stream' cannot be its default queue type");
    /* Where a file has a setting in both places, RabbitMQ takes that in the metadata. */
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(vhost, "metadata"), key, value) {
        if (word_is_among(bytes_of(key), "description tags default_queue_type") &&
            !json_is_null(value))
            json_object_del(vhost, key);
    }
    return true;
}

/* Some name the node that wrote the file, and are not the operator's. */
static bool sift_global_parameter(struct sifter *sifter, json_t *parameter) {
    struct amqp_bytes name = text_in(parameter, "name");
    if (word_is_among(name, "internal_cluster_id imported_definition_hash_value"))
        return false;
    if (!word_is_among(name, "cluster_name cluster_tags"))
        warn(sifter, "it is kept, and has no effect");
    return true;
}

static void note_policy_key(struct sifter *sifter, const json_t *policy, struct amqp_bytes key) {
    static const char cluster_keys[] =
        "queue-master-locator queue-leader-locator target-group-size initial-cluster-size";
    static const char stream_keys[] =
        "max-age stream-max-segment-size-bytes stream-filter-size-bytes";
    static const char quorum_keys[] =
        "delivery-limit dead-letter-strategy max-in-memory-length max-in-memory-bytes";
    if (bytes_start_with(key, bytes_of("ha-")) || word_is_among(key, cluster_keys))
        report_warning(
            sifter->report, NULL,
            "skipped '%.*s' of policy '%.*s' in vhost '%.*s': it concerns RabbitMQ's clusters",
            BYTES_ARGS(key), BYTES_ARGS(text_in(sifter->place.entry, "name")),
            BYTES_ARGS(sifter->place.vhost));
    struct amqp_bytes scope = text_in(policy, "apply-to");
    if (sifter->from_wqd || word_is_among(scope, "exchanges streams"))
        return;
    /* Its other keys can drop the messages of queues that it never touched before. */
    if (word_is_among(key, stream_keys))
        warn(sifter,
             "because of '%.*s', RabbitMQ applies it to streams alone; wqd applies its other keys "
             "to every queue that matches",
             BYTES_ARGS(key));
    if (sifter->differences && word_is_among(key, quorum_keys) &&
        !bytes_are(scope, "quorum_queues"))
        warn(sifter, "because of '%.*s', RabbitMQ applies it to no classic queue; wqd does",
             BYTES_ARGS(key));
}

static bool sift_policy(struct sifter *sifter, json_t *policy) {
    const json_t *priority = json_object_get(policy, "priority");
    if (json_is_real(priority) && fabs(json_real_value(priority)) < 0x1p62)
        json_object_set_new(policy, "priority", json_integer(llround(json_real_value(priority))));
    json_t *definition = json_object_get(policy, "definition"), *value;
    size_t given = json_object_size(definition);
    const char *key;
    void *next;
    json_object_foreach_safe (definition, next, key, value) {
        if (strcmp(key, "delivery-limit") == 0 && json_integer_value(value) < -1)
            json_integer_set(value, -1);
        if (!word_is_among(bytes_of(key),
                           "federation-upstream federation-upstream-set "
                           "federation-upstream-pattern shards-per-node routing-key")) {
            note_policy_key(sifter, policy, bytes_of(key));
            continue;
        }
        lacks(sifter, "wqd has no %s, which its key '%s' asks for%s",
              key[0] == 'f' ? "federation" : "sharding", key,
              json_object_size(definition) == 1 ? ", and it has no other key" : "");
        json_object_del(definition, key);
    }
    return given == 0 || json_object_size(definition) > 0;
}

static bool sift_parameter(struct sifter *sifter, json_t *parameter) {
    struct amqp_bytes component = text_in(parameter, "component");
    if (bytes_are(component, "operator_policy"))
        return sift_policy(sifter, json_object_get(parameter, "value"));
    if (component.size == 0 || bytes_are(component, "vhost-limits"))
        return true;
    if (!bytes_are(component, "imported_definition_hash_value"))
        lacks(sifter, "wqd does not support '%.*s'", BYTES_ARGS(component));
    return false;
}

static bool sift_queue(struct sifter *sifter, json_t *queue) {
    if (!word_is_among(text_in(queue, "type"), "classic quorum stream"))
        json_object_del(queue, "type"); /* some releases name an Erlang module */
    struct amqp_bytes type = text_in(json_object_get(queue, "arguments"), "x-queue-type");
    if (type.size == 0)
        type = text_in(queue, "type");
    if (bytes_are(type, "stream")) {
        lacks(sifter, "wqd has no stream queues");
        return take_out(sifter, sifter->lacking);
    }
    if (sifter->from_wqd)
        return true;
    if (name_is_reserved(text_in(queue, "name")))
        warn(sifter, "skipped, as only the broker gives names that start with 'amq.'");
    else if (bytes_are(type, "quorum") && (json_is_false(json_object_get(queue, "durable")) ||
                                           json_is_true(json_object_get(queue, "auto_delete"))))
        warn(sifter, "skipped, as a quorum queue must be durable and cannot be auto-delete");
    else
        return true;
    return take_out(sifter, sifter->passed_over);
}

static bool sift_exchange(struct sifter *sifter, json_t *exchange) {
    struct amqp_bytes name = text_in(exchange, "name"), type = text_in(exchange, "type");
    if (name_is_reserved(name)) {
        /* Every export by rabbitmqctl has the log's exchange. */
        if (exchange_built_in(name) == NULL && !bytes_are(name, "amq.rabbitmq.log"))
            warn(sifter, "skipped, as only the broker gives names that start with 'amq.'");
        return false;
    }
    if (bytes_are(type, "x-delayed-message"))
        type = text_in(json_object_get(exchange, "arguments"), "x-delayed-type");
    struct amqp_error error;
    if (bytes_start_with(type, bytes_of("x-")) && !exchange_type_check(type, &error)) {
        lacks(sifter, "wqd has no exchanges of type '%.*s'", BYTES_ARGS(type));
        return take_out(sifter, sifter->lacking);
    }
    if (sifter->differences && bytes_are(type, "x-consistent-hash"))
        warn(sifter, "wqd and RabbitMQ do not choose the same queue for a key");
    return true;
}

static bool sift_end(struct sifter *sifter, enum list list, struct amqp_bytes name) {
    const char *noun = list_forms[list].noun;
    if (name_set_has(sifter->lacking, list, sifter->place.vhost, name))
        lacks(sifter, "it needs %s '%.*s', which wqd cannot make", noun, BYTES_ARGS(name));
    else if (name_set_has(sifter->passed_over, list, sifter->place.vhost, name))
        warn(sifter, "skipped with %s '%.*s'", noun, BYTES_ARGS(name));
    else if (list == LIST_EXCHANGES && name_is_reserved(name) && exchange_built_in(name) == NULL)
        warn(sifter, "skipped, as wqd has no exchange '%.*s'", BYTES_ARGS(name));
    else
        return true;
    return false;
}

static bool sift_binding(struct sifter *sifter, json_t *binding) {
    struct amqp_bytes source = text_in(binding, "source");
    struct amqp_bytes destination = text_in(binding, "destination");
    bool to_exchange = bytes_are(text_in(binding, "destination_type"), "exchange");
    if (json_is_string(json_object_get(binding, "source")) && source.size == 0) {
        if (to_exchange || !bytes_equal(text_in(binding, "routing_key"), destination))
            warn(sifter, "skipped, as the default exchange routes by a queue's name alone");
        return false;
    }
    return sift_end(sifter, LIST_EXCHANGES, source) &&
           sift_end(sifter, to_exchange ? LIST_EXCHANGES : LIST_QUEUES, destination);
}

static bool sift_entry(struct sifter *sifter, json_t *entry) {
    static bool (*const sifters[LIST_COUNT])(struct sifter *, json_t *) = {
        [LIST_USERS] = sift_user,
        [LIST_VHOSTS] = sift_vhost,
        [LIST_GLOBAL_PARAMETERS] = sift_global_parameter,
        [LIST_POLICIES] = sift_policy,
        [LIST_QUEUES] = sift_queue,
        [LIST_EXCHANGES] = sift_exchange,
        [LIST_BINDINGS] = sift_binding,
        [LIST_PARAMETERS] = sift_parameter,
    };
    if (json_is_object(entry))
        return sifters[sifter->place.list] == NULL || sifters[sifter->place.list](sifter, entry);
    warn(sifter, "skipped, as it is not an object");
    return false;
}

/* Releases before 3.6 did not name their algorithm. */
static bool is_hashed_with_md5(const json_t *file) {
    struct amqp_bytes version = text_in(file, "rabbitmq_version");
    if (version.size == 0)
        version = text_in(file, "rabbit_version");
    version.size = version.size < 4 ? version.size : 4;
    return word_is_among(version, "3.0. 3.1. 3.2. 3.3. 3.4. 3.5.");
}

void definitions_sift(json_t *file, struct amqp_bytes vhost, bool differences,
                      struct report *report) {
    struct sifter sifter = {
        .report = report,
        .differences = differences,
        .from_wqd = bytes_are(text_in(file, "product_name"), "wqd"),
        .hashed_with_md5 = is_hashed_with_md5(file),
        .passed_over = json_object(),
        .lacking = json_object(),
    };
    for (enum list list = 0; list < LIST_COUNT; list++) {
        const struct list_form *form = &list_forms[list];
        json_t *entries = json_object_get(file, form->key);
        if (form->whole_only && vhost.size > 0 && json_array_size(entries) > 0) {
            report_warning(report, NULL, "skipped '%s': only one vhost is being loaded", form->key);
            json_array_clear(entries);
        }
        for (size_t i = 0; i < json_array_size(entries); i++) {
            json_t *entry = json_array_get(entries, i);
            sifter.place = (struct place_in_file){list, i, entry, vhost};
            if (form->in_vhost && vhost.size == 0)
                sifter.place.vhost = text_in(entry, "vhost");
            if (!sift_entry(&sifter, entry))
                json_array_set_new(entries, i, json_null());
        }
    }
    json_decref(sifter.passed_over);
    json_decref(sifter.lacking);
}
