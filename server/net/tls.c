#include "server/net/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

enum { RECORD_SIZE = SSL3_RT_MAX_PLAIN_LENGTH };

/* The first error is the cause; the later ones only say where it surfaced. */
static const char *take_error(void) {
    unsigned long error = ERR_peek_error();
    ERR_clear_error();
    if (ERR_SYSTEM_ERROR(error))
        return strerror(ERR_GET_REASON(error));
    const char *reason = ERR_reason_error_string(error);
    return reason != NULL ? reason : "the peer hung up";
}

/* Without this, OpenSSL would wait for a passphrase at the terminal. */
static int refuse_passphrase(char *buffer, int size, int writing, void *asked) {
    (void)buffer, (void)size, (void)writing;
    *(bool *)asked = true;
    return -1;
}

static bool refuse_file(const char *setting, const char *path, const char *expected) {
    log_error("cannot use %s %s: %s (expected %s)", setting, path, take_error(), expected);
    return false;
}

static bool load_identity(SSL_CTX *context, const struct settings *settings) {
    if (SSL_CTX_use_certificate_chain_file(context, settings->tls_cert) != 1)
        return refuse_file("tls-cert", settings->tls_cert, "certificates in PEM");
    bool encrypted = false;
    SSL_CTX_set_default_passwd_cb(context, refuse_passphrase);
    SSL_CTX_set_default_passwd_cb_userdata(context, &encrypted);
    bool loaded = SSL_CTX_use_PrivateKey_file(context, settings->tls_key, SSL_FILETYPE_PEM) == 1 &&
                  SSL_CTX_check_private_key(context) == 1;
    SSL_CTX_set_default_passwd_cb(context, NULL);
    SSL_CTX_set_default_passwd_cb_userdata(context, NULL);
    return loaded || refuse_file("tls-key", settings->tls_key,
                                 encrypted ? "a key without a passphrase"
                                           : "the certificate's private key in PEM");
}

/* A certificate that a client shows must be good, even if none is `required`. */
static bool load_authorities(SSL_CTX *context, const char *path, bool required) {
    if (SSL_CTX_load_verify_file(context, path) != 1)
        return refuse_file("tls-ca", path, "certificates in PEM");
    SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(path));
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | (required ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0),
                       NULL);
    return true;
}

SSL_CTX *tls_load(const struct settings *settings) {
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (context == NULL) {
        log_error("cannot set up TLS: %s", take_error());
        return NULL;
    }
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* Frames reveal a truncation, so a missing close_notify is no error. */
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION |
                                     SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_session_id_context(context, (const unsigned char *)"wqd", 3);
    if (load_identity(context, settings) &&
        (settings->tls_ca == NULL ||
         load_authorities(context, settings->tls_ca, settings->tls_require_certificate)))
        return context;
    SSL_CTX_free(context);
    return NULL;
}

/* Needs an error queue that was empty before the call. */
static enum transfer transfer_of(SSL *tls, int result) {
    switch (SSL_get_error(tls, result)) {
    case SSL_ERROR_NONE:
        return TRANSFER_DONE;
    case SSL_ERROR_WANT_READ:
        return TRANSFER_NEEDS_READ;
    case SSL_ERROR_WANT_WRITE:
        return TRANSFER_NEEDS_WRITE;
    default:
        return TRANSFER_ENDED;
    }
}

static void describe(SSL *tls, tls_agreed *agreed, void *context) {
    struct session_security security = {.protocol = SSL_get_version(tls),
                                        .cipher = SSL_get_cipher_name(tls)};
    X509 *certificate = SSL_get0_peer_certificate(tls);
    BIO *subject = BIO_new(BIO_s_mem());
    unsigned char *common_name = NULL;
    if (certificate != NULL && subject != NULL && SSL_get_verify_result(tls) == X509_V_OK) {
        const X509_NAME *name = X509_get_subject_name(certificate);
        X509_NAME_print_ex(subject, name, 0,
                           XN_FLAG_RFC2253 & ~(unsigned long)ASN1_STRFLGS_ESC_MSB);
        char *text = NULL;
        security.subject.size = (size_t)BIO_get_mem_data(subject, &text);
        security.subject.data = (const uint8_t *)text;
        const X509_NAME_ENTRY *entry =
            X509_NAME_get_entry(name, X509_NAME_get_index_by_NID(name, NID_commonName, -1));
        int size = entry ? ASN1_STRING_to_UTF8(&common_name, X509_NAME_ENTRY_get_data(entry)) : 0;
        security.common_name = (struct amqp_bytes){common_name, size > 0 ? (size_t)size : 0};
    }
    agreed(context, &security);
    OPENSSL_free(common_name);
    BIO_free(subject);
}

enum transfer tls_handshake(SSL *tls, const char *name, tls_agreed *agreed, void *context) {
    ERR_clear_error();
    enum transfer transfer = transfer_of(tls, SSL_accept(tls));
    if (transfer == TRANSFER_DONE)
        describe(tls, agreed, context);
    if (transfer == TRANSFER_ENDED) {
        long verdict = SSL_get_verify_result(tls);
        bool spoke = BIO_number_read(SSL_get_rbio(tls)) > 0; /* A port probe does not. */
        log_write(spoke ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG,
                  "closing connection %s: the TLS handshake failed: %s", name,
                  verdict != X509_V_OK ? X509_verify_cert_error_string(verdict) : take_error());
    }
    return transfer;
}

/* Reads only whole records, so that nothing waits inside OpenSSL where the loop cannot see it. */
enum transfer tls_read(SSL *tls, uint8_t *buffer, size_t capacity, size_t *size) {
    enum transfer transfer = TRANSFER_DONE;
    ERR_clear_error();
    for (*size = 0; transfer == TRANSFER_DONE && capacity - *size >= RECORD_SIZE;) {
        size_t got = 0;
        transfer = transfer_of(tls, SSL_read_ex(tls, buffer + *size, RECORD_SIZE, &got));
        *size += got;
    }
    return transfer;
}

/* Writes one record. One that has to be repeated begins with the same bytes, as OpenSSL demands. */
enum transfer tls_write(SSL *tls, const struct iovec *vectors, size_t count, size_t *size) {
    uint8_t record[RECORD_SIZE];
    size_t filled = 0;
    for (size_t i = 0; i < count && filled < sizeof record; i++) {
        size_t room = sizeof record - filled;
        size_t step = vectors[i].iov_len < room ? vectors[i].iov_len : room;
        memcpy(record + filled, vectors[i].iov_base, step);
        filled += step;
    }
    *size = 0;
    ERR_clear_error();
    return transfer_of(tls, SSL_write_ex(tls, record, filled, size));
}

void tls_end(SSL *tls) {
    if (SSL_is_init_finished(tls))
        SSL_shutdown(tls);
    ERR_clear_error();
}
