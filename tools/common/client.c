#include "tools/common/client.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "protocol/frame.h"
#include "protocol/table.h"
#include "tools/common/text.h"
#include "tools/common/wire.h"

enum {
    FRAME_MAX = 128 * 1024,
    /* A content header cannot be split, so it may be over the frame size agreed. */
    FRAME_PAYLOAD_MAX = 128 * 1024 * 1024,
};

struct client {
    struct wire wire;
    struct amqp_url url;
    uint32_t frame_max;
    struct buffer input, output;
    size_t input_taken, output_sent;
    struct buffer body;  /* of a message that came in several frames */
    struct buffer error; /* terminated */
};

bool client_fail(struct client *client, const char *format, ...) {
    if (client->error.size > 0)
        return false;
    if (client->url.host != NULL)
        put_format(&client->error, "%s port %s: ", client->url.host, client->url.port);
    va_list arguments;
    va_start(arguments, format);
    put_format_list(&client->error, format, arguments);
    va_end(arguments);
    put_u8(&client->error, '\0');
    return false;
}

const char *client_error(const struct client *client) {
    return (const char *)client->error.data;
}

int client_fd(const struct client *client) {
    return client->wire.fd;
}

uint32_t client_frame_max(const struct client *client) {
    return client->frame_max;
}

struct buffer *client_output(struct client *client) {
    return &client->output;
}

bool client_write(struct client *client) {
    struct amqp_error error;
    if (client->error.size > 0 || client->output.size == 0)
        return client->error.size == 0;
    if (!wire_write(&client->wire, buffer_bytes(&client->output), &client->output_sent, &error))
        return client_fail(client, "%s", error.text);
    if (client->output_sent == client->output.size)
        client->output_sent = client->output.size = 0;
    return true;
}

bool client_read(struct client *client) {
    struct amqp_error error;
    struct buffer *input = &client->input;
    if (client->input_taken > 0) {
        input->size -= client->input_taken;
        memmove(input->data, input->data + client->input_taken, input->size);
        client->input_taken = 0;
    }
    return client->error.size == 0 &&
           (wire_read(&client->wire, input, &error) || client_fail(client, "%s", error.text));
}

/* Takes the frame at `*at`, passing over heartbeats. False if it is not all there yet. */
static bool take_frame(struct client *client, size_t *at, enum amqp_frame_type type,
                       struct amqp_bytes *payload) {
    struct amqp_error error;
    struct amqp_frame frame;
    do {
        if (*at == client->input.size)
            return false;
        struct amqp_bytes rest = {client->input.data + *at, client->input.size - *at};
        enum frame_status status = frame_decode(rest, FRAME_PAYLOAD_MAX, &frame, &error);
        if (status == FRAME_INVALID)
            return client_fail(client, "the answer is not AMQP 0-9-1 (%s)", error.text);
        if (status == FRAME_INCOMPLETE)
            return false;
        *at += frame.size;
    } while (frame.type == AMQP_FRAME_HEARTBEAT);
    *payload = frame.payload;
    return frame.type == type || client_fail(client, "the broker sent a frame out of order");
}

static bool take_content(struct client *client, size_t *at, struct incoming *incoming) {
    struct amqp_error error;
    struct amqp_content_header header;
    struct amqp_bytes part = {0};
    if (!take_frame(client, at, AMQP_FRAME_HEADER, &part))
        return false;
    if (!content_header_decode(part, &header, &error))
        return client_fail(client, "%s", error.text);
    if (header.body_size > client->input.size - *at)
        return false;
    incoming->properties = header.properties;
    client->body.size = 0;
    while (incoming->body.size < header.body_size) {
        if (!take_frame(client, at, AMQP_FRAME_BODY, &part))
            return false;
        if (part.size < header.body_size)
            put_bytes(&client->body, part);
        incoming->body = part.size < header.body_size ? buffer_bytes(&client->body) : part;
    }
    return incoming->body.size == header.body_size ||
           client_fail(client, "the broker sent a body longer than it announced");
}

bool client_next(struct client *client, struct incoming *incoming) {
    struct amqp_error error;
    struct amqp_bytes payload = {0};
    struct amqp_method *method = &incoming->method;
    size_t at = client->input_taken;
    if (client->error.size > 0 || !take_frame(client, &at, AMQP_FRAME_METHOD, &payload))
        return false;
    if (!method_decode(payload, method, &error))
        return client_fail(client, "%s", error.text);
    if (method->id == AMQP_CONNECTION_CLOSE || method->id == AMQP_CHANNEL_CLOSE)
        return client_fail(client, "%u %.*s", method->reply_code, BYTES_ARGS(method->reply_text));
    incoming->properties = incoming->body = (struct amqp_bytes){0};
    bool has_content = method->id == AMQP_BASIC_DELIVER || method->id == AMQP_BASIC_GET_OK ||
                       method->id == AMQP_BASIC_RETURN;
    if (has_content && !take_content(client, &at, incoming))
        return false;
    client->input_taken = at;
    return true;
}

static bool wait_for_socket(struct client *client, short events) {
    struct amqp_error error;
    return wire_wait(&client->wire, events, &error) || client_fail(client, "%s", error.text);
}

bool client_exchange(struct client *client, int timeout_ms) {
    if (!client_write(client))
        return false;
    struct pollfd wanted = {.fd = client->wire.fd,
                            .events = client->output.size > 0 ? POLLIN | POLLOUT : POLLIN};
    return TEMP_FAILURE_RETRY(poll(&wanted, 1, timeout_ms)) > 0 && client_read(client);
}

bool client_flush(struct client *client) {
    while (client_write(client) && client->output.size > 0)
        wait_for_socket(client, POLLOUT);
    return client->error.size == 0;
}

