#include "server/definitions/for_rabbitmq.h"

#include <stdarg.h>
#include <stdio.h>

#include "server/broker/topology/declare.h"
#include "server/broker/topology/policy.h"

static const char policy_keys[] =
    "alternate-exchange consumer-timeout dead-letter-exchange dead-letter-routing-key "
    "dead-letter-strategy message-ttl expires max-length max-length-bytes max-in-memory-length "
    "max-in-memory-bytes queue-mode queue-version overflow delivery-limit max-age "
    "stream-max-segment-size-bytes stream-filter-size-bytes queue-leader-locator "
    "queue-master-locator initial-cluster-size target-group-size ha-mode ha-params ha-sync-mode "
    "ha-sync-batch-size ha-promote-on-shutdown ha-promote-on-failure";

/* RabbitMQ refuses an argument of another queue type than the queue's own. */
static const char common_arguments[] =
    "x-expires x-message-ttl x-dead-letter-exchange x-dead-letter-routing-key x-max-length "
    "x-max-length-bytes x-overflow x-single-active-consumer x-queue-type x-queue-leader-locator "
    "x-consumer-timeout";
static const char classic_arguments[] =
    "x-max-priority x-queue-mode x-queue-version x-queue-master-locator";
static const char quorum_arguments[] =
    "x-dead-letter-strategy x-max-in-memory-length x-max-in-memory-bytes "
    "x-quorum-initial-group-size x-delivery-limit";
static const char stream_arguments[] =
    "x-max-age x-stream-max-segment-size-bytes x-stream-filter-size-bytes x-initial-cluster-size";

struct subject {
    struct fitting *fitting;
    enum list list;
    json_t *entry;
    struct amqp_bytes vhost, name;
};

__attribute__((format(printf, 2, 3))) static void tell(const struct subject *subject,
                                                       const char *format, ...) {
    char cause[512], vhost[300] = "", text[1200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (subject->vhost.size > 0)
        snprintf(vhost, sizeof vhost, " in vhost '%.*s'", BYTES_ARGS(subject->vhost));
    const struct list_form *form = &list_forms[subject->list];
    snprintf(text, sizeof text, "%s '%.*s'%s: %s", form->noun, BYTES_ARGS(subject->name), vhost,
             cause);
    json_array_append_new(
        subject->fitting->left_out,
        json_pack("{ss so so so}", "list", form->key, "vhost", bytes_to_json(subject->vhost),
                  "name", bytes_to_json(subject->name), "text", bytes_to_json(bytes_of(text))));
}

static bool leave_out(const struct subject *subject, const char *cause) {
    tell(subject, "left out, as %s", cause);
    name_set_add(subject->fitting->missing, subject->list, subject->vhost, subject->name);
    return false;
}

static bool fit_user(const struct subject *user) {
    return bytes_start_with(text_in(user->entry, "hashing_algorithm"), bytes_of("rabbit_")) ||
           leave_out(
               user,
               "RabbitMQ cannot check wqd's password hash; add the user there with its password");
}

static bool fit_permission(const struct subject *permission) {
    return !name_set_has(permission->fitting->missing, LIST_USERS, (struct amqp_bytes){0},
                         permission->name) ||
           leave_out(permission, "its user is");
}

static bool fit_policy(const struct subject *policy) {
    json_t *fitted = json_object(), *value;
    const char *key;
    json_object_foreach (json_object_get(policy->entry, "definition"), key, value) {
        const char *plain = strncmp(key, "x-", 2) == 0 ? key + 2 : key;
        if (word_is_among(bytes_of(plain), policy_keys))
            json_object_set(fitted, plain, value);
        else
            tell(policy, "left out the key '%s', which RabbitMQ lacks", key);
    }
    json_object_set_new(policy->entry, "definition", fitted);
    return json_object_size(fitted) > 0 || leave_out(policy, "none of its keys remains");
}

static bool fit_queue(const struct subject *queue) {
    if (name_is_reserved(queue->name))
        return leave_out(queue, "RabbitMQ loads no name that starts with 'amq.'");
    json_t *arguments = json_object_get(queue->entry, "arguments"), *value;
    bool quorum = bytes_are(text_in(arguments, "x-queue-type"), "quorum");
    const char *key;
    void *next;
    json_object_foreach_safe (arguments, next, key, value) {
        struct amqp_bytes name = bytes_of(key);
        if (word_is_among(name, common_arguments) ||
            word_is_among(name, quorum ? quorum_arguments : classic_arguments))
            continue;
        if (queue_argument_is_known(name) || word_is_among(name, classic_arguments) ||
            word_is_among(name, stream_arguments) || json_is_null(value)) {
            tell(queue, "left out the argument '%s', which RabbitMQ's %s queues lack", key,
                 queue_type_name(quorum));
            json_object_del(arguments, key);
        }
    }
    return true;
}

static bool fit_exchange(const struct subject *exchange) {
    return word_is_among(text_in(exchange->entry, "type"),
                         "direct fanout topic headers x-consistent-hash") ||
           leave_out(exchange, "its type needs a plugin that does not come with RabbitMQ");
}

static bool fit_binding(const struct subject *binding) {
    const json_t *missing = binding->fitting->missing;
    struct amqp_bytes destination = text_in(binding->entry, "destination");
    bool to_exchange = bytes_are(text_in(binding->entry, "destination_type"), "exchange");
    if (!name_set_has(missing, LIST_EXCHANGES, binding->vhost, binding->name) &&
        !name_set_has(missing, to_exchange ? LIST_EXCHANGES : LIST_QUEUES, binding->vhost,
                      destination))
        return true;
    tell(binding, "left out, as its source or its destination '%.*s' is", BYTES_ARGS(destination));
    return false;
}

bool fitting_take(struct fitting *fitting, enum list list, json_t *entry) {
    static bool (*const fitters[LIST_COUNT])(const struct subject *) = {
        [LIST_USERS] = fit_user,
        [LIST_PERMISSIONS] = fit_permission,
        [LIST_TOPIC_PERMISSIONS] = fit_permission,
        [LIST_POLICIES] = fit_policy,
        [LIST_QUEUES] = fit_queue,
        [LIST_EXCHANGES] = fit_exchange,
        [LIST_BINDINGS] = fit_binding,
    };
    if (fitting->left_out == NULL)
        *fitting = (struct fitting){json_array(), json_object()};
    struct subject subject = {fitting, list, entry, text_in(entry, "vhost"),
                              text_in(entry, list_forms[list].name_key)};
    return fitters[list] == NULL || fitters[list](&subject);
}

json_t *fitting_finish(struct fitting *fitting) {
    json_t *left_out = fitting->left_out != NULL ? fitting->left_out : json_array();
    json_decref(fitting->missing);
    *fitting = (struct fitting){0};
    return left_out;
}
