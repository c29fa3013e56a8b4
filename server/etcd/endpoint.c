#include "server/etcd/endpoint.h"

#include <errno.h>
#include <event2/http.h>
#include <netdb.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/memory.h"
#include "server/peer/stream.h"

enum { REPLY_SIZE_MAX = 64 << 10, CLIENT_PORT = 2379 };

static bool load_tls(struct etcd_endpoints *endpoints, const struct settings *settings) {
    SSL_CTX *tls = endpoints->tls = SSL_CTX_new(TLS_client_method());
    bool loaded = tls != NULL &&
                  (settings->etcd_ca != NULL ? SSL_CTX_load_verify_file(tls, settings->etcd_ca)
                                             : SSL_CTX_set_default_verify_paths(tls)) == 1 &&
                  (settings->etcd_cert == NULL ||
                   (SSL_CTX_use_certificate_chain_file(tls, settings->etcd_cert) == 1 &&
                    SSL_CTX_use_PrivateKey_file(tls, settings->etcd_key, SSL_FILETYPE_PEM) == 1));
    if (!loaded) {
        log_error("cannot use etcd-ca, etcd-cert and etcd-key: %s (expected PEM)",
                  ERR_reason_error_string(ERR_peek_error()));
        return false;
    }
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_options(tls, SSL_OP_IGNORE_UNEXPECTED_EOF);
    return true;
}

static bool add_endpoint(struct etcd_endpoints *endpoints, const char *url,
                         const struct settings *settings) {
    struct evhttp_uri *uri = evhttp_uri_parse(url);
    const char *scheme = uri != NULL ? evhttp_uri_get_scheme(uri) : NULL;
    const char *host = scheme != NULL ? evhttp_uri_get_host(uri) : NULL;
    bool is_secure = host != NULL && strcasecmp(scheme, "https") == 0;
    bool added = host != NULL && (is_secure || strcasecmp(scheme, "http") == 0) &&
                 evhttp_uri_get_userinfo(uri) == NULL && endpoints->count < ETCD_ENDPOINTS_MAX;
    if (!added)
        log_error("--etcd takes up to %d URLs such as https://HOST:2379, with no user name",
                  ETCD_ENDPOINTS_MAX);
    if (added && is_secure && endpoints->tls == NULL)
        added = load_tls(endpoints, settings);
    if (added) {
        struct etcd_endpoint *endpoint = &endpoints->items[endpoints->count++];
        int port = evhttp_uri_get_port(uri);
        host += *host == '[';
        snprintf(endpoint->host, sizeof endpoint->host, "%.*s", (int)strcspn(host, "]"), host);
        snprintf(endpoint->port, sizeof endpoint->port, "%u",
                 (uint16_t)(port > 0 ? port : CLIENT_PORT));
        endpoint->tls = is_secure ? endpoints->tls : NULL;
        endpoint->timeout_us = settings->cluster_timeout_ms * 1000;
    }
    if (uri != NULL)
        evhttp_uri_free(uri);
    return added;
}

bool etcd_endpoints_load(struct etcd_endpoints *endpoints, const struct settings *settings) {
    struct amqp_bytes urls = bytes_copy(bytes_of(settings->etcd));
    char *rest = NULL;
    const char *url = strtok_r((char *)urls.data, ", ", &rest);
    bool loaded = add_endpoint(endpoints, url != NULL ? url : "", settings);
    while (loaded && (url = strtok_r(NULL, ", ", &rest)) != NULL)
        loaded = add_endpoint(endpoints, url, settings);
    bytes_free(urls);
    return loaded;
}

void etcd_endpoints_free(struct etcd_endpoints *endpoints) {
    SSL_CTX_free(endpoints->tls);
}

static bool fail(struct etcd_error *error, const char *reason) {
    snprintf(error->text, sizeof error->text, "%s", reason != NULL ? reason : "it hung up");
    return false;
}

