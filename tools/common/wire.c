#include "tools/common/wire.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 30, READ_SIZE = 256 * 1024 };

static bool fail_with(struct amqp_error *error, const char *cause) {
    return amqp_fail(error, AMQP_CONNECTION_FORCED, "%s", cause);
}

static bool fail_lost(struct amqp_error *error) {
    return amqp_fail(error, AMQP_CONNECTION_FORCED, "the connection was lost (%s)",
                     errno != 0 ? strerror(errno) : "closed by the broker");
}

static bool fail_tls(struct amqp_error *error, const char *what) {
    unsigned long code = ERR_get_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    ERR_clear_error();
    return amqp_fail(error, AMQP_CONNECTION_FORCED, "%s: %s", what,
                     reason != NULL ? reason : "the connection was lost");
}

bool wire_wait(const struct wire *wire, short events, struct amqp_error *error) {
    struct pollfd wanted = {.fd = wire->fd, .events = events};
    return TEMP_FAILURE_RETRY(poll(&wanted, 1, PATIENCE_SECONDS * 1000)) > 0 ||
           amqp_fail(error, AMQP_CONNECTION_FORCED, "no answer in %d s", PATIENCE_SECONDS);
}

static bool connect_to(struct wire *wire, const struct addrinfo *address,
                       struct amqp_error *error) {
    wire->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (wire->fd < 0 ||
        (connect(wire->fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS))
        return fail_with(error, strerror(errno));
    if (!wire_wait(wire, POLLOUT, error))
        return false;
    int code = 0;
    getsockopt(wire->fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    setsockopt(wire->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return code == 0 || fail_with(error, strerror(code));
}

static bool connect_to_host(struct wire *wire, const struct amqp_url *url,
                            struct amqp_error *error) {
    struct addrinfo *addresses;
    int code = getaddrinfo(url->host, url->port, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
                           &addresses);
    if (code != 0)
        return fail_with(error, gai_strerror(code));
    for (struct addrinfo *each = addresses; each != NULL && wire->fd < 0; each = each->ai_next)
        if (!connect_to(wire, each, error))
            wire_close(wire);
    freeaddrinfo(addresses);
    return wire->fd >= 0;
}

static bool configure_tls(SSL_CTX *context, const struct amqp_url *url, struct amqp_error *error) {
    bool verify = url->verify == NULL || strcmp(url->verify, "verify_none") != 0;
    const char *key = url->keyfile != NULL ? url->keyfile : url->certfile;
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_verify(context, verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, NULL);
    if (url->cacertfile == NULL && verify)
        SSL_CTX_set_default_verify_paths(context);
    if (url->cacertfile != NULL && SSL_CTX_load_verify_file(context, url->cacertfile) != 1)
        return fail_tls(error, url->cacertfile);
    if (url->certfile == NULL)
        return true;
    if (SSL_CTX_use_certificate_chain_file(context, url->certfile) != 1)
        return fail_tls(error, url->certfile);
    return SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) == 1 || fail_tls(error, key);
}

static bool shake_hands(struct wire *wire, const struct amqp_url *url, struct amqp_error *error) {
    char *name = url->server_name_indication != NULL ? url->server_name_indication : url->host;
    SSL_set_fd(wire->tls, wire->fd);
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(wire->tls), name) != 1) {
        SSL_set1_host(wire->tls, name);
        SSL_set_tlsext_host_name(wire->tls, name);
    }
    for (int result; (result = SSL_connect(wire->tls)) != 1;) {
        int need = SSL_get_error(wire->tls, result);
        long verdict = SSL_get_verify_result(wire->tls);
        if (need == SSL_ERROR_SSL && verdict != X509_V_OK)
            return amqp_fail(error, AMQP_ACCESS_REFUSED,
                             "its certificate is not trusted (%s); the URL can take "
                             "?cacertfile=FILE",
                             X509_verify_cert_error_string(verdict));
        if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE)
            return fail_tls(error, "the TLS handshake failed");
        if (!wire_wait(wire, need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, error))
            return false;
    }
    return true;
}

bool wire_open(struct wire *wire, const struct amqp_url *url, struct amqp_error *error) {
    *wire = (struct wire){.fd = -1};
    if (!connect_to_host(wire, url, error))
        return false;
    if (!url->tls)
        return true;
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (configure_tls(context, url, error) && (wire->tls = SSL_new(context)) == NULL)
        fail_tls(error, "cannot start TLS");
    SSL_CTX_free(context);
    return wire->tls != NULL && shake_hands(wire, url, error);
}

void wire_close(struct wire *wire) {
    SSL_free(wire->tls);
    if (wire->fd >= 0)
        close(wire->fd);
    *wire = (struct wire){.fd = -1};
}

/* After a TLS call that moved nothing. */
static bool tls_can_go_on(struct wire *wire, struct amqp_error *error) {
    int need = SSL_get_error(wire->tls, 0);
    return need == SSL_ERROR_WANT_READ || need == SSL_ERROR_WANT_WRITE || fail_tls(error, "TLS");
}

bool wire_read(struct wire *wire, struct buffer *input, struct amqp_error *error) {
    buffer_reserve(input, READ_SIZE);
    if (wire->tls == NULL) {
        errno = 0;
        ssize_t size = read(wire->fd, input->data + input->size, READ_SIZE);
        input->size += size > 0 ? (size_t)size : 0;
        return size > 0 || errno == EAGAIN || errno == EINTR || fail_lost(error);
    }
    /* Each read has room for a whole record, so none is left where poll cannot see it. */
    size_t start = input->size;
    for (size_t size; input->size - start + SSL3_RT_MAX_PLAIN_LENGTH <= READ_SIZE;
         input->size += size)
        if (SSL_read_ex(wire->tls, input->data + input->size, SSL3_RT_MAX_PLAIN_LENGTH, &size) != 1)
            return input->size > start || tls_can_go_on(wire, error);
    return true;
}

bool wire_write(struct wire *wire, struct amqp_bytes output, size_t *sent,
                struct amqp_error *error) {
    if (wire->tls == NULL) {
        ssize_t size = write(wire->fd, output.data + *sent, output.size - *sent);
        *sent += size > 0 ? (size_t)size : 0;
        return size >= 0 || errno == EAGAIN || errno == EINTR || fail_lost(error);
    }
    for (size_t size; *sent < output.size; *sent += size)
        if (SSL_write_ex(wire->tls, output.data + *sent, output.size - *sent, &size) != 1)
            return tls_can_go_on(wire, error);
    return true;
}
