#include "server/peer/secret.h"

#include <ctype.h>
#include <errno.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdio.h>

#include "base/log.h"

#define LABEL "wqd cluster"

enum { SECRET_SIZE_MIN = 16, SECRET_SIZE_MAX = 4096, STRETCH_ROUNDS = 20000 };

/* Editors differ in what they put around a line. */
static struct amqp_bytes trimmed(struct amqp_bytes text) {
    if (bytes_start_with(text, bytes_of("\xef\xbb\xbf")))
        text = (struct amqp_bytes){text.data + 3, text.size - 3};
    while (text.size > 0 && isspace(text.data[0]))
        text = (struct amqp_bytes){text.data + 1, text.size - 1};
    while (text.size > 0 && isspace(text.data[text.size - 1]))
        text.size--;
    return text;
}

bool secret_load(struct secret *secret, const char *path) {
    uint8_t content[SECRET_SIZE_MAX + 1];
    FILE *file = fopen(path, "re");
    size_t size = file != NULL ? fread(content, 1, sizeof content, file) : 0;
    int cause = file == NULL || ferror(file) ? errno : 0;
    if (file != NULL)
        fclose(file);
    struct amqp_bytes text = trimmed((struct amqp_bytes){content, size});
    bool fits = text.size >= SECRET_SIZE_MIN && size <= SECRET_SIZE_MAX;
    if (cause != 0)
        log_error("cannot read the cluster's secret from %s: %s", path, strerror(cause));
    else if (!fits)
        log_error("the cluster's secret in %s must have %d to %d characters; make one with "
                  "`openssl rand -hex 32`",
                  path, SECRET_SIZE_MIN, SECRET_SIZE_MAX);
    bool loaded = cause == 0 && fits &&
                  PKCS5_PBKDF2_HMAC((const char *)text.data, (int)text.size, (const uint8_t *)LABEL,
                                    sizeof LABEL - 1, STRETCH_ROUNDS, EVP_sha512(), sizeof *secret,
                                    (uint8_t *)secret) == 1;
    OPENSSL_cleanse(content, sizeof content);
    return loaded;
}

static unsigned find_key(SSL *tls, const char *identity, uint8_t *key, unsigned capacity) {
    (void)identity;
    const struct secret *secret = SSL_CTX_get_app_data(SSL_get_SSL_CTX(tls));
    if (capacity < sizeof secret->link_key)
        return 0;
    memcpy(key, secret->link_key, sizeof secret->link_key);
    return sizeof secret->link_key;
}

static unsigned offer_key(SSL *tls, const char *hint, char *identity, unsigned identity_capacity,
                          uint8_t *key, unsigned capacity) {
    snprintf(identity, identity_capacity, "1");
    return find_key(tls, hint, key, capacity);
}

/* It has no certificate and trusts none, so only the key can complete a handshake. */
SSL_CTX *secret_tls_context(const struct secret *secret) {
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    if (context == NULL || SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1 ||
        SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") != 1) {
        log_error("cannot set up TLS 1.3 between the nodes");
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_app_data(context, (void *)secret);
    SSL_CTX_set_psk_server_callback(context, find_key);
    SSL_CTX_set_psk_client_callback(context, offer_key);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    return context;
}

static bool add_extension(X509 *certificate, int kind, const char *value) {
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, kind, value);
    bool added = extension != NULL && X509_add_ext(certificate, extension, -1) == 1;
    X509_EXTENSION_free(extension);
    return added;
}

static bool add_hosts(X509 *certificate, const struct node_list *nodes) {
    char hosts[NODE_COUNT * (HOST_SIZE + sizeof ",DNS:")];
    size_t size = 0;
    for (size_t i = 0; i < NODE_COUNT; i++) {
        const char *host = nodes->addresses[i].host;
        size += (size_t)snprintf(hosts + size, sizeof hosts - size, "%s%s:%s", i > 0 ? "," : "",
                                 node_host_is_numeric(host) ? "IP" : "DNS", host);
    }
    return add_extension(certificate, NID_subject_alt_name, hosts);
}

/* Ed25519 signs without randomness, so all nodes make the very same certificate. */
static bool certify(X509 *certificate, EVP_PKEY *key, const struct node_list *nodes) {
    X509_NAME *name = X509_get_subject_name(certificate);
    return X509_set_version(certificate, X509_VERSION_3) &&
           ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) &&
           X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const uint8_t *)LABEL, -1, -1,
                                      0) &&
           X509_set_issuer_name(certificate, name) &&
           ASN1_TIME_set_string_X509(X509_getm_notBefore(certificate), "19700101000000Z") &&
           ASN1_TIME_set_string_X509(X509_getm_notAfter(certificate), "99991231235959Z") &&
           X509_set_pubkey(certificate, key) &&
           add_extension(certificate, NID_basic_constraints, "critical,CA:TRUE") &&
           add_extension(certificate, NID_ext_key_usage, "serverAuth,clientAuth") &&
           add_hosts(certificate, nodes) && X509_sign(certificate, key, NULL) > 0;
}

static bool take_text(BIO *out, struct buffer *pem) {
    char *text = NULL;
    size_t size = (size_t)BIO_get_mem_data(out, &text);
    put_bytes(pem, (struct amqp_bytes){(const uint8_t *)text, size});
    return BIO_reset(out) > 0;
}

bool secret_etcd_credentials(const struct secret *secret, const struct node_list *nodes,
                             struct buffer *certificate_pem, struct buffer *key_pem) {
    EVP_PKEY *key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, secret->etcd_key,
                                                 sizeof secret->etcd_key);
    X509 *certificate = X509_new();
    BIO *out = BIO_new(BIO_s_mem());
    bool made =
        key != NULL && certificate != NULL && out != NULL && certify(certificate, key, nodes) &&
        PEM_write_bio_X509(out, certificate) && take_text(out, certificate_pem) &&
        PEM_write_bio_PrivateKey(out, key, NULL, NULL, 0, NULL, NULL) && take_text(out, key_pem);
    BIO_free(out);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return made;
}