/* Waits for either of two methods. */
static bool expect(struct client *client, uint32_t id, uint32_t other_id,
                   struct incoming *incoming) {
    for (;;) {
        while (client_next(client, incoming))
            if (incoming->method.id == id || incoming->method.id == other_id)
                return true;
        if (!client_write(client) ||
            !wait_for_socket(client, client->output.size > 0 ? POLLIN | POLLOUT : POLLIN) ||
            !client_read(client))
            return false;
    }
}

void client_send(struct client *client, const struct amqp_method *method) {
    bool on_connection = method_class(method->id) == AMQP_CLASS_CONNECTION;
    put_method(&client->output, on_connection ? 0 : CLIENT_CHANNEL, method);
}

bool client_call(struct client *client, const struct amqp_method *request, uint32_t reply_id,
                 struct amqp_method *reply) {
    struct incoming incoming;
    client_send(client, request);
    if (!expect(client, reply_id, reply_id, &incoming))
        return false;
    if (reply != NULL)
        *reply = incoming.method;
    return true;
}

static bool send_credentials(struct client *client, const char *name, struct amqp_method *tune) {
    const struct amqp_url *url = &client->url;
    bool external = url->auth_mechanism != NULL && strcasecmp(url->auth_mechanism, "external") == 0;
    struct buffer capabilities = {0}, properties = {0}, response = {0};
    table_put_flag(&capabilities, "authentication_failure_close", true);
    table_put_flag(&capabilities, "connection.blocked", true);
    table_put_flag(&capabilities, "consumer_cancel_notify", true);
    table_put_table(&properties, "capabilities", buffer_bytes(&capabilities));
    table_put_text(&properties, "product", bytes_of("wqd tools"));
    table_put_text(&properties, "version", bytes_of(WQD_VERSION));
    if (name != NULL)
        table_put_text(&properties, "connection_name", bytes_of(name));
    if (!external)
        put_format(&response, "%c%s%c%s", '\0', url->user, '\0', url->password);
    struct amqp_method start_ok = {.id = AMQP_CONNECTION_START_OK,
                                   .peer_properties = buffer_bytes(&properties),
                                   .mechanism = bytes_of(external ? "EXTERNAL" : "PLAIN"),
                                   .response = buffer_bytes(&response),
                                   .locale = bytes_of("en_US")};
    bool accepted = client_call(client, &start_ok, AMQP_CONNECTION_TUNE, tune);
    buffer_free(&capabilities);
    buffer_free(&properties);
    buffer_free(&response);
    return accepted;
}

static bool log_in(struct client *client, const struct client_options *options) {
    struct incoming start;
    struct amqp_method tune;
    put_bytes(&client->output, AMQP_PROTOCOL_HEADER);
    if (!expect(client, AMQP_CONNECTION_START, AMQP_CONNECTION_START, &start) ||
        !send_credentials(client, options->name, &tune))
        return false;
    bool is_smaller = tune.frame_max >= AMQP_FRAME_MIN && tune.frame_max < FRAME_MAX;
    client->frame_max = is_smaller ? tune.frame_max : FRAME_MAX;
    /* No heartbeats: a caller may be busy elsewhere for any length of time. */
    client_send(client, &(struct amqp_method){.id = AMQP_CONNECTION_TUNE_OK,
                                              .channel_max = CLIENT_CHANNEL,
                                              .frame_max = client->frame_max});
    const char *vhost = options->vhost != NULL ? options->vhost : client->url.vhost;
    struct amqp_method open = {.id = AMQP_CONNECTION_OPEN, .vhost = bytes_of(vhost)};
    return client_call(client, &open, AMQP_CONNECTION_OPEN_OK, NULL) &&
           client_call(client, &(struct amqp_method){.id = AMQP_CHANNEL_OPEN}, AMQP_CHANNEL_OPEN_OK,
                       NULL);
}

struct client *client_open(const struct client_options *options) {
    struct amqp_error error;
    struct client *client = must_calloc(1, sizeof *client);
    client->wire.fd = -1;
    if (url_parse(options->url, &client->url, &error) &&
        wire_open(&client->wire, &client->url, &error))
        log_in(client, options);
    else
        client_fail(client, "%s", error.text);
    return client;
}

bool client_end(struct client *client) {
    struct amqp_method channel = {.id = AMQP_CHANNEL_CLOSE, .reply_code = AMQP_REPLY_SUCCESS};
    struct amqp_method connection = {.id = AMQP_CONNECTION_CLOSE, .reply_code = AMQP_REPLY_SUCCESS};
    if (client->wire.fd >= 0 && client_call(client, &channel, AMQP_CHANNEL_CLOSE_OK, NULL))
        client_call(client, &connection, AMQP_CONNECTION_CLOSE_OK, NULL);
    wire_close(&client->wire);
    return client->error.size == 0;
}

bool client_close(struct client *client) {
    bool ended = client_end(client);
    url_free(&client->url);
    buffer_free(&client->input);
    buffer_free(&client->output);
    buffer_free(&client->body);
    buffer_free(&client->error);
    free(client);
    return ended;
}

bool client_count(struct client *client, struct amqp_bytes queue, uint32_t *ready) {
    struct amqp_method declare = {.id = AMQP_QUEUE_DECLARE, .queue = queue, .passive = true};
    struct amqp_method reply = {0};
    bool exists = client_call(client, &declare, AMQP_QUEUE_DECLARE_OK, &reply);
    *ready = reply.message_count;
    return exists;
}

void client_ack(struct client *client, uint64_t tag, bool multiple) {
    client_send(client, &(struct amqp_method){
                            .id = AMQP_BASIC_ACK, .delivery_tag = tag, .multiple = multiple});
}
