#include "server/peer/stream.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

enum { READ_AHEAD_SIZE = 128 << 10 };

static enum stream_result plain_result(ssize_t result, enum stream_result if_busy, size_t *size) {
    *size = result > 0 ? (size_t)result : 0;
    if (result > 0)
        return STREAM_DONE;
    return result < 0 && (errno == EAGAIN || errno == EINTR) ? if_busy : STREAM_ENDED;
}

/* Needs an error queue that was empty before the call. */
static enum stream_result tls_result(SSL *tls, int result) {
    switch (SSL_get_error(tls, result)) {
    case SSL_ERROR_NONE:
        return STREAM_DONE;
    case SSL_ERROR_WANT_READ:
        return STREAM_NEEDS_READ;
    case SSL_ERROR_WANT_WRITE:
        return STREAM_NEEDS_WRITE;
    default:
        return STREAM_ENDED;
    }
}

enum stream_result stream_read(struct stream stream, uint8_t *buffer, size_t capacity,
                               size_t *size) {
    if (stream.tls == NULL)
        return plain_result(recv(stream.fd, buffer, capacity, 0), STREAM_NEEDS_READ, size);
    enum stream_result result;
    ERR_clear_error();
    *size = 0;
    do {
        size_t got = 0;
        result =
            tls_result(stream.tls, SSL_read_ex(stream.tls, buffer + *size, capacity - *size, &got));
        *size += got;
    } while (result == STREAM_DONE && *size < capacity && stream_has_input(stream));
    return result;
}

enum stream_result stream_write(struct stream stream, struct amqp_bytes bytes, size_t *size) {
    enum stream_result result = STREAM_DONE;
    for (*size = 0; result == STREAM_DONE && *size < bytes.size;) {
        const uint8_t *next = bytes.data + *size;
        size_t left = bytes.size - *size;
        size_t sent = 0;
        if (stream.tls == NULL) {
            result =
                plain_result(send(stream.fd, next, left, MSG_NOSIGNAL), STREAM_NEEDS_WRITE, &sent);
        } else {
            size_t record = left < SSL3_RT_MAX_PLAIN_LENGTH ? left : SSL3_RT_MAX_PLAIN_LENGTH;
            ERR_clear_error();
            result = tls_result(stream.tls, SSL_write_ex(stream.tls, next, record, &sent));
        }
        *size += sent;
    }
    return result;
}

enum stream_result stream_handshake(struct stream stream) {
    ERR_clear_error();
    return tls_result(stream.tls, SSL_do_handshake(stream.tls));
}

void stream_read_ahead(struct stream stream) {
    SSL_set_read_ahead(stream.tls, 1);
    SSL_set_default_read_buffer_len(stream.tls, READ_AHEAD_SIZE);
    SSL_free_buffers(stream.tls);
}

bool stream_has_input(struct stream stream) {
    return stream.tls != NULL && SSL_has_pending(stream.tls);
}

void stream_tune(int fd) {
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

void stream_end_output(struct stream stream) {
    if (stream.tls != NULL && SSL_is_init_finished(stream.tls))
        SSL_shutdown(stream.tls);
    ERR_clear_error();
    shutdown(stream.fd, SHUT_WR);
}

void stream_close(struct stream stream) {
    SSL_free(stream.tls);
    if (stream.fd >= 0)
        close(stream.fd);
}

void watch_if(struct event *event, bool wanted) {
    if (wanted == (event_pending(event, EV_READ | EV_WRITE, NULL) != 0))
        return;
    if (wanted)
        event_add(event, NULL);
    else
        event_del(event);
}
