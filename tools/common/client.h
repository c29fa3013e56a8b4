/* An AMQP client connection with one channel, over TCP or TLS. Ignore SIGPIPE before using it.
 *
 * The blocking calls are enough for simple work. A program with a poll loop of its own, as wqperf
 * has, uses the calls at the end. After any failure only client_error and client_close are left. */
#pragma once

#include "protocol/method.h"

enum { CLIENT_CHANNEL = 1 };

struct client_options {
    /* amqp[s]://[USER[:PASSWORD]@]HOST[:PORT][/VHOST][?QUERY], percent-encoded. As in RabbitMQ, the
     * query takes cacertfile, certfile, keyfile, verify, server_name_indication and
     * auth_mechanism. */
    const char *url;
    const char *name;  /* shown in the broker's list of connections */
    const char *vhost; /* in place of the URL's, or NULL */
};

struct client;

/* Connects, logs in and opens the channel. Never NULL: ask client_error whether it worked. */
struct client *client_open(const struct client_options *options);
/* One line on the first failure, with no password in it, or NULL. */
const char *client_error(const struct client *client);
/* Closes in order, so that the broker has taken every ack, and frees it. Returns false if that or
 * anything before it failed. */
bool client_close(struct client *client);
/* The same without freeing it, so that client_error can still tell why. */
bool client_end(struct client *client);

/* A passive declare: how many messages are ready. Fails if there is no such queue. */
bool client_count(struct client *client, struct amqp_bytes queue, uint32_t *ready);
/* These two go out with the next call that waits for the broker, or with client_flush. */
void client_send(struct client *client, const struct amqp_method *method);
void client_ack(struct client *client, uint64_t tag, bool multiple);
/* Waits until all output is written. */
bool client_flush(struct client *client);
/* Sends a method on the channel and waits for `reply_id`, passing over anything else. `reply` may
 * be NULL. */
bool client_call(struct client *client, const struct amqp_method *request, uint32_t reply_id,
                 struct amqp_method *reply);

/* A method from the broker, with its content if it has any. Lent until the client next reads. */
struct incoming {
    struct amqp_method method;
    struct amqp_bytes properties, body;
};

int client_fd(const struct client *client);
uint32_t client_frame_max(const struct client *client);
/* Append whole frames to it. It is empty once everything is written. */
struct buffer *client_output(struct client *client);
/* Each does what it can without waiting. */
bool client_write(struct client *client);
bool client_read(struct client *client);
/* Writes, waits for the socket and reads. False if it failed or nothing happened in that time. */
bool client_exchange(struct client *client, int timeout_ms);
/* Takes the next whole method that has been read. False if there is none, or on a failure, which a
 * close from the broker is. */
bool client_next(struct client *client, struct incoming *incoming);
/* Records a failure, unless there is one already, and returns false. */
bool client_fail(struct client *client, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
