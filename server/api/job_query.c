#include "server/api/job_query.h"

#include <openssl/crypto.h>
#include <openssl/err.h>

#include "server/api/router.h"
#include "server/broker/topology/declare.h"

bool query_subject(struct request *request, struct queue **queue) {
    *queue = request->route->subject == SUBJECT_QUEUE ? request->queue
                                                      : exchange_delay_queue(request->exchange);
    return *queue != NULL ||
           request_refuse(request,
                          "exchange '%.*s' holds no messages, as its type is not x-delayed-message",
                          BYTES_ARGS(request_variable(request, "exchange")));
}

bool query_add_to_filter(struct request *request, const char *part, const char *value,
                         struct filter *filter) {
    struct store_error error;
    return filter_add(filter, part, value, &error) || request_refuse(request, "%s", error.text);
}

bool query_filter(struct request *request, const char *const *others, struct filter *filter) {
    const struct http_parameter *given;
    for (size_t i = 0; (given = http_target_query(request->target, i)) != NULL; i++) {
        const char *const *other = others;
        while (*other != NULL && strcmp(given->key, *other) != 0)
            other++;
        if (*other == NULL && !query_add_to_filter(request, given->key, given->value, filter))
            return false;
    }
    filter_set_now(filter, broker_now(request->broker));
    return true;
}

bool query_limit(struct request *request, uint64_t *limit) {
    if (!request_number(request, "limit", limit))
        return false;
    return *limit > 0 || request_query(request, "limit") == NULL ||
           request_refuse(request, "'limit' must be 1 or more");
}

bool query_dry_run(struct request *request, bool *dry_run) {
    const char *given = request_query(request, "dry_run");
    *dry_run = request_flag(request, "dry_run");
    return given == NULL || *dry_run || strcasecmp(given, "false") == 0 ||
           request_refuse(request, "'dry_run' must be true or false");
}

bool query_as_of(struct request *request, struct amqp_bytes *as_of) {
    const char *given = request_query(request, "as_of");
    if (given != NULL)
        *as_of = bytes_of(given);
    return given == NULL || *given != '\0' || request_refuse(request, "'as_of' is empty");
}

json_t *position_to_json(const struct job_position *position) {
    const struct place *place = &position->place;
    struct buffer bytes = {0};
    put_u64(&bytes, place->subqueue.owner);
    put_u16(&bytes, place->subqueue.number);
    put_u64(&bytes, place->due_at);
    put_u64(&bytes, place->sequence);
    put_u64(&bytes, position->sequence_end);
    char text[128];
    OPENSSL_buf2hexstr_ex(text, sizeof text, NULL, bytes.data, bytes.size, '\0');
    buffer_free(&bytes);
    return json_string(text);
}

bool query_position(struct request *request, struct job_position *position) {
    const char *text = request_query(request, "after");
    if (text == NULL)
        return true;
    uint8_t bytes[64];
    size_t size = 0;
    bool is_hex = OPENSSL_hexstr2buf_ex(bytes, sizeof bytes, &size, text, '\0') == 1;
    ERR_clear_error();
    struct cursor cursor = cursor_over((struct amqp_bytes){bytes, is_hex ? size : 0});
    position->place.subqueue.owner = take_u64(&cursor);
    position->place.subqueue.number = take_u16(&cursor);
    position->place.due_at = take_u64(&cursor);
    position->place.sequence = take_u64(&cursor);
    position->sequence_end = take_u64(&cursor);
    return cursor_done(&cursor) || request_refuse(request, "'after' is not the 'next' of a reply");
}