static bool connect_to(struct stream *stream, const struct sockaddr *address, socklen_t size,
                       uint64_t timeout_us, struct etcd_error *error) {
    struct timeval timeout = timeval_of(timeout_us);
    stream_close(*stream);
    stream->fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (stream->fd < 0)
        return fail(error, strerror(errno));
    setsockopt(stream->fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(stream->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    stream_tune(stream->fd);
    return connect(stream->fd, address, size) == 0 ||
           fail(error, strerror(errno == EINPROGRESS ? ETIMEDOUT : errno));
}

static bool open_socket(const struct etcd_endpoint *endpoint, struct stream *stream,
                        struct etcd_error *error) {
    if (endpoint->port[0] == '\0') {
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        memcpy(address.sun_path, endpoint->host, sizeof address.sun_path - 1);
        return connect_to(stream, (struct sockaddr *)&address, sizeof address, endpoint->timeout_us,
                          error);
    }
    struct addrinfo *found = NULL;
    int status = getaddrinfo(endpoint->host, endpoint->port,
                             &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (status != 0)
        return fail(error, gai_strerror(status));
    bool connected = false;
    for (const struct addrinfo *each = found; each != NULL && !connected; each = each->ai_next)
        connected =
            connect_to(stream, each->ai_addr, each->ai_addrlen, endpoint->timeout_us, error);
    freeaddrinfo(found);
    return connected;
}

static bool start_tls(const struct etcd_endpoint *endpoint, struct stream *stream,
                      struct etcd_error *error) {
    SSL *tls = stream->tls = SSL_new(endpoint->tls);
    if (tls == NULL || SSL_set_fd(tls, stream->fd) != 1 || SSL_set1_host(tls, endpoint->host) != 1)
        return fail(error, "cannot set up TLS");
    if (!node_host_is_numeric(endpoint->host))
        SSL_set_tlsext_host_name(tls, endpoint->host);
    if (SSL_connect(tls) == 1)
        return true;
    long verdict = SSL_get_verify_result(tls);
    return fail(error, verdict != X509_V_OK ? X509_verify_cert_error_string(verdict)
                                            : ERR_reason_error_string(ERR_peek_error()));
}

/* In HTTP/1.0 the reply is never in chunks, and ends with the connection. */
static bool send_request(struct stream stream, const char *host, const char *path, json_t *request,
                         struct etcd_error *error) {
    char *body = json_dumps(request, JSON_COMPACT);
    char *text = NULL;
    size_t size;
    bool sent = body != NULL &&
                asprintf(&text, "POST %s HTTP/1.0\r\nHost: %s\r\nContent-Length: %zu\r\n\r\n%s",
                         path, host, strlen(body), body) > 0 &&
                stream_write(stream, bytes_of(text), &size) == STREAM_DONE;
    free(text);
    free(body);
    return sent || fail(error, NULL);
}

static json_t *parse_reply(const char *text, struct etcd_error *error) {
    const char *body = strstr(text, "\r\n\r\n");
    json_t *reply = body != NULL ? json_loads(body, 0, NULL) : NULL;
    if (strncmp(text + strcspn(text, " "), " 200", 4) == 0)
        return reply;
    const char *message = json_string_value(json_object_get(reply, "message"));
    if (message == NULL)
        message = body != NULL ? body + 4 : NULL;
    fail(error, message);
    json_decref(reply);
    return NULL;
}

static json_t *read_reply(struct stream stream, struct etcd_error *error) {
    char *text = must_malloc(REPLY_SIZE_MAX + 1);
    size_t size = 0;
    enum stream_result result = STREAM_DONE;
    for (size_t got; result == STREAM_DONE && size < REPLY_SIZE_MAX; size += got)
        result = stream_read(stream, (uint8_t *)text + size, REPLY_SIZE_MAX - size, &got);
    text[size] = '\0';
    fail(error, result == STREAM_NEEDS_READ ? "it does not answer" : "its answer is not etcd's");
    json_t *reply = result == STREAM_ENDED ? parse_reply(text, error) : NULL;
    free(text);
    return reply;
}

json_t *etcd_call(const struct etcd_endpoint *endpoint, const char *path, json_t *request,
                  struct etcd_error *error) {
    struct stream stream = {.fd = -1};
    json_t *reply = NULL;
    bool is_named = endpoint->port[0] != '\0' && strchr(endpoint->host, ':') == NULL;
    if (open_socket(endpoint, &stream, error) &&
        (endpoint->tls == NULL || start_tls(endpoint, &stream, error)) &&
        send_request(stream, is_named ? endpoint->host : "localhost", path, request, error))
        reply = read_reply(stream, error);
    stream_close(stream);
    json_decref(request);
    return reply;
}
